"""Choose the hosts whose hardware must be read."""

from __future__ import annotations

import gc
from typing import Any, ClassVar

from ..plugin_utils.action import HostAction
from ..plugin_utils.labels.hosts import probes
from ..plugin_utils.targets import groups_to_probe, groups_within_limit


class ActionModule(HostAction):
    _requires_connection = False
    argument_spec: ClassVar[dict[str, Any]] = {
        "scope": {"type": "str", "choices": ["play", "inventory"], "default": "play"}
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        gc.freeze()  # as in node_labels
        groups = (groups_to_probe if args["scope"] == "play" else groups_within_limit)(self.task_vars)
        return {"probes": probes(self, groups)}

    def describe_failure(self, error: Exception) -> str:
        return str(error)
