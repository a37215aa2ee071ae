"""One pass over the Deployments of some roles: what each should have, the change, and what there is to say."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...module_utils._host.errors import NpuopsError
from .._components.table import DEPLOYMENTS, of_role
from .._kube.api import Json
from .._planning.deployment import ORIGINAL, UNPROVEN, Deployment, Setup
from .._planning.deployments import find_deployments, is_part
from .._planning.load import load_plan
from .._planning.plan import Plan
from .._planning.resources import has_room_for
from .._planning.speaker import cluster_settings
from .._task.action import HostAction
from . import patches
from .change import Change, Order, Watch
from .coming import Coming, coming_of
from .helm import helm_values
from .planned import planned_setup
from .resize import Outcome, Resize


class Sizing:
    """It raises no NpuopsError: each becomes a problem in the outcome of its role."""

    def __init__(self, action: HostAction, roles: list[str], reverting: bool, preview: bool, probe: bool) -> None:
        self._action, self._reverting, self._preview = action, reverting, preview
        self._dry_run = preview or action.check_mode
        self._starts_probes = not action.check_mode and (probe or not preview)
        self._say = (lambda _text: None) if preview else action.say
        self._plan: Plan | None = None
        self._resize: Resize | None = None
        self.outcomes = {role: Outcome() for role in roles}
        # What the run will not do or cannot know, without the changes themselves.
        self.notes: list[str] = []

    @property
    def done(self) -> list[Change]:
        return self._resize.done if self._resize else []

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for outcome in self.outcomes.values() for problem in outcome.problems))

    def run(self) -> None:
        with self._guarded(*self.outcomes):
            settings = {role: cluster_settings(self._action, role) for role in self.outcomes}
            watches = {role: _watch(role, values) for role, values in settings.items()}
            self._load_plan()
            changes: list[Change] = []
            for role, values in settings.items():
                with self._guarded(role):
                    changes += self._changes(role, values[f"{role}_namespace"], watches[role])
            if not all(values["npuops_allow_restart"] for values in settings.values()):
                self._list_what_is_left(changes)
            elif not self.problems or self._preview:
                self._apply(changes)
            for change in changes:
                self._remark(change)

    def listed_changes(self) -> list[Json]:
        """Return the changes for the saved plan. `seconds` is for all of them together."""
        steps, seconds = (self._resize.steps, self._resize.seconds) if self._resize else ([], 0)
        return [
            {
                "component": change.deployment.component,
                "namespace": change.deployment.namespace,
                "name": change.deployment.name,
                "stops_first": order is Order.STOP_FIRST,
                "pause": change.deployment.row.pause if order is Order.STOP_FIRST else None,
                "seconds": seconds,
            }
            for change, order in steps
        ]

    @contextmanager
    def _guarded(self, *roles: str) -> Iterator[None]:
        try:
            yield
        except NpuopsError as error:
            for role in roles:
                self.outcomes[role].problems.append(str(error))

    def _note(self, role: str, line: str) -> None:
        self.outcomes[role].lines.append(line)
        self.notes.append(line)

    def _load_plan(self) -> None:
        if self._reverting:
            return
        plan = self._plan = load_plan(self._action, self._action.kept("tuned_masters") or ())
        # Where the manifests have been read, the control plane's roles have shown the whole plan.
        if self._action.kept("static_pods") is None:
            self._say(plan.table([*of_role(role) for role in self.outcomes]))

    def _changes(self, role: str, namespace: str, watch: Watch) -> list[Change]:
        found, changes = find_deployments(self._action.api, role, namespace), []
        for deployment in found.values():
            with self._guarded(role):
                changes.append(Change(deployment, self._wanted(deployment), watch))
        settings, rows = cluster_settings(self._action, role), [DEPLOYMENTS[name] for name in of_role(role)]
        # Where the role has found nothing and needs nothing, the summary still says why it did nothing.
        is_idle = not found and all(row.optional for row in rows)
        for row in (row for row in rows if row.name not in found):
            if is_idle or not row.optional or any(settings[f"{row.prefix}_{kind}"] for kind in ("flags", "resources")):
                self._note(role, f"{row.name} is not deployed in {namespace}: skipped")
        return changes

    def _wanted(self, deployment: Deployment) -> Setup:
        deployment.record(UNPROVEN)  # one that cannot be read is refused before anything changes
        if self._plan is None:
            return deployment.reverted()
        return planned_setup(deployment, self._plan)

    def _list_what_is_left(self, changes: list[Change]) -> None:
        for change in changes:
            deployment = change.deployment
            if left := change.summary or ("the proof of an earlier change" if deployment.record(UNPROVEN) else ""):
                self._note(deployment.row.role, f"{deployment.name}: left, as npuops_allow_restart is false: {left}")

    def _apply(self, changes: list[Change]) -> None:
        action = self._action
        self._resize = Resize(
            action.api,
            self._say,
            action.waiting,
            self.outcomes,
            self._reverting,
            self._dry_run,
            self._starts_probes,
            coming_of(action, self._plan, self._preview) if self._dry_run else Coming(),
        )
        self._resize.run(changes)
        self.notes += self._resize.notes
        if self._reverting:
            self._refuse_to_miss([change.deployment for change in changes])

    def _refuse_to_miss(self, deployments: list[Deployment]) -> None:
        """Fail a revert that has not reached a Deployment which this collection changed."""
        api, reached = self._action.api, {deployment.body["metadata"]["uid"] for deployment in deployments}
        for other in api.items("/apis/apps/v1/deployments", metadata_only=True):
            metadata = other["metadata"]
            if ORIGINAL not in (metadata.get("annotations") or {}) or metadata["uid"] in reached:
                continue
            body = api.get("/apis/apps/v1/namespaces/{namespace}/deployments/{name}".format_map(metadata))
            for role in (role for role in self.outcomes if any(is_part(body, name) for name in of_role(role))):
                with self._guarded(role):
                    raise NpuopsError(
                        f"{metadata['name']} in the namespace {metadata['namespace']} was sized, and was not reverted",
                        f"Run again with {role}_namespace: {metadata['namespace']}.",
                    )

    def _remark(self, change: Change) -> None:
        deployment, role = change.deployment, change.deployment.row.role
        if change.summary and change not in self.done:
            return
        if self._plan is None:
            if kept := ", ".join(deployment.not_original(change.setup)):
                self._note(role, f"{deployment.name}: {kept}, as somebody else has changed that since")
            return
        patch = patches.change(deployment, change.setup, patches.pace_of(deployment), reverting=False)
        if values := helm_values(patches.after(deployment, patch)):
            self._say(values)
            self._note(role, values)
        if not change.summary and not has_room_for(self._plan.cluster, deployment.component):
            self._note(
                role, f"{deployment.name} asks for more than any Node has room for. To lower that, see docs/tuning.md."
            )


def _watch(role: str, settings: Mapping[str, Any]) -> Watch:
    for name in (f"{role}_timeout", f"{role}_stable_seconds"):
        if settings[name] < 1:
            raise NpuopsError(f"{name} is {settings[name]}", "Give it at least 1 second.")
    return Watch(*(settings[f"{role}_{name}"] for name in ("wait", "timeout", "stable_seconds")))
