"""What the inventory's groups mean, and which Node each host is."""

import difflib
import ipaddress
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._host.errors import NpuopsError
from ...module_utils._npu.products import GROUPS

Groups = Mapping[str, Sequence[str]]

ROLE_GROUPS = ("master", "worker")
# As Kubespray, kubeasz and KubeKey name them. They are read only where the inventory does not use our names.
INSTALLERS_MASTERS = ("kube_control_plane", "kube-master", "kube_master")
INSTALLERS_NODES = ("kube_node", "kube-node", "kube_worker")
# mindxdl-deploy has only the first master in `master`.
_MASTERS = ("master", "master_backup")
# The variables that give a Node's name or address: kubeasz's, then Kubespray's.
_INSTALLERS_ALIASES = ("k8s_nodename", "kube_override_hostname", "ip")
HTCONDOR_GROUPS = ("htcondor_manager", "htcondor_submit", "htcondor_execute")
# With one of these, such as a jump host, the same address can lead to another machine.
_ROUTE_VARIABLES = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")


def members(groups: Groups, *names: str) -> list[str]:
    """Return the hosts of these groups, once each, in inventory order. An absent group is empty."""
    return list(dict.fromkeys(str(host) for name in names for host in groups.get(name, ())))


def masters(groups: Groups) -> list[str]:
    return members(groups, *_MASTERS) or members(groups, *INSTALLERS_MASTERS)


def etcd_hosts(groups: Groups) -> list[str]:
    return members(groups, "etcd") or masters(groups)


def workers(groups: Groups) -> list[str]:
    """Return the workers. A host in a product group is one, even if `worker` does not list it."""
    return list(dict.fromkeys([*members(groups, "worker", *GROUPS), *plain_nodes(groups)]))


def plain_nodes(groups: Groups) -> list[str]:
    """Return the workers that only an installer's group lists. Such a group also has servers without NPUs."""
    if not any(groups.get(name) for name in INSTALLERS_NODES):
        return []
    declared = declared_products(groups)
    uses_our_names = groups.get("worker") or (declared and groups.get("master"))
    return [] if uses_our_names else [host for host in members(groups, *INSTALLERS_NODES) if host not in declared]


def surveyed_groups(groups: Groups) -> Groups:
    """Return the groups to survey. If no worker is listed, every host outside the control plane is one."""
    if workers(groups):
        return groups
    control_plane = {*masters(groups), *etcd_hosts(groups)}
    return {**groups, "worker": [host for host in groups["all"] if host not in control_plane]}


def declared_products(groups: Groups) -> dict[str, str]:
    """Return each host's product group, for the hosts that have one."""
    return {host: product.group for name, product in GROUPS.items() for host in members(groups, name)}


def some(names: Collection[str], most: int = 8) -> str:
    """Join the first few names, and count the rest."""
    shown = ", ".join(list(names)[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def check_inventory(groups: Groups) -> None:
    """Refuse groups that would give a host the wrong labels, or none, in silence."""
    for host in masters(groups) + workers(groups):
        if re.fullmatch(r"(\d+\.){3}\d+-[\d.]+", host):
            raise NpuopsError(
                f"The host {host} is a range that only ascend-deployer expands",
                "Write it as Ansible does, such as 192.0.2.[1:9]. Nothing was changed.",
            )
    faults = _hosts_with_two_products(groups) + _misspelt_groups(groups)
    if faults:
        raise NpuopsError(
            "The inventory is ambiguous: " + "; ".join(faults),
            "Put each worker in at most one product group, spelt as in docs/inventory.md, "
            "and give groups of your own other names. Nothing was changed.",
        )


def check_one_name_each(groups: Groups, variables_of: Callable[[str], Mapping[str, Any]]) -> None:
    """Refuse a master or etcd host that is listed under two names. It would be counted and restarted twice."""
    names: dict[tuple[str, ...], str] = {}
    for host in dict.fromkeys(masters(groups) + etcd_hosts(groups)):
        route = _route(host, variables_of(host))
        if (first := names.setdefault(route, host)) != host:
            raise NpuopsError(
                f"{first} and {host} are one machine: both are reached at {route[0]}, port {route[1]}",
                "List it under one name, which may be in several groups. Nothing was changed.",
            )


def _route(host: str, variables: Mapping[str, Any]) -> tuple[str, ...]:
    def value(*names: str) -> str:
        return next((str(found) for name in names if (found := host_variable(variables, host, name))), "")

    address = _canonical(value("ansible_ssh_host", "ansible_host") or host)
    return address, value("ansible_ssh_port", "ansible_port") or "22", *map(value, _ROUTE_VARIABLES)


def _hosts_with_two_products(groups: Groups) -> list[str]:
    products: dict[str, set[str]] = defaultdict(set)
    for name, product in GROUPS.items():
        for host in members(groups, name):
            products[host].add(product.group)
    clashes: dict[str, list[str]] = defaultdict(list)
    for host, found in products.items():
        if len(found) > 1:
            clashes[" and ".join(sorted(found))].append(host)
    return [f"{names} both list {some(hosts)}" for names, hosts in clashes.items()]


def _misspelt_groups(groups: Groups) -> list[str]:
    declared = declared_products(groups).keys()
    known = {*masters(groups), *workers(groups)}
    faults = []
    for name in groups:
        if name in GROUPS or name in ROLE_GROUPS:
            continue
        role = squeeze(name).removesuffix("s")
        if role in ROLE_GROUPS and not groups.get(role) and not known.issuperset(members(groups, name)):
            faults.append(f"the group {name} is not used (did you mean {role}?)")
        meant = _products_spelt_like(name)
        if meant and not _only_arranges(members(groups, name), name, meant, groups, declared):
            faults.append(f"the group {name} is not a product group (did you mean {' or '.join(meant)}?)")
    return faults


def _only_arranges(hosts: list[str], name: str, meant: list[str], groups: Groups, declared: Collection[str]) -> bool:
    """Return whether a group merely gathers or divides product groups, as atlas_800t_a2_r1 under atlas_800t_a2 does."""
    misspelt = [group for group in meant if squeeze(group) == squeeze(name)]
    within = set(members(groups, *misspelt)) if misspelt else declared
    return bool(hosts) and all(host in within for host in hosts)


def _products_spelt_like(name: str) -> list[str]:
    squeezed = squeeze(name)
    spellings = {squeeze(group): group for group in GROUPS}
    if re.match(r"(atlas)?300(ipro|iduo|v)", squeezed):
        return ["atlas_310p"]  # these cards have the 310P, unlike the Atlas 300I that they are spelt like
    same = [group for spelling, group in spellings.items() if squeezed in (spelling, spelling.removeprefix("atlas"))]
    names_a_model = re.match(r"atlas\d{3}|a200[it]", squeezed)
    cut_short = [group for spelling, group in spellings.items() if names_a_model and spelling.startswith(squeezed)]
    drawn_out = [group for spelling, group in spellings.items() if squeezed.startswith(spelling)]
    close = difflib.get_close_matches(squeezed, spellings, cutoff=0.4 if names_a_model else 0.85)
    return same or cut_short or drawn_out or [spellings[spelling] for spelling in close]


def squeeze(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


@dataclass(frozen=True)
class Identity:
    """What is known about a host that can lead to its Node."""

    host: str
    node_name: str | None = None
    # Its host name and the address or name that Ansible connects to.
    aliases: tuple[str, ...] = ()


@dataclass
class Matches:
    nodes: dict[str, str] = field(default_factory=dict)
    # Why each other host has no Node, with the next step.
    problems: dict[str, str] = field(default_factory=dict)
    # Those of the problems that a Node's registration would solve.
    absent: set[str] = field(default_factory=set)


def host_variable(variables: Mapping[str, Any], host: str, name: str) -> Any:
    """Return one of a host's variables, or None if it is not set."""
    if name not in variables:
        return None
    try:
        return variables[name]
    except AnsibleError as error:
        raise NpuopsError(f"{host}: {name} cannot be read: {error}", "Correct it in the inventory.") from error


def identify(host: str, variables: Mapping[str, Any], host_name: str | None = None) -> Identity:
    """Collect a host's names from its variables, and from the host itself if this run asked it."""
    node_name = host_variable(variables, host, "npuops_node_name")
    aliases = [
        host_variable(variables, host, "ansible_host") or host_variable(variables, host, "ansible_ssh_host"),
        # set_hostname is ascend-deployer's name for a Node.
        host_variable(variables, host, "set_hostname"),
        host_name,
    ]
    for name in _INSTALLERS_ALIASES:
        with suppress(NpuopsError):  # it may depend on facts that only the installer gathers
            aliases.append(host_variable(variables, host, name))
    return Identity(host, str(node_name) if node_name else None, tuple(str(alias) for alias in aliases if alias))


def node_aliases(node: Mapping[str, Any]) -> list[str]:
    """Return the addresses and host names that a Node object reports."""
    reported = [entry["address"] for entry in node.get("status", {}).get("addresses") or ()]
    host_name = (node["metadata"].get("labels") or {}).get("kubernetes.io/hostname")
    return [*reported, host_name] if host_name else reported


def match_nodes(identities: Iterable[Identity], nodes: Mapping[str, Iterable[str]]) -> Matches:
    """Pair hosts with Nodes, given as name -> `node_aliases`. All that is known of a host must agree on one Node."""
    index = _NodeIndex(nodes)
    clues = {identity: {_canonical(clue) for clue in (identity.host, *identity.aliases)} for identity in identities}
    uses = Counter(clue for host_clues in clues.values() for clue in host_clues)
    matches = Matches()
    for identity, host_clues in clues.items():
        host = identity.host
        if identity.node_name:
            sought = [_canonical(identity.node_name)]
            found = {name for name in sought if name in nodes}
        else:
            # An address that several hosts share, such as a gateway's, identifies none of them.
            sought = sorted(clue for clue in host_clues if uses[clue] == 1 or clue == _canonical(host))
            found = index.agreed(sought)
        if len(found) == 1:
            matches.nodes[host] = found.pop()
        elif found:
            matches.problems[host] = f"matches several Nodes ({some(sorted(found))}). Set npuops_node_name for it."
        else:
            matches.absent.add(host)
            matches.problems[host] = (
                f"no Node is known as {' or '.join(sought)}. Join it to the cluster, or set npuops_node_name for it."
            )
    _refuse_shared_nodes(matches)
    return matches


def _refuse_shared_nodes(matches: Matches) -> None:
    hosts_of: dict[str, list[str]] = defaultdict(list)
    for host, node in matches.nodes.items():
        hosts_of[node].append(host)
    for node, hosts in hosts_of.items():
        if len(hosts) > 1:
            problem = (
                f"{some(hosts)} all match the Node {node}. List a machine under one name, or set npuops_node_name."
            )
            for host in hosts:
                del matches.nodes[host]
                matches.problems[host] = problem


class _NodeIndex:
    def __init__(self, nodes: Mapping[str, Iterable[str]]) -> None:
        self._names = nodes.keys()
        self._by_alias: dict[str, set[str]] = defaultdict(set)
        self._by_first_label: dict[str, set[str]] = defaultdict(set)
        for name, aliases in nodes.items():
            for alias in {name, *map(_canonical, aliases)}:
                self._by_alias[alias].add(name)
                if "." in alias and not is_address(alias):
                    self._by_first_label[alias.partition(".")[0]].add(name)

    def agreed(self, clues: Iterable[str]) -> set[str]:
        """Return the Nodes that every clue allows; if the clues contradict each other, all that any of them names."""
        found = [nodes for nodes in map(self._find, clues) if nodes]
        return (set.intersection(*found) or set.union(*found)) if found else set()

    def _find(self, clue: str) -> set[str]:
        if clue in self._names:
            return {clue}
        if clue in self._by_alias or is_address(clue):
            return self._by_alias.get(clue, set())
        # A short name and a full one may be the same machine. Two full names in different domains are not.
        short, dot, _domain = clue.partition(".")
        return {short} & self._names if dot else self._by_first_label.get(short, set())


def is_address(name: str) -> bool:
    return ":" in name or name.replace(".", "").isdigit()


def _canonical(name: str) -> str:
    """Return a name as Kubernetes writes it: in lower case, or as the shortest IPv6 address."""
    name = name.strip().lower().rstrip(".")
    if ":" not in name:
        return name
    try:
        return str(ipaddress.ip_address(name.strip("[]")))
    except ValueError:
        return name
