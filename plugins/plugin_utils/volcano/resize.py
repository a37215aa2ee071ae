"""Gives Volcano's Deployments new resources, proves each, and undoes one that fails."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...module_utils.errors import NpuopsError
from ..inventory import some
from ..kube.api import ApiError, Json, KubeApi
from ..sizing.fit import container_requests
from ..sizing.plan import stops_first
from .admission import Admission
from .deployment import ORIGINAL, UNPROVEN, Deployment, Patch, differences
from .interrupt import Interrupted, deferred_interrupt
from .probe import Probes, clear_probes
from .references import check_references
from .rollout import Rollout, clear_refused, current_pods, has_ended, own_pods
from .room import Room

_NEXT_RUN = "Run again: the next run finishes or undoes the change."
_AMEND_TRIES = 3


class ChangedMeanwhileError(NpuopsError):
    """Somebody else changed the Deployment after it was read, so our patch did nothing."""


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
        """Nothing is changed unless every new pod can be created, placed and started. What frees room goes first."""
        if not changes:
            return
        changes = sorted(changes, key=lambda change: change.growth >= 0)
        if not self.dry_run and clear_probes(self.api, changes[0].deployment.namespace):
            self.changed = True
            self.lines.append("Deleted the probe pods of a run that was killed")
        real = [change for change in changes if change.summary]
        orders = self._orders(real)
        for change in real:
            if not self.wait and (orders[change.deployment.name] or change.deployment.recreates):
                self._refuse_a_stall(change.deployment)
        for change in real:
            self._probe(change)
        for change in changes:
            deployment = change.deployment
            if not change.summary:
                self._finish_earlier_run(deployment)
            elif self.wait and not self.dry_run:
                # Time has passed, and the first pod may have landed elsewhere than it was booked.
                self._change(change, self._orders([change])[deployment.name])
            else:
                self._change(change, orders[deployment.name])
            if self.reverting and (kept := ", ".join(deployment.not_original(change.resources))):
                self.lines.append(f"{deployment.name}: {kept}, as somebody else has changed its resources since")

    def _orders(self, changes: list[Change]) -> dict[str, bool]:
        """Return, by Deployment, whether its old pods must stop first. Refuse if a new pod could not follow them."""
        if not changes:
            return {}
        room, admission = Room(self.api, self.coming_labels), Admission(self.api, changes[0].deployment.namespace)
        orders = {}
        for change in changes:
            deployment, tight = change.deployment, False
            if deployment.replicas:
                tight = admission.must_stop_first(deployment, change.resources, self._live_pods(deployment))
                check_references(self.api, deployment)
            orders[deployment.name] = room.must_stop_first(deployment, change.resources, may_overlap=not tight)
        return orders

    def _live_pods(self, deployment: Deployment) -> list[Json]:
        return [pod for pod in own_pods(self.api, deployment) if not has_ended(pod)]

    def _probe(self, change: Change) -> None:
        deployment = change.deployment
        # A pod that is still pending counts too: it may be serving by the time that it is stopped.
        old_pods = self._live_pods(deployment)
        if not old_pods or not deployment.replicas:
            return  # no pod will be stopped
        nodes = Room(self.api, self.coming_labels).landings(deployment, change.resources)
        probes = Probes(self.api, deployment, nodes, old_pods, self.timeout)
        if self.dry_run:
            for line in probes.preview():
                self.say(line)
                self.lines.append(line)
        elif probes.names:
            self.say(f"{deployment.name}: checking that its pod can start on {some(probes.names)}.")
            probes.run()

    def _refuse_a_stall(self, deployment: Deployment) -> None:
        if ended := [pod["metadata"]["name"] for pod in own_pods(self.api, deployment) if has_ended(pod)]:
            raise NpuopsError(
                f"{deployment.name} was not changed: while its ended pods are listed ({some(ended, 3)}), "
                "Kubernetes may take ten minutes to start the new one",
                "Delete them, or leave volcano_sizing_wait on, which sees the rollout through.",
            )

    def _change(self, change: Change, stop_first: bool) -> None:
        deployment = change.deployment
        order = stops_first(deployment.component) if stop_first else "its new pod starts before the old one stops"
        self.say(f"{deployment.name}: {change.summary}; {order}.")
        line = f"{deployment.name}: {change.summary}"
        patch = deployment.change(change.resources, stop_first, self.reverting)
        if self.wait and not self.dry_run:
            # Said now, as Ansible prints nothing from a task after Ctrl-C.
            self.say(f"{deployment.name}: Ctrl-C now puts its previous spec back, and waits for that pod.")
            was_serving = bool(deployment.body.get("status", {}).get("availableReplicas"))
            with deferred_interrupt() as interrupted:
                self._prove(self._send(deployment, patch), was_serving, interrupted)
        else:
            self._send(deployment, patch)
        if not self.wait:
            line += "; not waited for" + (", so it keeps the strategy Recreate until a run waits" if stop_first else "")
        self.done.append(change)
        self.lines.append(line)

    def _finish_earlier_run(self, deployment: Deployment) -> None:
        if self.wait and deployment.record(UNPROVEN):
            self.changed = True
            if not self.dry_run:
                self.say(f"{deployment.name}: Ctrl-C now leaves an earlier run's change in place, and unproven.")
                self._prove(deployment, was_serving=True, interrupted=_never)
            self.lines.append(f"{deployment.name}: finished the change of an earlier run")
        elif self.reverting and deployment.record(ORIGINAL):
            self._send(deployment, deployment.forget_original())
        elif self.reverting:
            self.lines.append(f"{deployment.name}: it has no record of a change, so nothing was reverted")

    def _prove(self, deployment: Deployment, was_serving: bool, interrupted: Interrupted) -> None:
        self.say(f"{deployment.name}: waiting for its pod to stay up for {self.stable_seconds} s.")
        failure = self._failure(deployment, self.stable_seconds, interrupted)
        if failure is None:
            self._amend(deployment, lambda now: now.settle(self.reverting))
            clear_refused(self.api, deployment)
            return
        if not deployment.undo():
            raise NpuopsError(
                f"{deployment.name} does not serve with the resources that somebody else gave it: {failure.rstrip()}",
                "They were left as they are. Look at the Deployment's pods now.",
            )
        if not interrupted():  # after that, nobody reads what is said
            self.say(f"{deployment.name}: restoring the previous spec, as {failure}")
        deployment = self._amend(deployment, Deployment.undo)
        relapse = self._failure(deployment, 0 if interrupted() else self.stable_seconds, _never)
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

    def _failure(self, deployment: Deployment, stable_seconds: int, interrupted: Interrupted) -> str | None:
        stable_seconds *= bool(deployment.replicas)
        try:
            return Rollout(self.api, deployment).failure(self.timeout, stable_seconds, interrupted)
        except ApiError as error:
            cause = f"{deployment.name} was changed, and its rollout could not be followed: {error.cause}"
            raise NpuopsError(cause, _NEXT_RUN) from None

    def _amend(self, deployment: Deployment, patch: Callable[[Deployment], Patch]) -> Deployment:
        """Patch it as it is now. Another's edit must not keep a failed change from being undone."""
        for _try in range(_AMEND_TRIES):
            try:
                now = self._read(deployment)
                return self._send(now, patch(now))
            except (ApiError, ChangedMeanwhileError) as error:
                cause = error.cause
        raise NpuopsError(f"{deployment.name} is left with a change that is not finished: {cause}", _NEXT_RUN)

    def _send(self, deployment: Deployment, patch: Patch) -> Deployment:
        try:
            body = self.api.patch(deployment.path, patch, kind="json", dry_run=self.dry_run)
        except ApiError as error:
            if self.dry_run:
                raise
            # If the reply was lost, the patch has worked, and it was its second copy that failed.
            try:
                now = self._read(deployment)
            except ApiError:
                self.changed = True
                cause = f"{deployment.name} may have been changed, as its patch got no answer: {error.cause}"
                raise NpuopsError(cause, _NEXT_RUN) from None
            if now.body["metadata"]["generation"] == deployment.body["metadata"]["generation"]:
                raise
            if not now.shows(deployment.after(patch)):
                cause = f"{deployment.name} was changed by something else meanwhile"
                raise ChangedMeanwhileError(cause, "Run again.") from None
            body = now.body
        self.changed = True
        return Deployment(deployment.component, body)

    def _read(self, deployment: Deployment) -> Deployment:
        """Wait out an API server that is away, as a change may be half done."""
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                return Deployment(deployment.component, self.api.get(deployment.path))
            except ApiError as error:
                if 0 < error.status < 500 or time.monotonic() > deadline:
                    raise
                time.sleep(1)


def _never() -> bool:
    return False
