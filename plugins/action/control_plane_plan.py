from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Any, ClassVar

from ..module_utils._change.edit import API_SERVER, ETCD
from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._components.table import STATIC_PODS
from ..plugin_utils._control_plane import preview, roll, tuning
from ..plugin_utils._control_plane.installers import Tuned, upgrade_advice
from ..plugin_utils._control_plane.revert import plan_revert
from ..plugin_utils._control_plane.schedule import Schedule
from ..plugin_utils._definitions.request import Request
from ..plugin_utils._inventory.inventory import etcd_hosts, masters, some
from ..plugin_utils._kube.api import ApiError
from ..plugin_utils._planning import kubeadm, one_cluster
from ..plugin_utils._planning.hosts import Host, read_host
from ..plugin_utils._planning.kubeadm import Upkeep
from ..plugin_utils._planning.load import load_plan
from ..plugin_utils._task.action import ClusterAction

Wanted = dict[str, dict[str, Request]]  # by host, then component


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "components": {"type": "list", "elements": "str", "choices": list(STATIC_PODS), "required": True},
        "revert": {"type": "bool", "default": False},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        groups = self.task_vars["groups"]
        members = {API_SERVER: masters(groups), ETCD: etcd_hosts(groups)}
        self._members = {
            name: members.get(name, members[API_SERVER]) for name in STATIC_PODS if name in args["components"]
        }
        self._lines: list[str] = []
        self._problems: list[str] = []
        hosts = self._hosts()
        schedule = self._schedule(hosts, args["revert"])
        wanted, upkeep = self._revert(hosts) if args["revert"] else self._tune(hosts)
        first, second = map(schedule.in_play_order, roll.rounds(hosts, wanted))
        may_restart = self.settings("master_tuning")["npuops_allow_restart"]
        if first + second and not may_restart:
            self._lines = roll.describe_deferred(first + second)
            first, second, upkeep = [], [], Upkeep()
            order = "npuops_allow_restart is false, so the control plane is left as it is."
        else:
            order = roll.describe(first + second, len(members[API_SERVER]))
        steps = schedule.steps(first, second)
        refusals = [] if args["revert"] or not may_restart else self._refusals(hosts, schedule)
        self.say(order)
        if ETCD in self._members:
            self.keep("snapshot_planned", any(step["rolling"]["snapshot_dir"] for step in steps["turns"]))
        shown = [order] if self.check_mode or not first + second else []
        self.keep_outcome("control_plane_plan", bool(first + second), shown + self._lines, self._problems)
        if not args["revert"]:
            pauses = [step["rolling"]["hold_seconds"] for step in steps["checks"]]
            restarts = preview.restarts(first + second, pauses, len(members[API_SERVER]))
            part = {
                "hosts": [host.name for host in hosts],
                "components": list(self._members),
                "restarts": list(map(asdict, restarts)),
                "upkeep": list(map(asdict, preview.upkeep_changes(self._plan, first + second, upkeep))),
                "notes": self._lines,
                "repairs": roll.under_alarm(hosts) or any(turn.repairs for turn in first + second),
            }
            self.keep("control_plane_preview", part)
        return {
            **steps,
            "checks": refusals + steps["checks"],
            "kubeadm": asdict(upkeep),
            "maintains_etcd": ETCD in self._members and not args["revert"],
            "is_last_batch": schedule.is_last,
            "problems": self._problems,
        }

    def _hosts(self) -> list[Host]:
        """Return the hosts of the whole play, and not only of this batch."""
        hosts = [read_host(self, name) for name in self.task_vars["ansible_play_hosts"]]
        if not any(map(self._components, hosts)):
            raise NpuopsError(
                f"No host of this play ({some([host.name for host in hosts])}) runs {' or '.join(self._members)}",
                "List the masters in the group `master`, and run the play on that group.",
            )
        one_cluster.check_distinct({host.name: host.machine for host in hosts})
        return hosts

    def _components(self, host: Host) -> list[str]:
        return [name for name, hosts in self._members.items() if host.name in hosts]

    def _schedule(self, hosts: list[Host], reverting: bool) -> Schedule:
        names, batch = [host.name for host in hosts], list(self.task_vars["ansible_play_batch"])
        taken = any(self.kept("snapshot_planned", name) for name in names[: names.index(batch[0])])
        folders = (
            {} if taken else {name: self.settings("etcd_tuning", name)["etcd_tuning_snapshot_dir"] for name in batch}
        )
        return Schedule(hosts, batch, reverting, self.settings("master_tuning")["npuops_settle_seconds"], folders)

    def _refusals(self, hosts: list[Host], schedule: Schedule) -> list[dict[str, Any]]:
        """Return a failing check for each missing manifest, so that it is reported beside the other hosts' refusals."""
        refusals = []
        for host in hosts:
            for component in self._components(host):
                names = [f"{STATIC_PODS[component].prefix}_{kind}" for kind in ("flags", "resources")]
                overrides = {name: self.variable(name, host.name) for name in names}
                if error := tuning.missing_manifest(host, component, hosts, overrides):
                    rolling = {"refusal": [error.cause, error.next_step]}
                    refusals.append({**schedule.addressed(host), "manifests": [], "rolling": rolling})
        return refusals

    def _tune(self, hosts: list[Host]) -> tuple[Wanted, Upkeep]:
        one_cluster.check_one_etcd((host.name, host.etcd.get("cluster_uid")) for host in hosts)
        self._check_api(hosts)
        names = [host.name for host in hosts]
        self.keep("tuned_masters", tuned := names if API_SERVER in self._members else [])
        self._plan = plan = load_plan(self, tuned, afresh=True)
        self.say(plan.table())
        wanted = {host.name: tuning.requests_of(plan, host, self._components(host)) for host in hosts}
        common, self._lines = tuning.common_flags(plan, self._members)
        pods = [name for name in self._members if not any(host.is_unit(name) for host in hosts)]
        if installer := next(filter(None, (host.installer for host in hosts)), None):
            flags = {name: {flag: given[-1] for flag, given in common[name].items() if given} for name in common}
            self._lines += upgrade_advice(installer, Tuned(flags, tuning.common_resources(plan, pods)))
        config_map = self.api.find(kubeadm.CONFIG_MAP)
        if config_map is None:
            self._lines += [] if installer else ["kubeadm does not manage this cluster: nothing is kept for it."]
            return wanted, Upkeep()
        extra_args = {name: tuning.released_flags(plan, name, config_map, names) | common[name] for name in pods}
        patches = {
            host: {
                one.patch_paths[name]: kubeadm.resources_patch(one.manifest(name), resources)
                for name in wanted[host]
                if name in pods
                and (target := plan.target(name, host))
                and (resources := tuning.lasting(target).resources)
            }
            for host, one in zip(names, hosts)
        }
        if any(patches.values()) and not installer:
            folder = self.settings("master_tuning")["npuops_kubeadm_patches_dir"]
            option = f"{kubeadm.upgrade_option(plan.cluster.version)} {folder}"
            self._lines.append(f"Give `{option}` to every `kubeadm upgrade`, or it resets the requests.")
        return wanted, Upkeep(
            write={
                host.name: patches[host.name]
                for host in hosts
                if not patches[host.name].items() <= host.records["patches"].items()
            },
            # A damaged ConfigMap is refused here, before anything changes.
            extra_args=extra_args if kubeadm.with_extra_args(config_map, extra_args) else {},
        )

    def _revert(self, hosts: list[Host]) -> tuple[Wanted, Upkeep]:
        """Plan from the hosts' own records, so that it works while the API is down."""
        kubeadm_flags = cache(self._kubeadm_flags)
        wanted: Wanted = {host.name: {} for host in hosts}
        remove: dict[str, list[str]] = {host.name: [] for host in hosts}
        staying, not_reverted = [], set()
        for host in hosts:
            for component in self._components(host):
                revert = plan_revert(host, component, kubeadm_flags)
                self._lines += revert.lines
                self._problems += revert.problems
                staying += revert.staying
                if revert.request:
                    wanted[host.name][component] = revert.request
                if revert.skipped:
                    not_reverted.add(component)
                else:
                    remove[host.name].append(host.patch_paths[component])
        for line in self._lines:
            self.say(line)
        if self.variable("npuops_kubeconfig"):
            with suppress(ApiError):
                self._check_api(hosts)
        restore = [name for name in self._members if name not in not_reverted]
        nodes = [host.node_name for host in hosts if host.node_name]
        return wanted, Upkeep(remove=remove, restore=restore, keep=staying, reverted_nodes=nodes)

    def _check_api(self, hosts: list[Host]) -> None:
        for host in filter(self._components, hosts):
            one_cluster.check_api(self.api, host.name, host.node_name, host.machine, host.etcd)

    def _kubeadm_flags(self) -> kubeadm.ExtraArgs:
        try:
            return kubeadm.read_our_flags(self.api)
        except NpuopsError:
            return {}
