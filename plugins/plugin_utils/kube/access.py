"""Choosing the credentials and the route to the API."""

from collections.abc import Sequence
from contextlib import ExitStack

from ansible.plugins.action import ActionBase

from ...module_utils.errors import NpuopsError
from .api import ApiError, KubeApi
from .kubeconfig import parse_kubeconfig, read_kubeconfig
from .master_link import SSH_SESSIONS, MasterLink

ADMIN_CONF = "/etc/kubernetes/admin.conf"


def open_api(action: ActionBase, kubeconfig: str | None, masters: Sequence[str], cleanup: ExitStack) -> KubeApi:
    """With `kubeconfig` no master is contacted. The controller's own ~/.kube/config may be another cluster."""
    if kubeconfig:
        api = KubeApi(read_kubeconfig(kubeconfig))
    elif masters:
        api = _through_first_that_answers(action, masters, cleanup)
    else:
        raise NpuopsError(
            "The inventory has no host in the group `master`, and npuops_kubeconfig is not set",
            "List the masters, or set npuops_kubeconfig to a kubeconfig on the controller.",
        )
    cleanup.callback(api.close)
    return api


def _through_first_that_answers(action: ActionBase, masters: Sequence[str], cleanup: ExitStack) -> KubeApi:
    failures = []
    for master in masters:
        link = MasterLink(action, master)
        cleanup.callback(link.close)
        try:
            return _through(link)
        except NpuopsError as error:
            failures.append(error)
    raise NpuopsError(
        "No master gave access to the Kubernetes API: " + "; ".join(dict.fromkeys(error.cause for error in failures)),
        failures[0].next_step,
    )


def _through(link: MasterLink) -> KubeApi:
    credentials = parse_kubeconfig(link.read_secret(ADMIN_CONF), f"{ADMIN_CONF} on {link.host}", folder=None)
    api = KubeApi(credentials)
    try:
        api.connect()
    except ApiError:
        if not link.can_relay:
            raise
        api = KubeApi(credentials, link.dial, SSH_SESSIONS)
        api.connect()
    return api
