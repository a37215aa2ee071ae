"""The cluster's masters as the API knows them, whatever the inventory lists."""

from collections.abc import Collection, Mapping, Sequence

from ...module_utils._host.flags import parse_flags
from .._kube.api import Json, KubeApi
from .fit import is_mirror, main_container

KUBEASZ_MASTER = "kubernetes.io/role=master"
# kubeadm leaves these empty; a label that someone added for the ROLES column has a value.
_SELECTORS = ("node-role.kubernetes.io/control-plane=", "node-role.kubernetes.io/master=", KUBEASZ_MASTER)


def master_nodes(api: KubeApi) -> dict[str, Json]:
    nodes = (node for selector in _SELECTORS for node in api.items("/api/v1/nodes", labelSelector=selector))
    return {node["metadata"]["name"]: node for node in nodes}


def mirror_pods(api: KubeApi, component: str) -> dict[str, Json]:
    """Return a component's mirror pods by Node."""
    pods = api.items("/api/v1/namespaces/kube-system/pods", labelSelector=f"component={component}")
    return {pod["spec"].get("nodeName"): pod for pod in pods if is_mirror(pod)}


def pod_flags(pod: Json, component: str) -> dict[str, str]:
    container = main_container(pod["spec"], component)
    return parse_flags([*container.get("command", ()), *container.get("args", ())])


def still_tuned(
    api: KubeApi, component: str, ours: Mapping[str, Sequence[str]], reverted: Collection[str]
) -> list[str]:
    """Return the masters, apart from `reverted`, that run with one of our flags or do not show what they run."""
    pods = mirror_pods(api, component)

    def is_tuned(node: str) -> bool:
        flags = pod_flags(pods[node], component) if node in pods else None
        return flags is None or any(
            flags.get(name) == (values[-1] if values else None) for name, values in ours.items()
        )

    return [node for node in sorted({*master_nodes(api), *pods}) if node not in reverted and is_tuned(node)]
