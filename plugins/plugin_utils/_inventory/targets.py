"""Which hosts each play runs on."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...module_utils._host.errors import NpuopsError
from .._ansible.internals import within_limit
from . import inventory
from .pool import POOL_ROLES, is_pending, pool_result
from .selection import leaves_out_deployments, started_playbooks

# An empty list is an error in `hosts`, and an absent group draws a warning.
NOBODY = ["!all"]
# Where detect.yml registers probe_plan's result.
_PLAN = "__worker_labels_plan"
# Where preview.yml registers node_labels' result.
_LABELS = "__npuops_labels"


def patterns(terms: list[str], variables: Mapping[str, Any]) -> list[str]:
    """Return the hosts that the terms of the `targets` lookup stand for."""
    groups = variables["groups"]
    # While `hosts` is still a template, the play's hosts are all those within --limit.
    limit = set(variables["ansible_play_hosts_all"])

    def allowed(hosts: Iterable[str]) -> list[str]:
        return [host for host in hosts if host in limit]

    def coordinator() -> list[str]:
        cluster = inventory.masters(groups) + inventory.workers(groups) + inventory.etcd_hosts(groups)
        if cluster:
            return allowed(cluster)[:1] or allowed(["localhost"])
        pool = inventory.members(groups, *inventory.HTCONDOR_GROUPS)
        return [] if pool and not _has_kubeconfig(variables) else ["localhost"]

    def anyone() -> list[str]:
        is_for_a_pool = "htcondor" in variables.get("__npuops_playbook", "")
        if is_for_a_pool and not any("condor" in name.lower() for name in groups) and started_playbooks() is None:
            return []  # a user's playbook may serve sites with and without a pool
        if not groups["all"] and variables.get("ansible_limit", "localhost") != "localhost":
            # Ansible does not check --limit against an empty inventory, and no play could run to say so.
            raise NpuopsError("The inventory is empty, so --limit matches no host", "Check the file given with -i.")
        cluster = inventory.masters(groups) + inventory.workers(groups) + inventory.etcd_hosts(groups)
        pool = inventory.members(groups, *inventory.HTCONDOR_GROUPS)
        narrowed = allowed(groups["all"]) if variables.get("ansible_limit") else []
        return (allowed(cluster + pool) or narrowed or ["localhost"])[:1]

    def detection() -> list[str]:
        if "hostvars" not in variables:  # --list-hosts and --syntax-check, which run no play
            return allowed(inventory.masters(groups) + inventory.workers(groups))
        plans = [variables["hostvars"][host].get(_PLAN, {}) for host in coordinator()]
        return [probe["host"] for plan in plans for probe in plan.get("probes", ())]

    def volcano() -> list[str]:
        if leaves_out_deployments(variables.get("ansible_run_tags", ["all"]), variables.get("ansible_skip_tags", [])):
            return []
        masters = inventory.masters(groups)
        return coordinator() if allowed(masters) or not masters else []

    def pending_labels() -> list[str]:
        if "hostvars" not in variables:
            return coordinator()
        return [host for host in coordinator() if variables["hostvars"][host].get(_LABELS, {}).get("pending")]

    def pending(role: str) -> list[str]:
        hosts = allowed(inventory.members(groups, *POOL_ROLES[role]))
        if "hostvars" not in variables:
            return hosts
        return [host for host in hosts if is_pending(pool_result(variables["hostvars"][host], role))]

    special: dict[str, Callable[[], list[str]]] = {
        "anyone": anyone,
        "coordinator": coordinator,
        "control_plane": lambda: allowed(inventory.masters(groups) + inventory.etcd_hosts(groups)),
        "volcano": volcano,
        "reporter": lambda: (coordinator() + allowed(inventory.members(groups, *inventory.HTCONDOR_GROUPS)))[:1],
        "pending_labels": pending_labels,
        "pending_negotiator": lambda: pending("htcondor_negotiator"),
        "pending_slots": lambda: pending("htcondor_slots"),
        "etcd": lambda: allowed(inventory.etcd_hosts(groups)),
        "workers": lambda: allowed(inventory.workers(groups)),
        "detection": detection,
        "survey": lambda: allowed(inventory.workers(inventory.surveyed_groups(groups))),
    }
    hosts = [host for term in terms for host in (special[term]() if term in special else groups.get(term, ()))]
    return list(dict.fromkeys(hosts)) or NOBODY


def play_scope(variables: Mapping[str, Any]) -> set[str]:
    """Return the hosts to label when the role runs in a user's playbook: the play's, or all if it has no Node."""
    if not has_cluster_hosts(variables):
        return within_limit(variables)
    # Hosts that dropped out count, since a Node is labelled without its host. Other batches have their own turn.
    other_batches = set(variables["ansible_play_hosts"]) - set(variables["ansible_play_batch"])
    return set(variables["ansible_play_hosts_all"]) - other_batches


def has_cluster_hosts(variables: Mapping[str, Any]) -> bool:
    groups = variables["groups"]
    return not {*inventory.masters(groups), *inventory.workers(groups)}.isdisjoint(variables["ansible_play_hosts_all"])


def _has_kubeconfig(variables: Mapping[str, Any]) -> bool:
    # Ansible offers hostvars from the second play on; until then only extra variables can be seen.
    if "npuops_kubeconfig" in variables or "hostvars" not in variables:
        return "npuops_kubeconfig" in variables
    return "npuops_kubeconfig" in variables["hostvars"]["localhost"]
