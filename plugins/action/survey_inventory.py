"""Write the inventory that the probes of this run suggest."""

from __future__ import annotations

import time
from collections import Counter
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..module_utils._host.text import table
from ..plugin_utils._inventory import inventory
from ..plugin_utils._labels import survey
from ..plugin_utils._labels.hosts import read_hosts
from ..plugin_utils._task.action import ClusterAction


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {"dest": {"type": "path", "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        groups = inventory.surveyed_groups(self.task_vars["groups"])
        placed = {host.name: survey.place(host) for host in read_hosts(self, groups) if host.worker}
        roles = {"master": inventory.masters(groups), "etcd": inventory.members(groups, "etcd")}
        variables = {host: self._copied_variables(host) for host in (*inventory.members(roles, *roles), *placed)}
        dest, text = Path(args["dest"]).absolute(), survey.render(variables, roles, placed)
        try:
            result = self._write(dest, text)
        except OSError as error:
            raise NpuopsError(f"{dest} cannot be written: {error.strerror}", "Set npuops_survey_file.") from error
        counts = Counter(placement.group for placement in placed.values())
        self.say(table(("Group", "Hosts"), sorted(counts.items())))
        self.say(f"The inventory {'would be' if self.check_mode else 'is'} in {dest}")
        return {**result, "dest": str(dest), "counts": dict(counts)}

    def _copied_variables(self, host: str) -> dict[str, Any]:
        variables = self.task_vars["hostvars"][host]
        values = {name: inventory.host_variable(variables, host, name) for name in survey.COPIED_VARIABLES}
        return {name: value for name, value in values.items() if value is not None}

    def _write(self, dest: Path, text: str) -> dict[str, Any]:
        before = dest.read_text(encoding="utf-8", errors="replace") if dest.exists() else ""
        if before == text:
            return {}
        if before and not before.startswith(survey.HEADING):
            raise NpuopsError(f"{dest} exists and is not a survey's", "Move it, or set npuops_survey_file.")
        result: dict[str, Any] = {"changed": True}
        if self.diff_mode:
            result["diff"] = {"before": before, "after": text, "after_header": str(dest)}
        if not self.check_mode:
            if before:
                # It may hold the user's decisions. Ansible reads no inventory file whose name ends in a tilde.
                result["backup"] = str(dest.rename(f"{dest}.{time.strftime('%Y%m%dT%H%M%S')}~"))
                self.say(f"The previous survey is in {result['backup']}")
            dest.write_text(text, encoding="utf-8")
        return result
