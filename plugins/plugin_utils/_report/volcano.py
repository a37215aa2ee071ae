"""Whether the pods of Volcano and of MindCluster's services are those of their Deployments."""

from collections.abc import Iterator

from ...module_utils._host.cgroup import Cgroup
from .._components.deployments import SCHEDULER
from .._kube.api import Json, KubeApi
from .._planning.deployment import UNPROVEN, Deployment
from .._planning.election import elects_leader
from .._planning.fit import amounts, container_requests, main_container
from .._rollout.rollout import trouble_of
from .report import DRIFT, FAULT, WARNING, Finding
from .static_pods import cgroup_differences


def rollout_findings(deployment: Deployment, current_pods: list[Json], has_room: bool) -> Iterator[Finding]:
    name = deployment.component
    trouble = trouble_of(deployment, current_pods)
    why = f": {trouble.text.rstrip('.')}" if trouble else ""
    if not deployment.replicas:
        yield Finding(WARNING, name, "It is scaled to 0 replicas.")
    elif not deployment.body.get("status", {}).get("availableReplicas"):
        # No run of site.yml can help where the masters are too small for the size that it came with.
        advice = "" if has_room else f" No Node has room for it: lower its requests in {deployment.variable}."
        yield Finding(FAULT if has_room else WARNING, name, f"No pod of it is running{why}.{advice}")
    elif not deployment.rolled_out:
        yield Finding(DRIFT, name, f"Its rollout has not finished, so an older pod may be serving{why}.")
    if deployment.record(UNPROVEN):
        yield Finding(WARNING, name, "Its last change was not proven. Run site.yml, which finishes or undoes it.")


def rival_schedulers(api: KubeApi) -> Iterator[Finding]:
    """Find two schedulers with no leader election, which can give the same NPUs to two jobs."""
    running = api.items("/api/v1/pods", labelSelector=f"app={SCHEDULER}", fieldSelector="status.phase=Running")
    pods = {"{namespace}/{name}".format_map(pod["metadata"]): pod for pod in running}
    elections = [elects_leader(main_container(pod["spec"], SCHEDULER)) for pod in pods.values()]
    if len(pods) > 1 and not all(elections):
        level, election = (FAULT, "no") if False in elections else (WARNING, "no visible")
        text = (
            f"{len(pods)} of its pods run with {election} leader election, so they can give the same NPUs to two jobs. "
            "Keep one, or give all of them --leader-elect=true."
        )
        yield Finding(level, SCHEDULER, text, tuple(pods))


def cgroup_findings(name: str, where: str, container: Json, cgroup: Cgroup) -> Iterator[Finding]:
    limits = amounts((container.get("resources") or {}).get("limits"))
    if cgroup.cpu_limit_millicores is None:
        limits.pop("cpu", None)  # a kubelet may be set not to enforce CPU limits
    if differences := list(cgroup_differences(cgroup, container_requests(container)["cpu"], limits)):
        yield Finding(DRIFT, name, f"The process does not reflect its pod: {'; '.join(differences)}.", (where,))
