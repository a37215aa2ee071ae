from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils.action import KEPT, ClusterAction
from ..plugin_utils.inventory import members
from ..plugin_utils.summary import REPORTING_GROUPS, summarise

_PREFIX = f"{KEPT}outcome_"


class ActionModule(ClusterAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        hosts = [self.task_vars["inventory_hostname"], *members(self.task_vars["groups"], *REPORTING_GROUPS)]
        text, problems = summarise(_outcomes(self.task_vars["hostvars"][host]) for host in dict.fromkeys(hosts))
        self.say(("Summary of a dry run: nothing was changed\n" if self.check_mode else "Summary\n") + text)
        return {"failed": True, "msg": "Needs attention:\n" + "\n".join(problems)} if problems else {}


def _outcomes(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return one host's outcomes by part. HTCondor's modules run on the host, so their roles register theirs."""
    kept = {name.removeprefix(_PREFIX): variables[name] for name in variables if name.startswith(_PREFIX)}
    results = {role: variables.get(f"__{role}_result", {}) for role in ("htcondor_slots", "htcondor_negotiator")}
    return {**kept, **{role: result["outcome"] for role, result in results.items() if "outcome" in result}}
