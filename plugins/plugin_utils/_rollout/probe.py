"""Prove, before anything is stopped, that a Deployment's pod can start on each Node that it may land on."""

import time
from collections.abc import Iterator
from contextlib import suppress

from ...module_utils._host.errors import NpuopsError
from .._inventory.inventory import some
from .._kube.api import ApiError, Json, KubeApi
from .._planning.deployment import Deployment
from .._planning.fit import pod_spec
from .._planning.namespace import PROBE, limit_rules
from .admission import is_over_quota, reason_of
from .interrupt import Interrupted
from .probe_pod import containers_of, fault_of, has_passed, probe_pod, required_host_paths
from .rollout import has_ended
from .room import lacks_image, lists_image

_AT_ONCE = 50
_POLL_SECONDS = 0.5
# How long a quota may go on counting a pod that has been deleted.
_QUOTA_SECONDS = 10


def left_probes(api: KubeApi, namespace: str) -> list[str]:
    """Return the paths of the probe pods that a killed run left."""
    path = f"/api/v1/namespaces/{namespace}/pods"
    return [f"{path}/{pod['metadata']['name']}" for pod in api.items(path, metadata_only=True, labelSelector=PROBE)]


def clear_probes(api: KubeApi, namespace: str) -> list[str]:
    """Delete those pods, and return them."""
    paths = left_probes(api, namespace)
    api.map(lambda path: _delete(api, path), paths)
    return paths


def _delete(api: KubeApi, path: str) -> None:
    try:
        api.delete(path)
    except ApiError as error:
        if error.status != 404:
            raise


class Probes:
    def __init__(self, api: KubeApi, deployment: Deployment, nodes: list[Json], old_pods: list[Json], seconds: int):
        self._api = api
        self._deployment = deployment
        self._spec = pod_spec(deployment.body)
        self._seconds = seconds
        self._rules = limit_rules(api, deployment.namespace)
        self._homes = {pod["spec"]["nodeName"] for pod in old_pods if pod["status"].get("phase") == "Running"}
        self._nodes = [node for node in nodes if self._is_in_doubt(node)]
        self.names: list[str] = [node["metadata"]["name"] for node in self._nodes]
        # By pod: its Node, and when its time is up.
        self._out: dict[str, tuple[str, float]] = {}
        self._last_deletion = float("-inf")

    def preview(self) -> Iterator[str]:
        """Say what only a real run can find out. Refuse if that run could not create its probe pods."""
        for node in self.names[:_AT_ONCE]:
            try:
                self._api.try_creating(self._deployment.pods_path, self._pod(node))
            except ApiError as error:
                self._do_without(node, reason_of(error))
        name = self._deployment.name
        for image in dict.fromkeys(container["image"] for container in containers_of(self._spec)):
            if lacking := [node["metadata"]["name"] for node in self._nodes if lacks_image(node, image)]:
                yield f"{name}: {image} is absent on {some(lacking)}. A real run refuses unless it can be pulled."
        if self.names:
            needs = ", ".join(["its image", *required_host_paths(self._spec)])
            yield f"{name}: a real run first checks {needs} on {some(self.names)}, which check mode cannot do."

    def run(self, interrupted: Interrupted, follows_others: bool) -> None:
        if follows_others:
            self._last_deletion = time.monotonic()
        try:
            faults = self._faults(interrupted)
        finally:
            with suppress(ApiError):  # the next run deletes them
                self._api.map(self._take_back, list(self._out))
        if faults:
            raise NpuopsError(
                f"{self._deployment.name} was not changed: its new pod may land where it cannot start "
                f"({some(sorted(faults), 5)})",
                "Give those Nodes what the pod needs, or cordon them, and run again.",
            )

    def _is_in_doubt(self, node: Json) -> bool:
        return bool(required_host_paths(self._spec)) or not all(
            container.get("imagePullPolicy") != "Always" and lists_image(node, container["image"])
            for container in containers_of(self._spec)
        )

    def _pod(self, node: str) -> Json:
        # The deadline is for a run that is killed, so it comes after this run's own.
        return probe_pod(self._deployment, node, self._rules, self._seconds + 60)

    def _faults(self, interrupted: Interrupted) -> list[str]:
        waiting, faults = list(self.names), list[str]()
        while (self._out or (waiting and not faults)) and not interrupted():
            while waiting and not faults and len(self._out) < _AT_ONCE and self._send(waiting[0]):
                del waiting[0]
            time.sleep(_POLL_SECONDS)
            faults += filter(None, self._api.map(self._look, list(self._out)))
        return faults

    def _send(self, node: str) -> bool:
        """Return False if the Node has to wait until an earlier probe leaves room in a quota."""
        pod = self._pod(node)
        name = pod["metadata"]["name"]
        self._out[name] = node, time.monotonic() + self._seconds
        try:
            self._api.create(self._deployment.pods_path, pod)
        except ApiError as error:
            if not error.status:
                raise
            # After a lost reply, what is refused is the second copy of the request.
            if self._api.find(f"{self._deployment.pods_path}/{name}"):
                return True
            del self._out[name]
            if is_over_quota(error) and (self._out or time.monotonic() < self._last_deletion + _QUOTA_SECONDS):
                return False
            self._do_without(node, reason_of(error))
        return True

    def _look(self, name: str) -> str | None:
        """Return the Node's fault. A probe that has given its answer is deleted."""
        node, deadline = self._out[name]
        pod, fault = self._api.get(f"{self._deployment.pods_path}/{name}"), None
        if not has_passed(pod):
            events = f"/api/v1/namespaces/{self._deployment.namespace}/events"
            selector = f"involvedObject.uid={pod['metadata']['uid']},type=Warning"
            warnings = [event for event in self._api.items(events, fieldSelector=selector) if event.get("message")]
            fault = fault_of(pod, [event["message"] for event in warnings if event.get("reason") == "FailedMount"])
            last = f": {warnings[-1]['message']}" if warnings else ""
            if not fault and has_ended(pod):
                self._do_without(node, pod["status"].get("message") or f"it ended early{last}")
            elif not fault and time.monotonic() < deadline:
                return None
            elif not fault:
                fault = f"a probe pod did not start within {self._seconds} s{last}"
        self._take_back(name)
        return fault and f"{node}: {fault}"

    def _take_back(self, name: str) -> None:
        _delete(self._api, f"{self._deployment.pods_path}/{name}")
        del self._out[name]
        self._last_deletion = time.monotonic()

    def _do_without(self, node: str, reason: str) -> None:
        """Check a Node that admits no probe pod. The only proof there is that the present pod runs on it."""
        if node not in self._homes:
            raise NpuopsError(
                f"{self._deployment.name} was not changed: its new pod may land on {node}, "
                f"where no probe pod could check that it can start: {reason}",
                f"Allow one more small pod in the namespace {self._deployment.namespace}, or cordon that Node.",
            )
