"""Follows a rollout until its pods have stayed up, or it is clear that they will not."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass

from ...module_utils.errors import NpuopsError
from ..kube.api import ApiError, Json, KubeApi
from .deployment import Deployment, differences

_POLL_SECONDS = 0.5
# The scheduler tries again as soon as the old pod's room is free, and a refused pod is created again at once.
_PATIENCE_SECONDS = 10
_REVISION = "deployment.kubernetes.io/revision"
_STARTING = ("ContainerCreating", "PodInitializing")
_LOG_LINES = 10


@dataclass(frozen=True)
class Trouble:
    text: str
    # Whether waiting could still help.
    may_pass: bool = False


def current_pods(api: KubeApi, deployment: Deployment) -> list[Json]:
    """The pods of its present template."""
    where = f"namespaces/{deployment.namespace}"
    hashes = {
        replica_set["metadata"]["labels"].get("pod-template-hash")
        for replica_set in api.items(f"/apis/apps/v1/{where}/replicasets", metadata_only=True)
        if any(owner["name"] == deployment.name for owner in replica_set["metadata"].get("ownerReferences", ()))
        and replica_set["metadata"].get("annotations", {}).get(_REVISION) == deployment.annotations.get(_REVISION)
    }
    return [
        pod
        for pod in api.items(f"/api/v1/{where}/pods")
        if deployment.owns(pod)
        and pod["metadata"]["labels"].get("pod-template-hash") in hashes
        and "deletionTimestamp" not in pod["metadata"]
    ]


def trouble_of(deployment: Deployment, pods: list[Json]) -> Trouble | None:
    """What stands in the way of a rollout, in the words of whoever reported it."""
    for condition in deployment.body.get("status", {}).get("conditions", ()):
        if condition["type"] == "ReplicaFailure" and condition["status"] == "True":
            return Trouble(f"its pod cannot be created: {condition.get('message')}", may_pass=True)
    for pod in pods:
        status, name = pod["status"], pod["metadata"]["name"]
        for condition in status.get("conditions", ()):
            if condition["type"] == "PodScheduled" and condition["status"] == "False":
                text = f"{name} cannot be placed, says the Kubernetes scheduler: {condition.get('message')}"
                return Trouble(text, may_pass="nominatedNodeName" not in status)
        for container in _containers(pod):
            waiting = container.get("state", {}).get("waiting", {})
            if waiting.get("reason", _STARTING[0]) not in _STARTING:
                return Trouble(f"{name} is in {waiting['reason']}: {waiting.get('message', '')}", may_pass=True)
    return None


class Rollout:
    def __init__(self, api: KubeApi, deployment: Deployment) -> None:
        self._api = api
        self._deployment = deployment
        self._restarts: dict[tuple[str, str], int] = {}
        self._alive: set[str] = set()

    def failure(self, timeout: float, stable_seconds: float) -> str | None:
        """None once the same pods have been ready for `stable_seconds`, without a restart."""
        started = time.monotonic()
        state: tuple[str, object] = ("", None)
        since = started
        while True:
            try:
                ready, trouble = self._look()
            except ApiError:
                if time.monotonic() > started + timeout:
                    raise
                state = ("", None)
                time.sleep(_POLL_SECONDS)
                continue
            now, seen = time.monotonic(), ("troubled" if trouble else "quiet", ready)
            state, since = seen, since if seen == state else now
            if trouble and (not trouble.may_pass or now - since >= _PATIENCE_SECONDS):
                return trouble.text
            if ready is not None and not trouble:
                if now - since >= stable_seconds:
                    return None
            elif now > started + timeout:
                return trouble.text if trouble else f"its rollout did not finish within {timeout:g} s"
            time.sleep(_POLL_SECONDS)

    def _look(self) -> tuple[frozenset[str] | None, Trouble | None]:
        """The ready pods if the rollout is complete, and any trouble."""
        deployment = Deployment(self._deployment.component, self._api.get(self._deployment.path))
        if any(differences(deployment.resources, self._deployment.resources)):
            raise NpuopsError(
                f"{deployment.name} was given other resources by something else during its rollout",
                "If a controller such as Helm or Argo CD manages it, set the resources there. Otherwise run again.",
            )
        if not deployment.observed:
            return None, None
        pods = current_pods(self._api, deployment)
        crash = next(filter(None, map(self._crash, pods)), None)
        pods = [pod for pod in pods if not _ended(pod)]
        complete = deployment.rolled_out and len(pods) == deployment.replicas and all(map(_ready, pods))
        ready = frozenset(pod["metadata"]["uid"] for pod in pods) if complete else None
        return ready, Trouble(crash) if crash else trouble_of(deployment, pods)

    def _crash(self, pod: Json) -> str | None:
        """Only what has happened since the pod was first seen: an old pod may have restarted long ago."""
        uid, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        if _ended(pod):
            why = pod["status"].get("message") or pod["status"].get("reason")
            return f"{name} was ended: {why}" if uid in self._alive else None
        self._alive.add(uid)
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


def _ended(pod: Json) -> bool:
    return pod["status"].get("phase") in ("Failed", "Succeeded")


def _ready(pod: Json) -> bool:
    return any((one["type"], one["status"]) == ("Ready", "True") for one in pod["status"].get("conditions", ()))
