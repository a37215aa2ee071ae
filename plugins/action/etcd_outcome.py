from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._task.action import HostAction

PART = "etcd_maintenance"


class ActionModule(HostAction):
    _requires_connection = False
    argument_spec: ClassVar[dict[str, Any]] = {
        "stage": {"type": "str", "choices": ["before", "after"], "required": True},
        "result": {"type": "dict", "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        result = args["result"]
        for problem in result["problems"]:
            self.say(f"etcd: {problem}")
        if args["stage"] == "before":
            # What is still wrong after the roll will be reported then.
            self.keep_outcome(PART, result["changed"], result["lines"] if result["changed"] else [])
            return {}
        earlier = self.kept(f"outcome_{PART}") or {"changed": False, "lines": []}
        # A skipped defrag is worth a line. Only an alarm that outlasts the roll fails the run.
        notes = [] if result["alarms"] else result["problems"]
        problems = result["problems"] if result["alarms"] else []
        lines = [*earlier["lines"], *result["lines"], *notes]
        self.keep_outcome(PART, earlier["changed"] or result["changed"], lines, problems)
        return {}
