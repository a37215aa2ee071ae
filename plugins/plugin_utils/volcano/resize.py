"""Gives Volcano's Deployments new resources, proves each, and undoes one that fails."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...module_utils.errors import NpuopsError
from ..inventory import some
from ..kube.api import ApiError, Json, KubeApi
from ..sizing.fit import container_requests
from ..sizing.plan import STOPS_FIRST
from .deployment import ORIGINAL, UNPROVEN, Deployment, Patch, differences
from .rollout import Rollout, clear_refused, current_pods, has_ended, own_pods
from .room import Room


@dataclass(frozen=True)
class Change:
    deployment: Deployment
    resources: Json

    @property
    def summary(self) -> str:
        """Empty when nothing differs."""
        found = differences(self.deployment.resources, self.resources)
        return ", ".join(f"{key} {before or 'none'} -> {after or 'none'}" for key, before, after in found)

    @property
    def growth(self) -> int:
        return (
            container_requests({"resources": self.resources})["cpu"]
            - container_requests(self.deployment.container)["cpu"]
        )


@dataclass
class Resize:
    api: KubeApi
    say: Callable[[str], None]
    reverting: bool
    dry_run: bool
    wait: bool
    timeout: int
    stable_seconds: int
    # By Node: labels that a dry run of an earlier role would have set.
    coming_labels: Mapping[str, Mapping[str, str]]
    changed: bool = False
    done: list[Change] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def run(self, changes: list[Change]) -> None:
        """Nothing is changed unless all of it can be placed. What frees room goes first."""
        changes = sorted(changes, key=lambda change: change.growth >= 0)
        room = Room(self.api, self.coming_labels)
        orders = [
            bool(change.summary) and room.must_stop_first(change.deployment, change.resources) for change in changes
        ]
        for change, stop_first in zip(changes, orders, strict=True):
            if change.summary and not self.wait and (stop_first or change.deployment.recreates):
                self._refuse_a_stall(change.deployment)
        for change, stop_first in zip(changes, orders, strict=True):
            if not change.summary:
                self._finish_earlier_run(change.deployment)
                continue
            if self.changed and self.wait and not self.dry_run:
                # Time has passed, and the first pod may have landed elsewhere than it was booked.
                stop_first = Room(self.api, {}).must_stop_first(change.deployment, change.resources)
            self._change(change, stop_first)

    def _refuse_a_stall(self, deployment: Deployment) -> None:
        if ended := [pod["metadata"]["name"] for pod in own_pods(self.api, deployment) if has_ended(pod)]:
            raise NpuopsError(
                f"{deployment.name} was not changed: while its ended pods are listed ({some(ended, 3)}), "
                "Kubernetes may take ten minutes to start the new one",
                "Delete them, or leave volcano_sizing_wait on, which sees the rollout through.",
            )

    def _change(self, change: Change, stop_first: bool) -> None:
        deployment = change.deployment
        order = STOPS_FIRST[deployment.component] if stop_first else "its new pod starts before the old one stops"
        self.say(f"{deployment.name}: {change.summary}; {order}.")
        patched = self._send(deployment, deployment.change(change.resources, stop_first, self.reverting))
        line = f"{deployment.name}: {change.summary}"
        if not self.wait:
            line += "; not waited for" + (", so it keeps the strategy Recreate until a run waits" if stop_first else "")
        elif not self.dry_run:
            self._prove(patched, was_serving=bool(deployment.body.get("status", {}).get("availableReplicas")))
        self.done.append(change)
        self.lines.append(line)

    def _finish_earlier_run(self, deployment: Deployment) -> None:
        if self.wait and deployment.record(UNPROVEN):
            self.changed = True
            if not self.dry_run:
                self._prove(deployment, was_serving=True)
            self.lines.append(f"{deployment.name}: finished the change of an earlier run")
        elif self.reverting and deployment.record(ORIGINAL):
            self._send(deployment, deployment.forget_original())
        if self.reverting and deployment.record(ORIGINAL):
            self.lines.append(f"{deployment.name}: its resources were changed by somebody else, and stay as they are")

    def _prove(self, deployment: Deployment, was_serving: bool) -> None:
        self.say(f"{deployment.name}: waiting for its pod to stay up for {self.stable_seconds} s.")
        failure = self._failure(deployment)
        if failure is None:
            self._amend(deployment, lambda now: now.settle(self.reverting))
            clear_refused(self.api, deployment)
            return
        self.say(f"{deployment.name}: restoring the previous spec, as {failure}")
        deployment = self._amend(deployment, Deployment.undo)
        relapse = self._failure(deployment)
        # Its own strategy would start the previous pod beside one that is slow to go.
        if relapse is None or not self._has_other_pods(deployment):
            self._amend(deployment, Deployment.settle)
        if relapse is None:
            outcome = "The previous spec is back and serving. Remove that cause, or set other resources, and run again."
        else:
            state = "DOES NOT SERVE" if was_serving else "does not serve, as before this run"
            outcome = f"The previous spec is back but {state}: {relapse}. Look at the Deployment's pods now."
        raise NpuopsError(f"{deployment.name} did not take its new size: {failure.rstrip()}", outcome)

    def _has_other_pods(self, deployment: Deployment) -> bool:
        now = Deployment(deployment.component, self.api.get(deployment.path))
        current = {pod["metadata"]["uid"] for pod in current_pods(self.api, now)}
        return any(not has_ended(pod) and pod["metadata"]["uid"] not in current for pod in own_pods(self.api, now))

    def _failure(self, deployment: Deployment) -> str | None:
        try:
            return Rollout(self.api, deployment).failure(self.timeout, self.stable_seconds * bool(deployment.replicas))
        except ApiError as error:
            raise NpuopsError(
                f"{deployment.name} was changed, and its rollout could not be followed: {error.cause}",
                "Run again: the next run finishes or undoes the change.",
            ) from None

    def _amend(self, deployment: Deployment, patch: Callable[[Deployment], Patch]) -> Deployment:
        now = Deployment(deployment.component, self.api.get(deployment.path))
        return self._send(now, patch(now))

    def _send(self, deployment: Deployment, patch: Patch) -> Deployment:
        try:
            body = self.api.patch(deployment.path, patch, kind="json", dry_run=self.dry_run)
        except ApiError as error:
            generation = deployment.body["metadata"]["generation"]
            if error.status and self.api.get(deployment.path)["metadata"]["generation"] != generation:
                raise NpuopsError(f"{deployment.name} was changed by something else meanwhile", "Run again.") from None
            raise
        self.changed = True
        return Deployment(deployment.component, body)
