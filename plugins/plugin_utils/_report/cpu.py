"""Each master's CPU: who has reserved it, and whom a limit holds back."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ...module_utils._host.cgroup import Cgroup
from ...module_utils._host.quantity import millicores
from ...module_utils._load.metrics import samples
from .._definitions.manifest import Manifest
from .._kube.api import ApiError, Json, KubeApi
from .._planning.fit import amounts, container_requests, mirror_pod, pod_requests
from .._planning.plan import Target
from .._planning.value import spoken
from .report import WARNING, Finding, Usage

# Nearly every limited process is throttled now and then, as while it starts.
THROTTLED_SHARE = 0.05
THROTTLED_PERIODS = 10
_PERIODS, _THROTTLED = "container_cpu_cfs_periods_total", "container_cpu_cfs_throttled_periods_total"


def requested(pods: list[Json], manifests: Mapping[str, Manifest]) -> int:
    """Return the CPU that a Node's pods request. A manifest replaces its mirror pod, which may be stale."""
    mirrors = [mirror_pod(pods, component) for component in manifests]
    current = [*(pod for pod in pods if pod not in mirrors), *(manifest.pod for manifest in manifests.values())]
    return sum(pod_requests(pod["spec"])["cpu"] for pod in current)


def usage(target: Target, container: Json, cgroup: Cgroup | None, all_requests: int | None) -> Usage:
    """Return a component's CPU. Its share is what it gets when all pods are busy, in proportion to the requests.

    `all_requests` is None for a systemd unit, whose weight does not count against the pods' requests.
    """
    request = container_requests(container)["cpu"]
    planned = target.resources.get("requests", {}).get("cpu")
    limit = amounts((container.get("resources") or {}).get("limits")).get("cpu")
    return Usage(
        name=target.component,
        request=request,
        planned=millicores(planned) if planned else request,
        share=None if all_requests is None else round(request / max(all_requests, request, 1), 4),
        limit=cgroup.cpu_limit_millicores if cgroup else limit,
        periods=cgroup.periods if cgroup else None if limit else 0,
        throttled_periods=cgroup.throttled_periods if cgroup else None if limit else 0,
    )


def throttling(name: str, where: str, cgroup: Cgroup | None) -> Iterator[Finding]:
    if cgroup and cgroup.throttled_periods >= max(THROTTLED_PERIODS, THROTTLED_SHARE * cgroup.periods):
        text = (
            f"Throttled by its CPU limit of {spoken('cpu', cgroup.cpu_limit_millicores or 0)} in "
            f"{cgroup.throttled_periods / max(cgroup.periods, 1):.0%} of {cgroup.periods:,} periods. "
            "A limit holds it back even on an idle host: raise or remove it."
        )
        yield Finding(WARNING, name, text, (where,))


def cgroup_in(containers: Mapping[str, Cgroup], pod: Json, container: str) -> Cgroup | None:
    ids = {status["name"]: status.get("containerID", "") for status in pod["status"].get("containerStatuses", ())}
    return containers.get(ids.get(container, "").rpartition("/")[2])


def throttling_from_kubelet(api: KubeApi, pod: Json, container: Json) -> Cgroup | None:
    """Ask the kubelet about a pod on a host that was not read. Its figures are some seconds old."""
    limit = amounts((container.get("resources") or {}).get("limits")).get("cpu")
    own = {"namespace": pod["metadata"]["namespace"], "pod": pod["metadata"]["name"], "container": container["name"]}
    with suppress(ApiError):
        text = api.text(f"/api/v1/nodes/{pod['spec']['nodeName']}/proxy/metrics/cadvisor") if limit else ""
        found = samples(text.splitlines(), (_PERIODS, _THROTTLED))
        counts = {name: int(value) for name, labels, value in found if own.items() <= labels.items()}
        if counts.get(_PERIODS):  # none yet in its first sample of a new container
            return Cgroup(
                cpu_limit_millicores=limit, periods=counts[_PERIODS], throttled_periods=counts.get(_THROTTLED, 0)
            )
    return None
