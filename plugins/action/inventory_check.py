"""Refuse a run whose inventory is ambiguous, or that selects no work, before anything changes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._ansible.internals import within_limit
from ..plugin_utils._inventory import inventory, other_groups
from ..plugin_utils._inventory.selection import PLAYBOOKS, Part, Selection, started_playbooks
from ..plugin_utils._task.action import ClusterAction
from ..plugin_utils._task.spelling import check_spelling


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {"playbook": {"type": "str", "choices": list(PLAYBOOKS)}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        groups = self.task_vars["groups"]
        if not args["playbook"]:
            inventory.check_inventory(groups)
            return {}
        # Our playbooks import each other, and the outermost one speaks for the run.
        checked = self.kept("playbooks") or []
        if any(set(PLAYBOOKS[args["playbook"]]) <= set(PLAYBOOKS[name]) for name in checked):
            return {}
        started = started_playbooks()
        is_imported = started is None
        playbooks = started or [args["playbook"]]
        self.keep("playbooks", [*checked, *playbooks, args["playbook"]])

        limit = within_limit(self.task_vars)
        is_limited = bool(self.task_vars.get("ansible_limit"))
        selection = Selection(
            groups,
            limit if is_limited else {*limit, "localhost"},
            self.task_vars["ansible_run_tags"],
            self.task_vars["ansible_skip_tags"],
            self._has_kubeconfig(),
        )
        check_spelling(self, dict.fromkeys([self.task_vars["inventory_hostname"], *sorted(limit)]))
        if not is_imported:
            selection.check_tags(playbooks)
        elif is_limited or set(selection.tags) != {"all"} or selection.skipped_tags:
            return {}  # the selection may be meant for the user's other plays
        for playbook in playbooks:
            self._check_groups(playbook, selection.work(playbook))
        return {}

    def _has_kubeconfig(self) -> bool:
        """Return whether a cluster host has npuops_kubeconfig. This task may run on a host outside the cluster."""
        groups = self.task_vars["groups"]
        cluster = inventory.masters(groups) + inventory.workers(groups) + inventory.etcd_hosts(groups)
        here = self.task_vars["inventory_hostname"]
        return "npuops_kubeconfig" in self.variables_of(here if here in cluster else (cluster or ["localhost"])[0])

    def _check_groups(self, playbook: str, work: list[Part]) -> None:
        groups, needs = self.task_vars["groups"], {part.needs for part in work}
        if inventory.members(groups, *inventory.HTCONDOR_GROUPS) and any("HTCondor" in kind for kind in needs):
            other_groups.check_pool_groups(groups)
        if needs & {"etcd", "master", "cluster"}:
            inventory.check_one_name_each(groups, self.variables_of)
        # A revert and a repair of etcd need no workers, so a mistake in their groups must not hold them up.
        if playbook in ("site", "plan", "worker_labels", "verify", "survey"):
            inventory.check_inventory(groups)
        if playbook in ("site", "plan", "worker_labels", "verify") and not all("HTCondor" in kind for kind in needs):
            other_groups.check_master_groups(groups)
            if needs & {"master or worker", "cluster"} or not self.variable("npuops_cards"):
                other_groups.check_worker_groups(groups)
                self._look_for_workers()

    def _look_for_workers(self) -> None:
        """Fail if the inventory lists no workers, but some of its other hosts are Nodes of the cluster."""
        groups = self.task_vars["groups"]
        if inventory.workers(groups) or not (hosts := other_groups.strangers(groups)):
            return
        nodes: dict[str, list[str]] = {}
        # The steps that need the API report it if it is away.
        with suppress(NpuopsError):
            nodes = {node["metadata"]["name"]: inventory.node_aliases(node) for node in self.api.items("/api/v1/nodes")}
        identities = []
        for host in dict.fromkeys(inventory.masters(groups) + hosts):
            with suppress(NpuopsError):  # an unrelated host's variables may make sense only in its own playbook
                identities.append(inventory.identify(host, self.variables_of(host)))
        matched = inventory.match_nodes(identities, nodes).nodes
        if found := [host for host in hosts if host in matched]:
            raise other_groups.unread_workers(groups, found, "are Nodes of this cluster")
