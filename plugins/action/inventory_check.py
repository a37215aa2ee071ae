"""Refuse an ambiguous inventory before a fleet is probed."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import ClusterAction
from ..plugin_utils.inventory import check_inventory


class ActionModule(ClusterAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        check_inventory(self.task_vars["groups"])
        return {}
