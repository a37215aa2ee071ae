from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._inventory.inventory import check_inventory, check_one_name_each, etcd_hosts, masters
from ..plugin_utils._task.action import ClusterAction

_ROLES = ("etcd_tuning", "master_tuning", "worker_labels", "volcano_sizing", "mindcluster_sizing")


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {"role": {"type": "str", "choices": _ROLES, "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        role, groups = args["role"], self.task_vars["groups"]
        # A revert needs no workers, so a mistake in their groups must not hold it up.
        if "revert" not in (self.kept("playbooks") or ()):
            check_inventory(groups)
        self.settings(role)
        needs_hosts = {"master_tuning": masters(groups), "etcd_tuning": etcd_hosts(groups)}
        if not needs_hosts.get(role, True):
            raise NpuopsError(
                f"{role} changes the masters, and the inventory has no host in the group `master`",
                "List them, or set npuops_kubeconfig and select --tags worker_labels,volcano_sizing.",
            )
        if role in needs_hosts:
            check_one_name_each(groups, self.variables_of)
        return {}
