"""Follow a rollout until its pods have stayed up, or it is clear that they will not."""

import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from ...module_utils._host.errors import NpuopsError
from .._kube.api import ApiError, Json, KubeApi
from .._planning.deployment import Deployment
from .interrupt import Interrupted
from .patches import nudge

_POLL_SECONDS = 0.5
# The scheduler tries again as soon as the old pod's room is free, and a refused pod is created again at once.
_PATIENCE_SECONDS = 10
# After an API server's restart a kubelet may take a minute to watch its Node again, and so to see a new label.
_STALE_LABELS_SECONDS = 75
_REVISION = "deployment.kubernetes.io/revision"
_STARTING = ("ContainerCreating", "PodInitializing")
_LOG_LINES = 10


@dataclass(frozen=True)
class Trouble:
    text: str
    # For how many seconds waiting could still help.
    patience: float = 0


def own_pods(api: KubeApi, deployment: Deployment) -> list[Json]:
    """Return the Deployment's pods. The API filters by label first, as the namespace may have a pod per worker."""
    labels = deployment.body["spec"]["selector"].get("matchLabels") or {}
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return list(filter(deployment.owns, api.items(deployment.pods_path, labelSelector=selector)))


def live_pods(api: KubeApi, deployment: Deployment) -> list[Json]:
    return [pod for pod in own_pods(api, deployment) if not has_ended(pod)]


def current_pods(api: KubeApi, deployment: Deployment) -> list[Json]:
    """Return the pods of its present template."""
    where = f"namespaces/{deployment.namespace}"
    hashes = {
        replica_set["metadata"]["labels"].get("pod-template-hash")
        for replica_set in api.items(f"/apis/apps/v1/{where}/replicasets", metadata_only=True)
        if any(owner["name"] == deployment.name for owner in replica_set["metadata"].get("ownerReferences", ()))
        and replica_set["metadata"].get("annotations", {}).get(_REVISION) == deployment.annotations.get(_REVISION)
    }
    return [
        pod
        for pod in own_pods(api, deployment)
        if pod["metadata"]["labels"].get("pod-template-hash") in hashes and "deletionTimestamp" not in pod["metadata"]
    ]


def trouble_of(deployment: Deployment, pods: list[Json]) -> Trouble | None:
    """Return what stands in the way of a rollout, in the words of whoever reported it."""
    for condition in deployment.body.get("status", {}).get("conditions", ()):
        if condition["type"] == "ReplicaFailure" and condition["status"] == "True":
            return Trouble(f"its pod cannot be created: {condition.get('message')}", _PATIENCE_SECONDS)
    for pod in pods:
        status, name = pod["status"], pod["metadata"]["name"]
        for condition in status.get("conditions", ()):
            if condition["type"] == "PodScheduled" and condition["status"] == "False":
                text = f"{name} cannot be placed, says the Kubernetes scheduler: {condition.get('message')}"
                return Trouble(text, 0 if "nominatedNodeName" in status else _PATIENCE_SECONDS)
        for container in _containers(pod):
            waiting = container.get("state", {}).get("waiting", {})
            if waiting.get("reason", _STARTING[0]) not in _STARTING:
                return Trouble(f"{name} is in {waiting['reason']}: {waiting.get('message', '')}", _PATIENCE_SECONDS)
    return None


def refusal_of(pods: list[Json]) -> Trouble | None:
    """Return a pod that its kubelet turned away, as long as no successor has been let in."""
    refused = next(filter(_refused, pods), None)
    if refused is None or any(_containers(pod) and not has_ended(pod) for pod in pods):
        return None
    patience = _STALE_LABELS_SECONDS if _refused_for_labels(refused) else _PATIENCE_SECONDS
    return Trouble(f"{refused['metadata']['name']} was refused by its kubelet: {_why_ended(refused)}", patience)


def clear_refused(api: KubeApi, deployment: Deployment) -> None:
    """Delete the pods that a kubelet refused before it saw our labels. They never ran, and hold no log."""

    def delete(pod: Json) -> None:
        with suppress(ApiError):  # only litter is left
            api.delete(f"/api/v1/namespaces/{deployment.namespace}/pods/{pod['metadata']['name']}")

    api.map(delete, filter(_refused_for_labels, own_pods(api, deployment)))


class Rollout:
    def __init__(self, api: KubeApi, deployment: Deployment) -> None:
        self._api = api
        self._deployment = deployment
        self._restarts: dict[tuple[str, str], int] = {}
        self._nudges = count(1)
        self._ended_before: set[str] | None = None

    def failure(self, timeout: float, stable_seconds: float, interrupted: Interrupted) -> str | None:
        """Return why the rollout failed, or None once its pods have been ready for `stable_seconds`."""
        started = time.monotonic()
        state: tuple[str, object] = ("", None)
        since = started
        while not interrupted():
            try:
                ready, is_complete, trouble = self._look()
            except ApiError:
                if time.monotonic() > started + timeout:
                    raise
                state = ("", None)
                time.sleep(_POLL_SECONDS)
                continue
            now, seen = time.monotonic(), ("troubled" if trouble else "quiet", ready)
            state, since = seen, since if seen == state else now
            if trouble and now - since >= trouble.patience:
                return trouble.text
            if is_complete and not trouble:
                if now - since >= stable_seconds:
                    return None
            elif now > started + timeout:
                return trouble.text if trouble else f"its rollout did not finish within {timeout:g} s"
            time.sleep(_POLL_SECONDS)
        return "the run was interrupted"

    def _look(self) -> tuple[frozenset[str] | None, bool, Trouble | None]:
        """Return the new pods once all are ready, whether the rollout is complete, and any trouble."""
        deployment = Deployment(self._deployment.component, self._api.get(self._deployment.path))
        if not deployment.has(self._deployment.setup):
            raise NpuopsError(
                f"{deployment.name} was given other flags or resources by something else during its rollout",
                "If a controller such as Helm or Argo CD manages it, set the values there. Otherwise run again.",
            )
        if not deployment.observed:
            return None, False, None
        pods = current_pods(self._api, deployment)
        if self._ended_before is None:
            self._ended_before = {pod["metadata"]["uid"] for pod in pods if has_ended(pod)}
        pods = [pod for pod in pods if pod["metadata"]["uid"] not in self._ended_before]
        crash, refusal = next(filter(None, map(self._crash, pods)), None), refusal_of(pods)
        pods = [pod for pod in pods if not has_ended(pod)]
        # A webhook's new pods are watched while the old ones still run. Any other pod works only once it is alone.
        counts = deployment.rolled_out or deployment.row.is_webhook
        are_up = counts and len(pods) == deployment.replicas and all(map(_ready, pods))
        ready = frozenset(pod["metadata"]["uid"] for pod in pods) if are_up else None
        trouble = Trouble(crash) if crash else trouble_of(deployment, pods) or refusal
        if deployment.recreates and deployment.replicas and not pods and not trouble:
            self._nudge_if_stalled(deployment)
        return ready, are_up and deployment.rolled_out, trouble

    def _nudge_if_stalled(self, deployment: Deployment) -> None:
        """Wake the Deployment's controller if all of its pods have ended.

        While an evicted pod is listed, Kubernetes misses the old pod's end, and starts no other for ten minutes.
        """
        pods = own_pods(self._api, deployment)
        if pods and all(map(has_ended, pods)):
            self._api.patch(deployment.path, nudge(deployment, next(self._nudges)), kind="json")

    def _crash(self, pod: Json) -> str | None:
        """Describe a crash since the pod was first seen. An old pod may have restarted long ago."""
        uid, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        if has_ended(pod):
            return None if _refused(pod) else f"{name} was ended: {_why_ended(pod)}"
        for container in _containers(pod):
            restarts = container.get("restartCount", 0)
            restarted = restarts > self._restarts.setdefault((uid, container["name"]), restarts)
            state = container.get("state", {})
            looping = state.get("waiting", {}).get("reason") == "CrashLoopBackOff"
            if restarted or looping or state.get("terminated", {}).get("exitCode"):
                end = state.get("terminated") or container.get("lastState", {}).get("terminated", {})
                log = self._log(name, container["name"], previous="terminated" not in state)
                return f"{name} crashed after starting ({end.get('reason')}, exit code {end.get('exitCode')}){log}"
        return None

    def _log(self, pod: str, container: str, previous: bool) -> str:
        path = f"/api/v1/namespaces/{self._deployment.namespace}/pods/{pod}/log"
        with suppress(ApiError):
            text = self._api.text(path, container=container, tailLines=_LOG_LINES, previous=str(previous).lower())
            if text.strip():
                return f". Its last log lines:\n{text.strip()}\n"
        return ""


def _containers(pod: Json) -> list[Json]:
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def has_ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Failed", "Succeeded")


def _refused(pod: Json) -> bool:
    return has_ended(pod) and not any(container.get("containerID") for container in _containers(pod))


def _refused_for_labels(pod: Json) -> bool:
    return _refused(pod) and pod["status"].get("reason") == "NodeAffinity"


def _why_ended(pod: Json) -> str:
    return str(pod["status"].get("message") or pod["status"].get("reason"))


def _ready(pod: Json) -> bool:
    return any((one["type"], one["status"]) == ("Ready", "True") for one in pod["status"].get("conditions", ()))
