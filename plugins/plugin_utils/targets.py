"""Which hosts each play runs on."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from . import inventory

# An empty list is an error in `hosts`, and an absent group draws a warning.
NOBODY = ["!all"]
_DETECT = "worker_labels_detect"


def patterns(terms: list[str], variables: Mapping[str, Any], detect: bool) -> list[str]:
    """The hosts that the terms of the `targets` lookup stand for."""
    if terms == ["probes"]:
        return _probes(variables, detect)
    groups = variables["groups"]
    # While `hosts` is still a template, the play's hosts are all those within --limit.
    limit = set(variables["ansible_play_hosts_all"])

    def allowed(hosts: Iterable[str]) -> list[str]:
        return [host for host in hosts if host in limit]

    def coordinator() -> list[str]:
        cluster = inventory.masters(groups) + inventory.workers(groups) + inventory.etcd_hosts(groups)
        if cluster:
            return allowed(cluster)[:1] or allowed(["localhost"])
        pool = [name for name in groups if "condor" in name and groups[name]]
        return [] if pool and not _has_kubeconfig(variables) else ["localhost"]

    def volcano() -> list[str]:
        masters = inventory.masters(groups)
        return coordinator() if allowed(masters) or not masters else []

    special: dict[str, Callable[[], list[str]]] = {
        "coordinator": coordinator,
        "control_plane": lambda: allowed(inventory.masters(groups) + inventory.etcd_hosts(groups)),
        "volcano": volcano,
        "etcd": lambda: allowed(inventory.etcd_hosts(groups)),
        "workers": lambda: allowed(inventory.workers(groups)),
        "detection": lambda: _to_detect(limit, variables, detect),
        "survey": lambda: allowed(inventory.workers(surveyed_groups(groups))),
    }
    hosts = [host for term in terms for host in (special[term]() if term in special else groups.get(term, ()))]
    return list(dict.fromkeys(hosts)) or NOBODY


def surveyed_groups(groups: inventory.Groups) -> inventory.Groups:
    """In a plain list of servers, all but the control plane are workers."""
    if inventory.workers(groups):
        return groups
    control_plane = set(inventory.members(groups, "master", "etcd"))
    return {**groups, "worker": [host for host in groups["all"] if host not in control_plane]}


def within_limit(variables: Mapping[str, Any]) -> set[str]:
    """For a task. No variable lists the hosts within --limit once a play has begun."""
    return {host.name for host in variables["hostvars"]._inventory.get_hosts("all", ignore_restrictions=True)}


def play_scope(variables: Mapping[str, Any]) -> set[str]:
    """Whom a role labels in the user's own play: its hosts, or everyone if it has no master or worker."""
    if not _has_cluster_hosts(variables):
        return within_limit(variables)
    # Hosts that dropped out count, since a Node is labelled without its host. Other batches have their own turn.
    other_batches = set(variables["ansible_play_hosts"]) - set(variables["ansible_play_batch"])
    return set(variables["ansible_play_hosts_all"]) - other_batches


def _probes(variables: Mapping[str, Any], detect: bool) -> list[str]:
    """Whose hardware the current host reads in the user's own play: its own, or that of all in `play_scope`."""
    here = variables["inventory_hostname"]
    own_groups = {group: [here] for group in variables["group_names"]}
    if inventory.masters(own_groups) or inventory.workers(own_groups):
        return [here] if detect or _always_probed(own_groups, variables) else []
    if here != variables["ansible_play_batch"][0] or _has_cluster_hosts(variables):
        return []
    return _to_detect(within_limit(variables), variables, detect)


def _has_cluster_hosts(variables: Mapping[str, Any]) -> bool:
    groups = variables["groups"]
    return not {*inventory.masters(groups), *inventory.workers(groups)}.isdisjoint(variables["ansible_play_hosts_all"])


def _has_kubeconfig(variables: Mapping[str, Any]) -> bool:
    # Ansible offers hostvars from the second play on; until then only extra variables can be seen.
    if "npuops_kubeconfig" in variables or "hostvars" not in variables:
        return "npuops_kubeconfig" in variables
    first_master = inventory.masters(variables["groups"])[:1]
    return any("npuops_kubeconfig" in variables["hostvars"][host] for host in first_master or ["localhost"])


def _to_detect(limit: set[str], variables: Mapping[str, Any], detect: bool) -> list[str]:
    """`detect` is worker_labels_detect as the play sees it. False spares a look at each host's own."""
    groups = variables["groups"]
    hosts = [host for host in inventory.masters(groups) + inventory.workers(groups) if host in limit]
    probed = _always_probed(groups, variables)
    if detect:
        probed |= _with_detection([host for host in hosts if host not in probed], variables)
    return [host for host in dict.fromkeys(hosts) if host in probed]


def _always_probed(groups: inventory.Groups, variables: Mapping[str, Any]) -> set[str]:
    """Undeclared workers; and masters, whose host names may lead to their Nodes, if we log in to them anyway."""
    masters = [] if _has_kubeconfig(variables) else inventory.masters(groups)
    return {*masters, *inventory.workers(groups)} - inventory.declared_products(groups).keys()


def _with_detection(hosts: list[str], variables: Mapping[str, Any]) -> set[str]:
    """Merging a host's variables is slow, so one host answers for all whose value has the same sources."""
    if "hostvars" not in variables:
        return set(hosts)  # --list-hosts and --syntax-check, which run no play
    hostvars = variables["hostvars"]
    folders = {Path(variables["playbook_dir"])}
    folders |= {path if path.is_dir() else path.parent for path in map(Path, variables["ansible_inventory_sources"])}
    has_host_files = any((folder / "host_vars").exists() for folder in folders)
    answers: dict[object, bool] = {}
    detected = set()
    for name in hosts:
        host = hostvars._inventory.get_host(name)
        sources = name if has_host_files or _DETECT in host.vars else tuple(group.name for group in host.groups)
        answer = answers.get(sources)
        if answer is None:
            value = inventory.host_variable(hostvars[name], name, _DETECT)
            answer = value is None or bool(boolean(value, strict=False))
            # A template may come out differently on the next host.
            if sources != name and "{" not in str(hostvars.raw_get(name).get(_DETECT)):
                answers[sources] = answer
        if answer:
            detected.add(name)
    return detected
