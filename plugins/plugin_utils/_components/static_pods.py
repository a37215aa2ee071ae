"""The components that run as static pods, in the order in which they start."""

from ...module_utils._change.edit import API_SERVER, ETCD
from .row import GI, MI, Rate, StaticPodRow

# The first tier's requests are kubeadm's own.
ROWS = (
    StaticPodRow(
        name=ETCD,
        role="etcd_tuning",
        prefix="etcd_tuning",
        kubeadm=("etcd", "local"),
        millicores=(100, 1000, 4000, 20000, 24000),
        memory=(100 * MI, 2 * GI, 8 * GI, 10000 * MI, 16 * GI),
    ),
    StaticPodRow(
        name=API_SERVER,
        role="master_tuning",
        prefix="master_tuning",
        kubeadm=("apiServer",),
        millicores=(250, 2500, 8000, 35000, 48000),
    ),
    StaticPodRow(
        name="kube-controller-manager",
        role="master_tuning",
        prefix="master_tuning_controller_manager",
        kubeadm=("controllerManager",),
        millicores=(200, 1000, 2000, 4000, 6000),
        rate=Rate("create or delete", default=(20, 30), by_tier=(20, 100, 300, 500, 1000)),
    ),
    StaticPodRow(
        name="kube-scheduler",
        role="master_tuning",
        prefix="master_tuning_scheduler",
        kubeadm=("scheduler",),
        millicores=(100, 500, 1000, 2000, 3000),
        rate=Rate("place", default=(50, 100), by_tier=(50, 100, 300, 500, 1000), ignored_with="config"),
    ),
)
