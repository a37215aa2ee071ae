"""Label every Node in one task."""

from __future__ import annotations

import gc
from typing import Any, ClassVar

from ..module_utils.errors import NpuopsError
from ..plugin_utils.action import ClusterAction
from ..plugin_utils.labels import summary
from ..plugin_utils.labels.apply import label_nodes
from ..plugin_utils.labels.assess import Planner
from ..plugin_utils.labels.cluster import Cluster
from ..plugin_utils.labels.hosts import read_hosts
from ..plugin_utils.targets import play_scope, within_limit


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "scope": {"type": "str", "choices": ["play", "inventory"], "default": "play"}
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        # This is a fork of Ansible, whose heap the collector would otherwise walk, and so copy, again and again.
        gc.freeze()
        hosts = read_hosts(self)
        if not hosts:
            raise NpuopsError(
                "The inventory has no host in `master`, `worker` or a product group",
                "Check the file given with -i, and any warning above that it could not be parsed.",
            )
        scope = (play_scope if args["scope"] == "play" else within_limit)(self.task_vars)
        plans = []
        if any(host.name in scope for host in hosts):
            cluster = Cluster(self.api, self.say)
            plans = label_nodes(cluster, Planner(cluster, hosts), scope, self.check_mode)

        changes, problems = summary.changes(plans), summary.problems(plans)
        lines = summary.report(plans, self.check_mode)
        result: dict[str, Any] = {
            "changed": bool(changes),
            "changes": changes,
            "findings": [{**finding._asdict(), "hosts": names} for finding, names in summary.findings(plans).items()],
            "plugins_to_restart": [name for plan in plans for name in plan.plugins_to_restart],
            "problems": problems,
        }
        self.keep_outcome("worker_labels", bool(changes), lines, problems)
        if self._task.diff:
            result["diff"] = summary.diff(changes)
        if not self.kept("summary_follows"):
            self.say("\n".join(lines))
        return result
