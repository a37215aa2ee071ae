from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._change.edit import API_SERVER, ETCD
from ..module_utils._host.errors import NpuopsError
from ..module_utils._host.text import listed
from ..plugin_utils._control_plane.patcher import HostPods
from ..plugin_utils._definitions.request import Request
from ..plugin_utils._task.action import HostAction


class ActionModule(HostAction):
    argument_spec: ClassVar[dict[str, Any]] = {"turn": {"type": "dict", "default": {}}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        turn = args["turn"]
        if "refusal" in turn:
            raise NpuopsError(*turn["refusal"])
        requests = {path: Request(**request) for path, request in turn.get("requests", {}).items()}
        pods = HostPods.of_roles(self, **turn.get("options", {}))
        result = pods.patch(requests, turn.get("reverting", False), turn.get("peers"))
        lines = [f"{self.host}: {line}" for line in _story(result)]
        if lines and not self.check_mode:
            self.say("\n".join(lines))
            earlier = self.kept("outcome_control_plane") or {"lines": []}
            self.keep_outcome("control_plane", True, [*earlier["lines"], *lines])
            if {API_SERVER, ETCD} & set(result.get("restarted", ())):
                self.keep("outage_seconds", round((self.kept("outage_seconds") or 0) + result["outage_seconds"], 1))
        return result


def _story(result: dict[str, Any]) -> list[str]:
    lines = [result["resumed"]] if "resumed" in result else []
    if "snapshot" in result:
        lines.append(f"saved an etcd snapshot as {result['snapshot']}")
    if "outage_seconds" in result:
        restarted = listed(result["restarted"])
        proof = "and proved the new settings" if result["served"] else "which waits for the other members"
        lines.append(f"restarted {restarted} in {result['outage_seconds']:g} s, {proof}")
    return lines
