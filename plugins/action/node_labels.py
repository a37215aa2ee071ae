"""Label every Node in one task."""

from __future__ import annotations

import gc
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._ansible.internals import is_conditional, play_id, within_limit
from ..plugin_utils._inventory.other_groups import check_worker_groups
from ..plugin_utils._inventory.targets import has_cluster_hosts, play_scope
from ..plugin_utils._labels import summary
from ..plugin_utils._labels.apply import label_nodes
from ..plugin_utils._labels.assess import Planner
from ..plugin_utils._labels.change_list import change_list
from ..plugin_utils._labels.cluster import Cluster
from ..plugin_utils._labels.hosts import read_hosts
from ..plugin_utils._task.action import KEPT, ClusterAction


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "scope": {"type": "str", "choices": ["play", "inventory"], "default": "play"},
        "preview": {"type": "bool", "default": False},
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
        check_worker_groups(self.task_vars["groups"])
        preview, plans = args["preview"], []
        if any(host.name in scope for host in hosts):
            cluster = Cluster(self.api, (lambda text: None) if preview else self.say)
            plans = label_nodes(cluster, Planner(cluster, hosts), scope, self.check_mode or preview)
        elif args["scope"] == "play" and not has_cluster_hosts(self.task_vars):
            raise NpuopsError("--limit leaves out every master and worker", "Add those that are to be labelled.")

        for finding in summary.findings(plans):
            if finding.kind == "other_cluster":
                # At once, as the roles that follow would use the same API.
                raise NpuopsError(f"The Nodes were {finding.message}", "Nothing was changed.")

        changes, problems = summary.changes(plans), summary.problems(plans)
        pending = any(plan.needs_patch for plan in plans)
        self.keep("label_changes", change_list(plans))
        if preview:
            self.keep("label_problems", problems)
            if not pending:
                # No second pass follows. Its task may be in check mode in a run that is not.
                lines = summary.report(plans, self.task_vars["ansible_check_mode"])
                self.keep_outcome("worker_labels", False, lines, problems)
            return {"pending": pending}

        lines = summary.report(plans, self.check_mode)
        result: dict[str, Any] = {
            "changed": pending,
            "pending": pending,
            "changes": changes,
            "findings": [{**finding._asdict(), "hosts": names} for finding, names in summary.findings(plans).items()],
            "plugins_to_restart": [name for plan in plans for name in plan.plugins_to_restart],
            "problems": self._problems_due(problems) if args["scope"] == "play" else problems,
        }
        self.keep_outcome("worker_labels", pending, lines, problems)
        if self.diff_mode:
            result["diff"] = summary.diff(changes)
        if not self.kept("summary_follows"):
            self.say("\n".join(lines))
        return result

    def _problems_due(self, problems: list[str]) -> list[str]:
        """Return the problems to fail on now. A failure ends a `serial` play, so they wait for its last batch."""
        batch = set(self.task_vars["ansible_play_batch"])
        others = [host for host in self.task_vars["ansible_play_hosts"] if host not in batch]
        # Under a condition, no later batch may come to report them.
        if not others or is_conditional(self):
            return problems
        name = f"label_batch_{play_id(self).replace('-', '')}"
        self.keep(name, {"hosts": sorted(batch), "problems": problems})
        earlier = [self.kept(name, host) for host in others if KEPT + name in self.variables_of(host)]
        if {host for one in earlier for host in one["hosts"]}.issuperset(others):
            return list(dict.fromkeys([*(line for one in earlier for line in one["problems"]), *problems]))
        if problems:
            self.say("Needs attention, and fails the play after its last batch:\n" + "\n".join(problems))
        return []
