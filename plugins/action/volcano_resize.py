"""The controller's side, and all, of the module volcano_resize."""

from __future__ import annotations

from typing import Any, ClassVar

import yaml

from ..module_utils.errors import NpuopsError
from ..plugin_utils.action import ClusterAction
from ..plugin_utils.labels.wanted import MASTER_LABELS
from ..plugin_utils.sizing.load import find_volcano, load_plan
from ..plugin_utils.sizing.plan import Plan
from ..plugin_utils.sizing.resources import has_room_for
from ..plugin_utils.sizing.tiers import VOLCANO
from ..plugin_utils.volcano.deployment import ORIGINAL, Deployment
from ..plugin_utils.volcano.resize import Change, Resize


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "state": {"type": "str", "choices": ["planned", "original"], "default": "planned"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        settings = self.settings("volcano_sizing")
        for name in ("volcano_sizing_timeout", "volcano_sizing_stable_seconds"):
            if settings[name] < 1:
                raise NpuopsError(f"{name} is {settings[name]}", "Give it at least 1 second.")
        plan = load_plan(self) if args["state"] == "planned" else None
        # Where the manifests have been read, the control plane's roles have shown the whole plan.
        if plan and self.kept("static_pods") is None:
            self.say(plan.table(VOLCANO))
        namespace = settings["volcano_sizing_namespace"]
        deployments = [Deployment(*found) for found in find_volcano(self.api, namespace).items()]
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
