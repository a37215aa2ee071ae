from __future__ import annotations

from typing import Any

from ..plugin_utils.action import ClusterAction
from ..plugin_utils.inventory import members
from ..plugin_utils.summary import REPORTING_GROUPS, summarise


class ActionModule(ClusterAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        hosts = [self.task_vars["inventory_hostname"], *members(self.task_vars["groups"], *REPORTING_GROUPS)]
        text, problems = summarise(self.task_vars["hostvars"][host]["ansible_facts"] for host in dict.fromkeys(hosts))
        self.say(("Summary of a dry run: nothing was changed\n" if self.check_mode else "Summary\n") + text)
        return {"failed": True, "msg": "Needs attention:\n" + "\n".join(problems)} if problems else {}
