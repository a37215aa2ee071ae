"""The labels that MindCluster's manual gives each product, written apart from the collection's own table."""

import re
from pathlib import Path

from tests.lab.api import Api

# What a Node must report to be the host behind a local connection.
THIS_BOOT = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
MASTER = {"masterselector": "dls-master-node"}
# What a worker gets even if it may have no NPU.
ANY_WORKER = {"node-role.kubernetes.io/worker": "worker", "host-arch": "huawei-arm"}
INFER = {"server-usage": "infer"}


def _910(accelerator_type: str) -> dict[str, str]:
    return {"accelerator": "huawei-Ascend910", "accelerator-type": accelerator_type}


BY_PRODUCT = {
    "atlas_800_full": _910("module"),
    "atlas_800_half": _910("half"),
    "atlas_300t": _910("card"),
    "atlas_800t_a2": _910("module-910b-8"),
    "atlas_900_a2_pod": _910("module-910b-8"),
    "atlas_800i_a2": _910("module-910b-8") | INFER,
    "a200i_a2_box": _910("module-910b-8") | INFER,
    "atlas_200t_a2_box16": _910("module-910b-16"),
    "atlas_200i_a2_box16": _910("module-910b-16"),
    "atlas_300t_a2": _910("card-910b-2"),
    "atlas_300i_a2": _910("card-910b-infer"),
    "atlas_900_a3_superpod": _910("module-a3-16-super-pod"),
    "atlas_9000_a3_superpod": _910("module-a3-8-super-pod"),
    "atlas_800t_a3": _910("module-a3-16-super-pod"),
    "atlas_800i_a3": _910("module-a3-16") | INFER,
    "a200t_a3_box8": _910("module-a3-16"),
    "atlas_350": {"accelerator": "huawei-npu"},
    "atlas_850": {"accelerator": "huawei-npu"},
    "atlas_950": {"accelerator": "huawei-npu"},
    "atlas_300i": {"accelerator": "huawei-Ascend310"},
    "atlas_310p": {"accelerator": "huawei-Ascend310P"},
    "atlas_200i_soc_a1": {"accelerator": "huawei-Ascend310P", "servertype": "soc"},
}


def worker(product: str | None = None, architecture: str = "arm64") -> dict[str, str]:
    """All of a worker's labels in the 7.x table; with no product, those of every worker with an NPU."""
    return {
        "node-role.kubernetes.io/worker": "worker",
        "workerselector": "dls-worker-node",
        "host-arch": {"arm64": "huawei-arm", "amd64": "huawei-x86"}[architecture],
        **(BY_PRODUCT[product] if product else {}),
    }


def node_writes(api: Api) -> int:
    """How many writes to Nodes the API server has received, those that changed nothing included."""
    counter = r'^apiserver_request_total\{.*resource="nodes".*verb="(?!GET|LIST|WATCH).* (\S+)$'
    return sum(int(float(count)) for count in re.findall(counter, api.text("GET", "/metrics"), re.MULTILINE))
