from __future__ import annotations

import posixpath
import uuid
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, ClassVar

from ..module_utils.errors import NpuopsError
from ..module_utils.static_pod.edit import API_SERVER, ETCD
from ..module_utils.static_pod.guards import QUOTA
from ..plugin_utils.action import ClusterAction
from ..plugin_utils.control_plane import kubeadm, roll
from ..plugin_utils.control_plane.kubeadm import Upkeep
from ..plugin_utils.inventory import etcd_hosts, masters
from ..plugin_utils.sizing.load import load_plan
from ..plugin_utils.sizing.plan import Plan
from ..plugin_utils.static_pod.patcher import STABLE_SECONDS
from ..plugin_utils.static_pod.request import Request, parse_request

Wanted = dict[str, dict[str, Request]]  # by host, then component


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "components": {"type": "list", "elements": "str", "choices": list(roll.ROLES), "required": True},
        "revert": {"type": "bool", "default": False},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        groups = self.task_vars["groups"]
        members = {API_SERVER: masters(groups), ETCD: etcd_hosts(groups)}
        self._members = {name: members[name] for name in roll.ROLES if name in args["components"]}
        self._settings = {**self.settings("master_tuning"), **self.settings("etcd_tuning")}
        if not any(self._members.values()):
            raise NpuopsError("The inventory has no host in the group `master`", "List the masters there.")
        hosts = [self._host(name) for name in self.task_vars["ansible_play_batch"]]
        wanted, upkeep, lines = self._revert(hosts) if args["revert"] else self._tune(hosts)
        first, second = roll.rounds(hosts, wanted)
        order = roll.describe(first + second, len(members[API_SERVER]))
        self.say(order)
        if self.check_mode or not first + second:
            lines.insert(0, order)
        run_id = uuid.uuid4().hex
        turns = [
            self._turns(turns, run_id, args["revert"], pause) for turns, pause in self._paced(hosts, first, second)
        ]
        self.keep_outcome("control_plane_plan", bool(first + second), lines)
        return {
            "turns": turns[0],
            "late_turns": turns[1],
            "kubeadm": asdict(upkeep),
        }

    def _host(self, name: str) -> roll.Host:
        about = self.kept("static_pod_host", name)
        if about["unsettled"]:
            raise NpuopsError(f"{name}: another run is changing its static pods", "Let it finish, then run again.")
        return roll.Host(name, self.kept("static_pods", name), about["etcd"] or {}, about["originals"])

    def _components(self, host: roll.Host) -> list[str]:
        return [name for name, hosts in self._members.items() if host.name in hosts]

    def _tune(self, hosts: list[roll.Host]) -> tuple[Wanted, Upkeep, list[str]]:
        plan = load_plan(self)
        self.say(plan.table())
        targets = {
            host.name: [*filter(None, (plan.target(c, host.name) for c in self._components(host)))] for host in hosts
        }
        wanted = {
            name: {target.component: parse_request(target.flags, target.resources) for target in own}
            for name, own in targets.items()
        }
        config_map = self.api.find(kubeadm.CONFIG_MAP)
        if config_map is None:
            return wanted, Upkeep(), ["kubeadm does not manage this cluster: nothing is kept for it."]
        extra_args, lines = self._common_flags(plan)
        kubeadm.with_extra_args(config_map, extra_args)  # a damaged ConfigMap is refused before anything changes
        patches = {
            host.name: {
                self._patch_path(name): kubeadm.resources_patch(host.manifest(name), request.resources)
                for name, request in wanted[host.name].items()
                if request.resources
            }
            for host in hosts
        }
        if any(patches.values()):
            option = f"{kubeadm.upgrade_option(plan.cluster.version)} {self._settings['npuops_kubeadm_patches_dir']}"
            lines.append(f"Give `{option}` to every `kubeadm upgrade`, or it resets the requests.")
        return wanted, Upkeep(write=patches, extra_args=extra_args), lines

    def _common_flags(self, plan: Plan) -> tuple[kubeadm.ExtraArgs, list[str]]:
        """kubeadm's configuration is one for all masters."""
        common, lines = {}, []
        for component in self._members:
            each = [parse_request(target.flags, {}).flags for target in plan.targets if target.component == component]
            names = dict.fromkeys(name for flags in each for name in flags)
            same = [name for name in names if all(flags.get(name) == each[0].get(name) for flags in each)]
            common[component] = {name: list(each[0][name]) for name in same}
            lines += [
                f"--{name} differs between hosts, so kubeadm upgrade will not keep it."
                for name in names
                if name not in same
            ]
        return common, lines

    def _revert(self, hosts: list[roll.Host]) -> tuple[Wanted, Upkeep, list[str]]:
        reverts = {host.name: roll.reverting(host, self._components(host)) for host in hosts}
        reasons = [kept for requests, kept in reverts.values() if kept]
        lines = [
            f"etcd keeps its --{QUOTA}: {reason}. Shrink it with maintain_etcd.yml, and revert again."
            for reason in reasons[:1]
        ]
        for line in lines:
            self.say(line)
        in_play = set(self.task_vars["ansible_play_hosts"])
        upkeep = Upkeep(
            remove={host.name: [*map(self._patch_path, self._components(host))] for host in hosts},
            # kubeadm's configuration still describes the masters that --limit leaves tuned.
            restore=[name for name, members in self._members.items() if in_play.issuperset(members)],
            keep=[QUOTA] if reasons else [],
        )
        return {name: requests for name, (requests, kept) in reverts.items()}, upkeep, lines

    def _patch_path(self, component: str) -> str:
        return posixpath.join(self._settings["npuops_kubeadm_patches_dir"], kubeadm.patch_name(component))

    def _paced(
        self, hosts: list[roll.Host], first: list[roll.Turn], second: list[roll.Turn]
    ) -> Iterable[tuple[list[roll.Turn], int]]:
        """While no write gets through, and old kubelets keep killing the members, haste is the safer course."""
        settle = self._settings["npuops_settle_seconds"]
        return (first, 0 if roll.under_alarm(hosts) else settle), (second, settle)

    def _turns(self, turns: list[roll.Turn], run_id: str, trusted: bool, pause: int) -> list[dict[str, Any]]:
        more_batches = self.task_vars["ansible_play_hosts"][-1] not in self.task_vars["ansible_play_batch"]
        first_etcd = next((turn for turn in turns if ETCD in turn.requests), None)
        return [
            {
                "host": turn.host.name,
                "requests": {turn.host.pods[name]["path"]: asdict(request) for name, request in turn.requests.items()},
                "trusted": trusted,
                "options": {
                    "run_id": run_id,
                    "queue": False,
                    "keep_lock": turn is not turns[-1],
                    "hold_seconds": max(STABLE_SECONDS, pause if more_batches or turn is not turns[-1] else 0),
                    "snapshot_dir": self._settings["etcd_tuning_snapshot_dir"] if turn is first_etcd else None,
                },
            }
            for turn in turns
        ]
