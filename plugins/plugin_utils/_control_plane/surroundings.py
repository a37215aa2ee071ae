"""What a restart depends on outside its own manifest: other files, the Node's room, the other API servers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.probes import readyz_url
from .._definitions.document import Document
from .._definitions.manifest import API_SERVER, Manifest, pod_identity
from .._kube.api import Json, KubeApi
from .._planning.fit import is_mirror, pod_requests, shortfall
from .._planning.masters import master_nodes, mirror_pods, pod_flags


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
    words = [*(manifest.container.get(key) or ()) for key in ("command", "args")]
    values = [entry.get("value") for entry in manifest.container.get("env") or ()]
    if not all(isinstance(text, str | None) for text in words + values):
        raise NpuopsError(
            f"{manifest.path} has a number or a boolean in command, args or env, "
            "so the kubelet would start no pod from it",
            "Put that value in quotes.",
        )


def growing(changes: Sequence[tuple[Manifest, Manifest]]) -> set[str]:
    return {name for before, after in changes for name in Counter(after.requests) - Counter(before.requests)}


def check_fit(
    changes: Sequence[tuple[Manifest, Manifest]], node: Json, pods: Sequence[Json], pod_files: Mapping[str, str]
) -> None:
    """Fail if the requests do not fit the Node. Static pods count by their files, as mirror pods can be stale."""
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
    """Return the /readyz of every other master, also of one whose API server is gone."""
    urls = {}
    for name, node in master_nodes(api).items():
        addresses = {entry["type"]: entry["address"] for entry in node["status"].get("addresses", ())}
        urls[name] = readyz_url({"secure-port": flags.get("secure-port")}, addresses.get("InternalIP", name))
    for name, pod in mirror_pods(api, API_SERVER).items():
        urls[name] = readyz_url(pod_flags(pod, API_SERVER), pod["status"].get("hostIP", name))
    return [url for name, url in sorted(urls.items()) if name != node_name]
