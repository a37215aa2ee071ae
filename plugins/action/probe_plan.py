"""Choose the hosts whose hardware must be read."""

from __future__ import annotations

import gc
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._ansible.internals import within_limit
from ..plugin_utils._inventory.targets import has_cluster_hosts, play_scope
from ..plugin_utils._labels.assess import Planner
from ..plugin_utils._labels.cluster import Cluster
from ..plugin_utils._labels.hosts import read_hosts
from ..plugin_utils._labels.model import Host
from ..plugin_utils._labels.probing import spared
from ..plugin_utils._task.action import ClusterAction


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "scope": {"type": "str", "choices": ["play", "inventory"], "default": "play"},
        "health": {"type": "bool", "default": False},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        gc.freeze()  # as in node_labels
        scope = (play_scope if args["scope"] == "play" else within_limit)(self.task_vars)
        hosts = read_hosts(self, with_probes=False)
        known = self._known(hosts, scope, args["health"])
        probes = [
            {"host": host.name, **host.probe_options}
            for host in hosts
            if host.probe_options and host.name in scope and host.name not in known
        ]
        if args["scope"] == "inventory":
            return {"probes": probes}
        if has_cluster_hosts(self.task_vars):
            return {"readers": {probe["host"]: [probe] for probe in probes}}
        return {"readers": {self.task_vars["inventory_hostname"]: probes}}

    def _known(self, hosts: list[Host], scope: set[str], needs_health: bool) -> set[str]:
        if not any(host.route and not host.force_probe for host in hosts if host.name in scope):
            return set()
        try:
            self.api.connect()
            return spared(Planner(Cluster(self.api, self.say), hosts).from_records(scope), needs_health)
        except NpuopsError as error:
            # The run may be here to repair the API, or to report on it.
            self.say(f"Every worker is probed, because the Nodes' records cannot be read. {error.cause}")
            return set()
