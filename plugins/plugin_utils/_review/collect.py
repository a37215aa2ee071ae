"""Put together the run's plan from what each role's preview has kept."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, cast

from .._ansible.masking import masked
from .._ansible.settings import plain
from .._inventory.inventory import etcd_hosts, masters, members, some
from .._inventory.pool import POOL_ROLES, failure_of, pool_result
from .._labels.cluster import Cluster
from .._labels.model import Node
from .._task.action import KEPT, HostAction
from .model import Change, Restart, RunPlan, shown

# Ansible compiles a collection's files at each start. A run with no saved plan need not pay for these.
lazy from .._components.table import COMPONENTS, STATIC_PODS
lazy from .._planning.declared import present
lazy from .._planning.load import load_plan
lazy from .._planning.plan import Plan, Target, component_at
lazy from .._planning.speaker import cluster_settings
lazy from .._planning.value import EXPLICIT, RELEASED

# These bring something in line with the rest of the plan. One that is no longer due has been done.
UPKEEP = ("process", "kubeadm-config", "kubeadm patch", "free space")
LABELS = "Node"
# Estimates. A real program's start comes on top of the lab's few seconds.
_PAUSE_SECONDS, _POOL_RESTART_SECONDS = 15, 60


def cluster_uid(action: HostAction) -> str:
    return str(action.api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"])


class Collector:
    def __init__(self, action: HostAction) -> None:
        self._action = action
        self._groups, self._hostvars = action.task_vars["groups"], action.task_vars["hostvars"]
        self._masters = list(dict.fromkeys(masters(self._groups) + etcd_hosts(self._groups)))
        self._may_restart = cluster_settings(action, "master_tuning")["npuops_allow_restart"]
        self._read: dict[tuple[str, str], Target] = {}
        self._files: dict[tuple[str, str], str] = {}
        self.plan = RunPlan(created=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))

    def everything(self) -> RunPlan:
        self._control_plane()
        self.labels()
        self._deployments()
        for role in POOL_ROLES:
            self._pool(role)
        self.plan.options["npuops_allow_restart"] = self._may_restart
        return cast("RunPlan", masked(self.plan))

    def present(self, change: Change) -> str | None:
        """Return what a setting is now. Raise LookupError if this run has not read it."""
        if change.component == LABELS:
            kind, key = change.setting.split(" ", 1)
            node = self._nodes[change.node]
            return (node.labels if kind == "label" else node.taint_values).get(key)
        if change.component in POOL_ROLES:
            return self._files[change.component, change.host]
        if change.setting in UPKEEP:
            return change.planned
        component = component_at(self._sizing.cluster, self._read[change.component, change.host])
        section, name = ("flags", change.setting[2:]) if change.setting[0] == "-" else change.setting.split(".", 1)
        return shown(present(component, (section, name)), self._uid)

    @cached_property
    def _sizing(self) -> Plan:
        plan = load_plan(self._action)
        self.plan.size = f"{plan.cluster.cards:,} cards ({plan.tier})"
        return plan

    @cached_property
    def _uid(self) -> str:
        self.plan.cluster, self.plan.server = cluster_uid(self._action), self._action.api.server
        return self.plan.cluster

    @cached_property
    def _nodes(self) -> Mapping[str, Node]:
        return Cluster(self._action.api, lambda _text: None).nodes(whole=True)

    def _first_kept(self, name: str) -> Any:
        return next(
            (self._action.kept(name, host) for host in self._masters if KEPT + name in self._hostvars[host]), None
        )

    def _control_plane(self) -> None:
        preview = self._first_kept("control_plane_preview")
        if not preview:
            return
        settings = cluster_settings(self._action, "master_tuning")
        for target in self._sizing.targets:
            if target.host in preview["hosts"] and target.component in preview["components"]:
                self._values(target, f"restarts {target.component}")
        self.plan.changes += [Change(**change) for change in preview["upkeep"]]
        self.plan.restarts += [Restart(**restart) for restart in preview["restarts"]]
        self.plan.notes += [note for name, note in self._sizing.notes if name in preview["components"]]
        self.plan.notes += preview["notes"]
        self.plan.options["npuops_settle_seconds"] = settings["npuops_settle_seconds"]
        for host in preview["hosts"]:
            checks = plain(self._hostvars[host].get("__control_plane_checked", {})).get("results", ())
            self.plan.refusals += [check["msg"] for check in checks if check.get("failed")]
        etcd = plain(self._hostvars[preview["hosts"][0]].get("__etcd_tuning_preview", {}))
        if "etcd" in preview["components"] and (etcd.get("freed") or etcd.get("alarms")):
            reason = "It is full." if etcd["alarms"] else "Its file has free pages, and etcd_tuning_defrag asks for it."
            self.plan.changes.append(Change("etcd", "", "free space", "to reclaim", "reclaimed", reason, "tier"))
            self.plan.notes.append("Each etcd member pauses while it is defragmented, one at a time.")

    def _deployments(self) -> None:
        preview = self._action.kept("deployment_preview")
        if not preview:
            return
        steps = {step["component"]: step for step in preview["changes"]}
        for target in self._sizing.targets:
            if target.component not in STATIC_PODS and COMPONENTS[target.component].role in preview["roles"]:
                pause = steps.get(target.component, {}).get("pause")
                self._values(target, f"replaces its pod, and {pause}" if pause else "replaces its pod")
        for position, step in enumerate(steps.values() if self._may_restart else ()):
            effect = (
                f"The old pod of {step['name']} stops first, so {step['pause']} for about {_PAUSE_SECONDS} s."
                if step["pause"]
                else "The new pod starts before the old one stops."
            )
            self.plan.restarts.append(Restart(step["namespace"], [step["name"]], step["seconds"], effect, position > 0))
        self.plan.refusals += preview["refusals"]
        self.plan.notes += preview["notes"]
        for role in preview["roles"]:
            self.plan.options[f"{role}_wait"] = cluster_settings(self._action, role)[f"{role}_wait"]

    def _values(self, target: Target, disrupts: str) -> None:
        self._read[target.component, target.host or ""] = target
        salt = self._uid
        for value in target.changes:
            kind = "flags" if value.section == "flags" else "resources"
            reason, set_by = {
                EXPLICIT: (f"set in {COMPONENTS[target.component].prefix}_{kind}", "override"),
                RELEASED: (RELEASED, "original"),
            }.get(value.reason, (value.reason, "somebody else" if value.reason.endswith("is kept") else "tier"))
            before, after = shown(value.present, salt), shown(value.planned, salt)
            change = Change(target.component, target.host or "", value.label, before, after, reason, set_by, disrupts)
            self.plan.changes.append(replace(change, deferred=not self._may_restart))

    def labels(self) -> RunPlan:
        changes = self._action.kept("label_changes")
        if changes is not None:
            self.plan.cluster = self._uid
            self.plan.changes += [Change(LABELS, **one, set_by="inventory") for one in changes]
            self.plan.attention += self._action.kept("label_problems") or []
        return self.plan

    def _pool(self, role: str) -> None:
        restarted = []
        for host, result in self._pool_results(role):
            diff = result["diff"]
            before, after = (_fingerprint(diff[side]) for side in ("before", "after"))
            self._files[role, host] = before
            if not result["outcome"]["changed"]:
                continue
            restarts = role == "htcondor_slots"
            lines = [line for line in diff["after"].splitlines() if line.strip() and not line.startswith("#")]
            reason = "One slot for each NUMA node." if restarts else "Settings for a large pool."
            change = Change(role, host, diff["after_header"], before, after, reason, "inventory", lines=lines)
            if restarts:
                change = replace(change, disrupts="restarts the startd", deferred=not self._may_restart)
                restarted += [host] * self._may_restart
            self.plan.changes.append(change)
        if restarted:
            effect = "A host takes no new job until its running jobs have ended."
            self.plan.restarts.append(Restart(some(restarted), ["condor_startd"], _POOL_RESTART_SECONDS, effect))

    def _pool_results(self, role: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for host in members(self._groups, *POOL_ROLES[role]):
            result = pool_result(self._hostvars[host], role)
            if "outcome" in result:
                yield host, result
            self.plan.attention += failure_of(host, result)


def _fingerprint(text: str) -> str:
    return f"version {hashlib.sha256(text.encode()).hexdigest()[:10]}" if text else "no file"
