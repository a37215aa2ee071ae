"""Change or revert the Deployments of the selected roles."""

from __future__ import annotations

from typing import Any, ClassVar

import yaml

from ..plugin_utils._ansible.masking import masked
from ..plugin_utils._components.deployments import ROLES
from ..plugin_utils._planning.speaker import cluster_settings
from ..plugin_utils._rollout.batches import once_for_the_play
from ..plugin_utils._rollout.change import Change
from ..plugin_utils._rollout.sizing import Sizing
from ..plugin_utils._task.action import ClusterAction


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "roles": {"type": "list", "elements": "str", "choices": list(ROLES), "required": True},
        "state": {"type": "str", "choices": ["planned", "original"], "default": "planned"},
        "preview": {"type": "bool", "default": False},
        "probe": {"type": "bool", "default": False},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        roles = [role for role in ROLES if role in args["roles"]]
        sizing = Sizing(self, roles, args["state"] == "original", args["preview"], args["probe"])
        if args["preview"]:
            return self._preview(sizing)
        request = [args["state"], [cluster_settings(self, role) for role in roles]]
        return once_for_the_play(self, request, lambda: self._size(sizing))

    def _preview(self, sizing: Sizing) -> dict[str, Any]:
        sizing.run()
        preview = {"changes": sizing.listed_changes(), "refusals": sizing.problems, "notes": sizing.notes}
        self.keep("deployment_preview", masked({**preview, "roles": list(sizing.outcomes)}))
        pending = any(outcome.changed or outcome.problems for outcome in sizing.outcomes.values())
        if not pending:  # no second pass follows
            self._keep_outcomes(sizing)
        return {"pending": pending}

    def _size(self, sizing: Sizing) -> dict[str, Any]:
        sizing.run()
        self._keep_outcomes(sizing)
        lines = [line for outcome in sizing.outcomes.values() for line in outcome.lines]
        return {
            "changed": any(outcome.changed for outcome in sizing.outcomes.values()),
            "failed": bool(sizing.problems),
            "msg": "\n".join(sizing.problems or lines) or "No Deployment needs a change",
            "diff": masked([_diff(change) for change in sizing.done]),
        }

    def _keep_outcomes(self, sizing: Sizing) -> None:
        for role, outcome in sizing.outcomes.items():
            self.keep_outcome(role, outcome.changed, outcome.lines, outcome.problems)


def _diff(change: Change) -> dict[str, str]:
    header = f"Deployment {change.deployment.namespace}/{change.deployment.name}"
    sides = {"before": change.deployment.setup, "after": change.setup}
    return {
        **{f"{side}_header": header for side in sides},
        **{side: yaml.safe_dump({**one.line, "resources": one.resources}, width=10_000) for side, one in sides.items()},
    }
