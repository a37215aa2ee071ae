from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils._inventory.inventory import HTCONDOR_GROUPS, masters, members
from ..plugin_utils._inventory.pool import POOL_ROLES, failure_of, pool_result
from ..plugin_utils._report.summary import next_command, summarise
from ..plugin_utils._task.action import KEPT, SHARED_PLAN, ClusterAction

_PREFIX = f"{KEPT}outcome_"


class ActionModule(ClusterAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        groups = self.task_vars["groups"]
        hosts = [self.task_vars["inventory_hostname"], *masters(groups), *members(groups, "etcd", *HTCONDOR_GROUPS)]
        outcomes = {host: self._outcomes(host) for host in dict.fromkeys(hosts)}
        text, problems = summarise(outcomes.values())
        lines = ["Summary of a dry run: nothing was changed" if self.check_mode else "Summary", text]
        outages = {host: self.kept("outage_seconds", host) for host in outcomes if "control_plane" in outcomes[host]}
        if any(outages.values()):
            lines.append("Out of service: " + ", ".join(f"{host} {took:g} s" for host, took in outages.items() if took))
        if not problems:
            lines += self._next_step(outcomes)
        self.say("\n".join(lines))
        self.keep(SHARED_PLAN, None)  # a user's playbook may import ours again
        return {"failed": True, "msg": "Needs attention:\n" + "\n".join(problems)} if problems else {}

    def _next_step(self, outcomes: Mapping[str, Mapping[str, Any]]) -> list[str]:
        if "site" not in (self.kept("playbooks") or ()):
            return []
        if self.check_mode:
            changes = any(outcome["changed"] for by_part in outcomes.values() for outcome in by_part.values())
            return [f"Next: {next_command(self.task_vars, 'plan')}"] * changes
        parts = {part for by_part in outcomes.values() for part in by_part}
        return [f"Next: {next_command(self.task_vars, 'verify')}"] * bool(parts - POOL_ROLES.keys())

    def _outcomes(self, host: str) -> dict[str, Any]:
        """Return one host's outcomes by part."""
        variables = self.task_vars["hostvars"][host]
        parts = [name.removeprefix(_PREFIX) for name in variables if name.startswith(_PREFIX)]
        found = {part: outcome for part in parts if (outcome := self.kept(f"outcome_{part}", host))}
        for role in POOL_ROLES:
            result = pool_result(variables, role)
            if problems := failure_of(host, result):
                found[role] = {"changed": False, "lines": [], "problems": problems}
            elif result.get("outcome", {}).get("changed") and not result["changed"]:
                found[role] = {"changed": False, "lines": [f"Left for a run that may restart: {host}"], "problems": []}
            elif "outcome" in result:
                found[role] = result["outcome"]
        return found
