"""Sends a Deployment's patch, proves the change, and undoes one that fails."""

import time
from collections.abc import Callable

from ...module_utils._host.errors import NpuopsError
from .._kube.api import ApiError, KubeApi
from .._planning.deployment import Deployment
from . import patches
from .change import Watch
from .interrupt import Interrupted, never
from .patches import Patch
from .rollout import Rollout, clear_refused, current_pods, live_pods

_NEXT_RUN = "Run again: the next run finishes or undoes the change."
_AMEND_TRIES = 3


class ChangedMeanwhileError(NpuopsError):
    """Somebody else changed the Deployment after it was read, so our patch did nothing."""


class Prover:
    """For one Deployment. Several may work at once, each in its own thread."""

    def __init__(self, api: KubeApi, say: Callable[[str], None], watch: Watch, dry_run: bool) -> None:
        self._api, self._say, self._watch, self._dry_run = api, say, watch, dry_run
        self.changed = False

    def send(self, deployment: Deployment, patch: Patch) -> Deployment:
        try:
            body = self._api.patch(deployment.path, patch, kind="json", dry_run=self._dry_run)
        except ApiError as error:
            if self._dry_run:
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
            if not patches.shows(now, patches.after(deployment, patch)):
                cause = f"{deployment.name} was changed by something else meanwhile"
                raise ChangedMeanwhileError(cause, "Run again.") from None
            body = now.body
        self.changed = True
        return Deployment(deployment.component, body)

    def prove(self, deployment: Deployment, was_serving: bool, reverting: bool, interrupted: Interrupted) -> None:
        stable_seconds = self._watch.stable_seconds
        failure = self._failure(deployment, stable_seconds, interrupted)
        if failure is None:
            self._amend(deployment, lambda now: patches.settle(now, reverting))
            clear_refused(self._api, deployment)
            return
        if not patches.undo(deployment):
            raise NpuopsError(
                f"{deployment.name} does not serve with the values that somebody else gave it: {failure.rstrip()}",
                "They were left as they are. Look at the Deployment's pods now.",
            )
        if not interrupted():  # after that, nobody reads what is said
            self._say(f"{deployment.name}: restoring the previous spec, as {failure}")
        deployment = self._amend(deployment, patches.undo)
        relapse = self._failure(deployment, 0 if interrupted() else stable_seconds, never)
        # Its own strategy would start the previous pod beside one that is slow to go.
        if relapse is None or not self._has_other_pods(deployment):
            self._amend(deployment, patches.settle)
        if relapse is None:
            outcome = "The previous spec is back and serving. Remove that cause, or set other values, and run again."
        else:
            state = "DOES NOT SERVE" if was_serving else "does not serve, as before this run"
            outcome = f"The previous spec is back but {state}: {relapse}. Look at the Deployment's pods now."
        raise NpuopsError(f"{deployment.name} did not take its new values: {failure.rstrip()}", outcome)

    def _has_other_pods(self, deployment: Deployment) -> bool:
        now = Deployment(deployment.component, self._api.get(deployment.path))
        current = {pod["metadata"]["uid"] for pod in current_pods(self._api, now)}
        return any(pod["metadata"]["uid"] not in current for pod in live_pods(self._api, now))

    def _failure(self, deployment: Deployment, stable_seconds: int, interrupted: Interrupted) -> str | None:
        stable_seconds *= bool(deployment.replicas)
        # Kubernetes itself waits that long for each replica.
        timeout = self._watch.timeout + patches.pace_of(deployment).min_ready * deployment.replicas
        try:
            return Rollout(self._api, deployment).failure(timeout, stable_seconds, interrupted)
        except ApiError as error:
            cause = f"{deployment.name} was changed, and its rollout could not be followed: {error.cause}"
            raise NpuopsError(cause, _NEXT_RUN) from None

    def _amend(self, deployment: Deployment, patch: Callable[[Deployment], Patch]) -> Deployment:
        """Patch the Deployment's current version, so that somebody else's edit cannot block a rollback."""
        for _try in range(_AMEND_TRIES):
            try:
                now = self._read(deployment)
                return self.send(now, patch(now))
            except (ApiError, ChangedMeanwhileError) as error:
                cause = error.cause
        raise NpuopsError(f"{deployment.name} is left with a change that is not finished: {cause}", _NEXT_RUN)

    def _read(self, deployment: Deployment) -> Deployment:
        """Wait out an API server that is away, as a change may be half done."""
        deadline = time.monotonic() + self._watch.timeout
        while True:
            try:
                return Deployment(deployment.component, self._api.get(deployment.path))
            except ApiError as error:
                if 0 < error.status < 500 or time.monotonic() > deadline:
                    raise
                time.sleep(1)
