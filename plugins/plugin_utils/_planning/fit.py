"""Whether requests fit a Node right now, counted as the scheduler and the kubelet count them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy

from ...module_utils._host.quantity import amount
from .._components.table import DEPLOYMENTS
from .._kube.api import Json, KubeApi
from .._kube.selectors import UNFINISHED
from .value import spoken

Resources = Mapping[str, Mapping[str, str | None]]


def amounts(quantities: Mapping[str, object] | None) -> dict[str, int]:
    return {resource: amount(resource, quantity) for resource, quantity in (quantities or {}).items()}


def container_requests(container: Json) -> Counter[str]:
    resources = container.get("resources") or {}
    return Counter({**amounts(resources.get("limits")), **amounts(resources.get("requests"))})


def pod_requests(spec: Json) -> Counter[str]:
    """Return a pod's requests. Init containers run one at a time, beside the sidecars that started earlier."""
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars += container_requests(container)
        else:
            starting |= sidecars + container_requests(container)
    running = sum(map(container_requests, spec["containers"]), sidecars)
    whole_pod = amounts((spec.get("resources") or {}).get("requests"))
    return Counter({**(running | starting), **whole_pod}) + Counter(amounts(spec.get("overhead"))) + Counter(pods=1)


def main_container(spec: Json, name: str) -> Json:
    """Return the container named after its component or in its row, else the first."""
    containers: list[Json] = spec["containers"]
    names = (name, DEPLOYMENTS[name].container if name in DEPLOYMENTS else None)
    return next((container for container in containers if container["name"] in names), containers[0])


def pod_spec(workload: Json) -> Json:
    return dict(workload["spec"]["template"]["spec"])


def resized(spec: Json, name: str, resources: Resources) -> Json:
    """Return a pod spec as it is once `resources` are merged into its main container."""
    spec = deepcopy(spec)
    container = main_container(spec, name)
    merged = container["resources"] = container.get("resources") or {}
    for section, values in resources.items():
        both = {**(merged.get(section) or {}), **values}
        merged[section] = {resource: value for resource, value in both.items() if value is not None}
    return spec


def pods_on(api: KubeApi, node: str) -> list[Json]:
    """Return the pods that use a Node's resources, including those that are terminating."""
    return list(api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node},{UNFINISHED}"))


def mirror_pod(pods: Iterable[Json], component: str) -> Json | None:
    return next(
        (pod for pod in pods if is_mirror(pod) and pod["metadata"]["name"] == f"{component}-{pod['spec']['nodeName']}"),
        None,
    )


def is_mirror(pod: Json) -> bool:
    return "kubernetes.io/config.mirror" in (pod["metadata"].get("annotations") or {})


def shortfall(node: Json, others: Iterable[Counter[str]], needed: Mapping[str, int]) -> str | None:
    """Return why `needed` does not fit beside the requests of `others`; None when it does."""
    allocatable = amounts(node.get("status", {}).get("allocatable"))
    taken = sum(others, Counter[str]())
    for resource, need in needed.items():
        free = allocatable.get(resource, 0) - taken[resource]
        if need > max(free, 0) and (resource in allocatable or resource != "pods"):
            return (
                f"it needs {spoken(resource, need)} of {resource}, and other pods leave "
                f"{spoken(resource, max(free, 0))} of the Node's {spoken(resource, allocatable.get(resource, 0))}"
            )
    return None
