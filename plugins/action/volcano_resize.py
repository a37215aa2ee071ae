"""The controller's side, and all, of the module volcano_resize."""

from __future__ import annotations

from typing import Any, ClassVar

import yaml

from ..module_utils.errors import NpuopsError
from ..plugin_utils.action import ClusterAction
from ..plugin_utils.components.table import of_role
from ..plugin_utils.labels.wanted import MASTER_LABELS
from ..plugin_utils.sizing.deployments import find_deployments, is_part
from ..plugin_utils.sizing.load import load_plan
from ..plugin_utils.sizing.plan import Plan
from ..plugin_utils.sizing.resources import has_room_for
from ..plugin_utils.sizing.speaker import cluster_settings
from ..plugin_utils.volcano.batches import once_for_the_play
from ..plugin_utils.volcano.deployment import ORIGINAL, Deployment
from ..plugin_utils.volcano.resize import Change, Resize

VOLCANO = of_role("volcano_sizing")


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "state": {"type": "str", "choices": ["planned", "original"], "default": "planned"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        settings = cluster_settings(self, "volcano_sizing")
        request = [args["state"], settings]
        return once_for_the_play(self, request, lambda: self._resize(args["state"], settings))

    def _refuse_to_miss(self, deployments: list[Deployment]) -> None:
        """Fail a revert that has not reached a Volcano which this collection changed."""
        reached = {deployment.body["metadata"]["uid"] for deployment in deployments}
        for other in self.api.items("/apis/apps/v1/deployments", metadata_only=True):
            metadata = other["metadata"]
            is_changed = ORIGINAL in (metadata.get("annotations") or {})
            if is_changed and metadata["uid"] not in reached and any(is_part(other, name) for name in VOLCANO):
                raise NpuopsError(
                    f"{metadata['name']} in the namespace {metadata['namespace']} was sized, and was not reverted",
                    f"Run again with volcano_sizing_namespace: {metadata['namespace']}.",
                )

    def _resize(self, state: str, settings: dict[str, Any]) -> dict[str, Any]:
        for name in ("volcano_sizing_timeout", "volcano_sizing_stable_seconds"):
            if settings[name] < 1:
                raise NpuopsError(f"{name} is {settings[name]}", "Give it at least 1 second.")
        plan = load_plan(self) if state == "planned" else None
        # Where the manifests have been read, the control plane's roles have shown the whole plan.
        if plan and self.kept("static_pods") is None:
            self.say(plan.table(VOLCANO))
        namespace = settings["volcano_sizing_namespace"]
        deployments = list(find_deployments(self.api, "volcano_sizing", namespace).values())
        changes = [Change(deployment, _wanted(deployment, plan)) for deployment in deployments]
        masters = (
            [machine.node for machine in plan.cluster.machines if machine.host] if plan and self.check_mode else []
        )
        resize = Resize(
            self.api,
            self.say,
            reverting=plan is None,
            dry_run=self.check_mode,
            wait=settings["volcano_sizing_wait"],
            timeout=settings["volcano_sizing_timeout"],
            stable_seconds=settings["volcano_sizing_stable_seconds"],
            coming_labels=dict.fromkeys(filter(None, masters), MASTER_LABELS),
        )
        problems = []
        try:
            resize.run(changes)
            if plan is None:
                self._refuse_to_miss(deployments)
        except NpuopsError as error:
            problems.append(str(error))
        helm = [
            values
            for change in changes
            if plan and (change in resize.done or (not change.summary and change.deployment.record(ORIGINAL)))
            if (values := change.deployment.helm_values(change.resources))
        ]
        for values in helm:
            self.say(values)
        absent = [name for name in VOLCANO if all(deployment.component != name for deployment in deployments)]
        too_big = [
            f"{change.deployment.name} asks for more than any Node has room for. To lower that, see docs/tuning.md."
            for change in changes
            if plan and not change.summary and not has_room_for(plan.cluster, change.deployment.component)
        ]
        lines = [
            *resize.lines,
            *helm,
            *too_big,
            *(f"{name} is not deployed in {namespace}: skipped" for name in absent),
        ]
        self.keep_outcome("volcano_sizing", resize.changed, lines, problems)
        return {
            "changed": resize.changed,
            "failed": bool(problems),
            "msg": "\n".join(problems or lines) or "Volcano needs no change",
            "diff": [_diff(change) for change in resize.done],
        }


def _wanted(deployment: Deployment, plan: Plan | None) -> dict[str, Any]:
    if plan is None:
        return deployment.reverted()
    target = plan.target(deployment.component)
    return deployment.merged(target.resources if target else {})


def _diff(change: Change) -> dict[str, str]:
    header = f"Deployment {change.deployment.namespace}/{change.deployment.name}"
    sides = {"before": change.deployment.resources, "after": change.resources}
    return {
        **{f"{side}_header": header for side in sides},
        **{side: yaml.safe_dump({"resources": resources}) for side, resources in sides.items()},
    }
