from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.action import HostAction
from ..plugin_utils.static_pod.patcher import HostPods
from ..plugin_utils.static_pod.request import Request


class ActionModule(HostAction):
    argument_spec: ClassVar[dict[str, Any]] = {"turn": {"type": "dict", "default": {}}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        turn = args["turn"]
        requests = {path: Request(**request) for path, request in turn.get("requests", {}).items()}
        result = HostPods.of_roles(self, **turn.get("options", {})).patch(requests, trusted=turn.get("trusted", False))
        lines = [f"{self.task_vars['inventory_hostname']}: {line}" for line in _story(result)]
        if lines and not self.check_mode:
            self.say("\n".join(lines))
            earlier = self.kept("outcome_control_plane") or {"lines": []}
            self.keep_outcome("control_plane", True, [*earlier["lines"], *lines])
        return result


def _story(result: dict[str, Any]) -> list[str]:
    lines = [result["resumed"]] if "resumed" in result else []
    if "snapshot" in result:
        lines.append(f"saved an etcd snapshot as {result['snapshot']}")
    if "outage_seconds" in result:
        restarted = " and ".join(result["restarted"])
        lines.append(f"restarted {restarted} in {result['outage_seconds']:g} s, and proved the new settings")
    return lines
