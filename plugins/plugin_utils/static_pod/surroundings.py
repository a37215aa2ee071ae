"""What a restart depends on outside its own manifest: other files, the Node's room, the other API servers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...module_utils.errors import NpuopsError
from ...module_utils.static_pod.flags import parse_flags
from ...module_utils.static_pod.probes import readyz_url
from ..kube.api import Json, KubeApi
from ..sizing.fit import is_mirror, main_container, pod_requests, shortfall
from .document import Document
from .manifest import API_SERVER, Manifest, pod_identity

# kubeadm leaves these empty; a label that someone added for the ROLES column has a value.
_MASTER_SELECTORS = ("node-role.kubernetes.io/control-plane=", "node-role.kubernetes.io/master=")


def check_no_twin(manifest: Manifest, pod_files: Mapping[str, str]) -> None:
    twins = [
        path for path, text in pod_files.items() if path != manifest.path and pod_identity(text) == manifest.identity
    ]
    if twins:
        raise NpuopsError(
            f"{', '.join(twins)} defines the same pod as {manifest.path}, and the kubelet may run that one instead",
            "Move it out of the manifests directory, on one master at a time: that can restart the pod.",
        )


def check_restartable(manifest: Manifest) -> None:
    if manifest.container.get("imagePullPolicy") == "Always":
        raise NpuopsError(
            f"{manifest.path} has imagePullPolicy: Always, so without its registry not even a rollback would start",
            "Set it to IfNotPresent first.",
        )


def growing(changes: Sequence[tuple[Manifest, Manifest]]) -> set[str]:
    return {name for before, after in changes for name in Counter(after.requests) - Counter(before.requests)}


def check_fit(
    changes: Sequence[tuple[Manifest, Manifest]], node: Json, pods: Sequence[Json], pod_files: Mapping[str, str]
) -> None:
    """Static pods count by their files, since mirror pods can be stale or missing."""
    others = [pod_requests(pod["spec"]) for pod in pods if not is_mirror(pod)]
    edited = {before.path for before, after in changes}
    for path, text in pod_files.items():
        if path not in edited and pod_identity(text):
            with suppress(LookupError, TypeError, NpuopsError):  # the kubelet does not run it either
                others.append(pod_requests(Document(text).data["spec"]))
    needed = sum((pod_requests(after.pod["spec"]) for before, after in changes), Counter[str]())
    if problem := shortfall(node, others, {name: needed[name] for name in sorted(growing(changes))}):
        names = " with ".join(after.component for before, after in changes)
        raise NpuopsError(
            f"{names} does not fit, so the kubelet would evict a pod or refuse this one: {problem}",
            "Ask for less, or move other pods off this Node first.",
        )


def other_api_servers(api: KubeApi, node_name: str, flags: Mapping[str, str]) -> list[str]:
    """The /readyz of every other master, also of one whose API server is gone."""
    urls = {}
    for selector in _MASTER_SELECTORS:
        for node in api.items("/api/v1/nodes", labelSelector=selector):
            addresses = {entry["type"]: entry["address"] for entry in node["status"].get("addresses", ())}
            name = node["metadata"]["name"]
            urls[name] = readyz_url({"secure-port": flags.get("secure-port")}, addresses.get("InternalIP", name))
    for pod in api.items("/api/v1/namespaces/kube-system/pods", labelSelector=f"component={API_SERVER}"):
        container, name = main_container(pod["spec"], API_SERVER), pod["spec"].get("nodeName")
        if is_mirror(pod):
            theirs = parse_flags([*container.get("command", ()), *container.get("args", ())])
            urls[name] = readyz_url(theirs, pod["status"].get("hostIP", name))
    return [url for name, url in sorted(urls.items()) if name != node_name]
