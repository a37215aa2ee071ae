"""Choose the credentials and the route to the API."""

import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from ansible.plugins.action import ActionBase

from ...module_utils._host.admin import ADMIN_CONF
from ...module_utils._host.errors import NpuopsError
from .api import ApiError, KubeApi
from .kubeconfig import Credentials, parse_kubeconfig, read_kubeconfig
from .master_link import SSH_SESSIONS, MasterLink, UnreadableError

# kubeasz leaves no admin.conf.
_KUBEASZ_CONF, _KUBEASZ_AUTHORITY = "/root/.kube/config", "/etc/kubernetes/ssl/ca.pem"
_RESOLVE_SECONDS = 0.3
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def open_api(action: ActionBase, kubeconfig: str | None, masters: Sequence[str], cleanup: ExitStack) -> KubeApi:
    """Open the API with `kubeconfig`, or else through a master. The controller's ~/.kube/config is never read."""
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
    credentials = _credentials(link)
    if not (link.can_relay and _is_for_the_master_alone(credentials.address[0])):
        api = KubeApi(credentials)
        try:
            api.connect()
        except ApiError:
            if not link.can_relay:
                raise
        else:
            return api
    api = KubeApi(credentials, link.dial, SSH_SESSIONS)
    api.connect()
    return api


def _is_for_the_master_alone(server: str) -> bool:
    """Return True for a loopback address, and for a name that the controller cannot resolve at once.

    Installers put such a name in the masters' /etc/hosts. With no DNS server, each task would wait many seconds for it.
    """
    if server in _LOOPBACK:
        return True
    resolved = threading.Event()

    def resolve() -> None:
        with suppress(OSError):
            socket.getaddrinfo(server, None)
            resolved.set()

    lookup = threading.Thread(target=resolve, daemon=True)
    lookup.start()
    lookup.join(_RESOLVE_SECONDS)
    return not resolved.is_set()


def _credentials(link: MasterLink) -> Credentials:
    try:
        content = link.read_secret(ADMIN_CONF)
    except UnreadableError as error:
        # Root's own file could lead to any cluster, so the server must have this master's CA.
        with suppress(UnreadableError):
            authority = link.read_secret(_KUBEASZ_AUTHORITY)
            return parse_kubeconfig(link.read_secret(_KUBEASZ_CONF), f"{_KUBEASZ_CONF} on {link.host}", None, authority)
        raise error from None
    return parse_kubeconfig(content, f"{ADMIN_CONF} on {link.host}", folder=None)
