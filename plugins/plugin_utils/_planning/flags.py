"""Planned flags: the same on every master, and never below what one of them has."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ...module_utils._change.guards import QUOTA
from ...module_utils._etcd.settings import variable_of
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.flags import go_integer
from ...module_utils._host.text import human_bytes
from .._components.row import MI
from .._components.table import COMPONENTS
from .._definitions.known_flags import has_flag
from .._definitions.manifest import API_SERVER, ETCD
from .cluster import Cluster, Component, Machine, Note
from .environment import is_unread
from .rates import check_explicit_rate, planned_rate, unread_rate
from .tiers import SEAT_FLAGS, TIERS, Tier, along, furthest, tier_for
from .value import EXPLICIT, Value

# The vendor's 22,000 seats then need 43 GiB for the API server.
MEMORY_PER_SEAT = 2 * MI
WATCH_CACHE_FROM = tier_for(10_000)
WATCH_CACHE_SIZES = {"nodes": 1000, "pods": 2000, "namespaces": 100, "services": 200}
SIZES_IGNORED_FROM = (1, 19)
FAIRNESS_FROM = (1, 20)
SHUTDOWN_FLAGS = {
    "shutdown-delay-duration": ("5s", "lets a load balancer see /readyz fail before the server stops"),
    "shutdown-send-retry-after": ("true", "a stopping server sends clients on instead of waiting for them"),
    "shutdown-watch-termination-grace-period": ("2s", "a stopping server ends its watches instead of being killed"),
}
MODE = "auto-compaction-mode"
RETENTION = "auto-compaction-retention"

_DEFAULTS = {**{name: str(seats) for name, seats in TIERS[0].inflight.items()}, QUOTA: str(TIERS[0].quota)}
_KEPT = "already set, and kept"
_UNLIMITED = 2**63

Computed = Iterator[tuple[str, str, str]]


def planned_flags(cluster: Cluster, tier: Tier, machine: Machine | None, name: str) -> list[Value]:
    """Plan a component's flags. `machine` is None for a Deployment."""
    written = machine.static_pods[name] if machine else cluster.deployments[name]
    component = _as_run(written)
    check_explicit_rate(COMPONENTS[name], component, f"{name} on {machine.name}" if machine else name)
    planned: dict[str, tuple[str | None, str]] = {
        flag: (value, reason)
        for flag, value, reason in _computed(cluster, tier, machine, name)
        if not _cannot_read(component, flag)
        # A variable that already gives the right value stays. It must not reach kubeadm's configuration, either.
        and written.expanded.get(flag) != value
        and (flag in component.flags or _matters(flag, value))
    }
    planned.update((flag, (value, EXPLICIT)) for flag, value in component.overrides.flags.items())
    if machine and name == API_SERVER:
        _check_seats(cluster, machine, {**component.flags, **{flag: value for flag, (value, _why) in planned.items()}})
    return [Value("flags", flag, written.flags.get(flag), *choice) for flag, choice in planned.items()]


def _computed(cluster: Cluster, tier: Tier, machine: Machine | None, name: str) -> Computed:
    component = _as_run(machine.static_pods[name] if machine else cluster.deployments[name])
    peers = [_as_run(other.static_pods[name]) for other in cluster.machines if name in other.static_pods]
    if rate := COMPONENTS[name].rate:
        yield from planned_rate(rate, tier, _seats_after(cluster, tier), component, peers)
    if name in _RULES:
        yield from _RULES[name](cluster, tier, component, peers)


def _seats_after(cluster: Cluster, tier: Tier) -> int | None:
    """Return the seats of the smallest API server once this run has tuned it. None if none has a limit."""
    found = []
    for machine in (machine for machine in cluster.machines if API_SERVER in machine.static_pods):
        server = _as_run(machine.static_pods[API_SERVER])
        coming = planned_flags(cluster, tier, machine, API_SERVER) if machine.host and machine.is_tuned else []
        flags = {**server.flags, **{value.name: value.planned for value in coming}}
        seats = [go_integer(flags.get(flag)) for flag in SEAT_FLAGS]
        # Without a common pool, 0 lifts the limit on writes, which is what a job's pods need.
        if _pools_seats(cluster, server) or seats[1] != 0:
            found.append(
                sum(usual if count is None else count for count, usual in zip(seats, TIERS[0].seats, strict=True))
            )
        else:
            found.append(_UNLIMITED)
    # An API server that is no static pod does not show its seats, and is taken to have the default.
    least = min(found, default=sum(TIERS[0].seats))
    return None if least == _UNLIMITED else least


def _as_run(component: Component) -> Component:
    return replace(component, flags={**component.flags, **component.expanded})


def _cannot_read(component: Component, flag: str) -> bool:
    return component.hides_flags or is_unread(component.flags.get(flag))


def flag_notes(cluster: Cluster, tier: Tier) -> Iterator[Note]:
    tunes_api_server = any(API_SERVER in machine.static_pods for machine in cluster.machines)
    if tunes_api_server and tier.cards >= WATCH_CACHE_FROM.cards and cluster.version >= SIZES_IGNORED_FROM:
        yield API_SERVER, "--watch-cache-sizes is not written: from Kubernetes 1.19 the sizes are ignored."
    for name, written in cluster.deployments.items():
        if note := unread_rate(COMPONENTS[name], written, name):
            yield name, note
    for machine in cluster.machines:
        for name, written in machine.static_pods.items() if machine.host else ():
            flags = [flag for flag, _value, _reason in _computed(cluster, tier, machine, name)]
            flags = list(dict.fromkeys([*flags, *((MODE, RETENTION) if name == ETCD else ())]))
            unread = [flag for flag in flags if _cannot_read(_as_run(written), flag)]
            if kept := [f"--{flag}" for flag in unread if flag not in written.overrides.flags]:
                yield name, f"{name} on {machine.name} keeps {', '.join(kept)}: the manifest does not show the value."
            if note := unread_rate(COMPONENTS[name], written, f"{name} on {machine.name}"):
                yield name, note
        etcd = machine.static_pods.get(ETCD)
        if etcd and (elsewhere := [f"--{flag}" for flag in (QUOTA, MODE, RETENTION) if _set_elsewhere(etcd, flag)]):
            yield (
                ETCD,
                f"etcd on {machine.name} takes {', '.join(elsewhere)} from a configuration file or its environment: "
                "change that there.",
            )


def _matters(flag: str, value: str) -> bool:
    """Return False for a flag's default value. Writing that would restart the component for nothing."""
    return _DEFAULTS.get(flag) != value


def _api_server(cluster: Cluster, tier: Tier, server: Component, peers: list[Component]) -> Computed:
    yield from _inflight(cluster, tier, server, peers)
    if tier.cards >= WATCH_CACHE_FROM.cards:
        yield "watch-cache", "true", f"{tier}: lists and watches are served from memory"
        if cluster.version < SIZES_IGNORED_FROM and not _cannot_read(server, "target-ram-mb"):
            yield "watch-cache-sizes", _cache_sizes(peers), f"{tier}: the history kept for watchers"
    for flag, (value, reason) in SHUTDOWN_FLAGS.items():
        if flag in server.flags:
            yield flag, server.flags[flag], reason if server.flags[flag] == value else _KEPT
        elif has_flag(API_SERVER, flag, cluster.version) and (len(peers) > 1 or flag != "shutdown-delay-duration"):
            yield flag, next(_chosen(peers, flag), value), reason


def _inflight(cluster: Cluster, tier: Tier, server: Component, peers: list[Component]) -> Computed:
    memory, smallest = min(
        (_memory_behind_seats(machine), machine.name)
        for machine in cluster.machines
        if API_SERVER in machine.static_pods
    )

    def seats(flag: str, position: int) -> int:
        return max(TIERS[0].inflight[flag], along(position, "seats", lambda tier: tier.inflight[flag]))

    position = furthest(tier, lambda at: sum(seats(flag, at) for flag in tier.inflight) * MEMORY_PER_SEAT <= memory)
    for flag, wanted in tier.inflight.items():
        fitted = seats(flag, position)
        reason = f"{tier}: {wanted}"
        if fitted < wanted:
            reason += f"; fitted to {fitted} by the {human_bytes(memory)} that {smallest} has for its API server"
        if go_integer(server.flags.get(flag)) == 0 and not _pools_seats(cluster, server):
            yield flag, server.flags[flag], "0 lifts the limit, and is kept"
        else:
            yield _at_least(flag, fitted, reason, server, peers)


def _pools_seats(cluster: Cluster, server: Component) -> bool:
    """Return whether Priority and Fairness is on. It adds the two in-flight limits, and 0 then means no seats."""
    flags = {**server.flags, **server.overrides.flags}
    switch, gates = flags.get("enable-priority-and-fairness") or "true", flags.get("feature-gates") or ""
    gate = dict(entry.replace(" ", "").partition("=")[::2] for entry in gates.split(",")).get("APIPriorityAndFairness")
    is_on = _is_true(gate) if gate else cluster.version >= FAIRNESS_FROM
    return is_on and _is_true(switch)


def _is_true(text: str) -> bool:
    return text.lower() in ("true", "t", "1")


def _check_seats(cluster: Cluster, machine: Machine, flags: Mapping[str, str | None]) -> None:
    server = _as_run(machine.static_pods[API_SERVER])
    seats = {flag: go_integer(flags.get(flag) or _DEFAULTS[flag]) for flag in TIERS[0].inflight}
    for flag, count in seats.items():
        if flag in server.overrides.flags and count is not None and count < 0:
            raise NpuopsError(
                f"master_tuning_flags sets {flag} to {count} on {machine.name}, and the API server would not start",
                "Give a positive number.",
            )
    if set(seats.values()) == {0} and seats.keys() & server.overrides.flags.keys() and _pools_seats(cluster, server):
        raise NpuopsError(
            f"master_tuning_flags leaves the API server on {machine.name} no seats: "
            f"it adds {' and '.join(seats)}, and 0 does not mean no limit",
            "Give at least one of them a positive number, or leave them to the plan.",
        )


def _memory_behind_seats(machine: Machine) -> int:
    server = machine.static_pods[API_SERVER]
    limit = server.overrides.limits.get("memory", server.limits.get("memory"))
    if limit and "memory" not in server.overrides.limits:
        limit = max(limit, server.overrides.requests.get("memory") or 0)
    return min(machine.api_server_memory(), limit or machine.api_server_memory())


def _cache_sizes(peers: list[Component]) -> str:
    sizes = dict(WATCH_CACHE_SIZES)
    # --target-ram-mb scales these two by itself, at 60 MB a node, and a size of ours would replace the result.
    nodes = max((go_integer(peer.flags.get("target-ram-mb")) or 0) // 60 for peer in peers)
    sizes.update(nodes=max(sizes["nodes"], 5 * nodes), pods=max(sizes["pods"], 50 * nodes))
    for entry in ",".join(_chosen(peers, "watch-cache-sizes")).split(","):
        resource, _separator, text = entry.partition("#")
        size = _decimal(text)
        # The manual's singular names match nothing, and are dropped.
        if size is not None and resource.partition(".")[0].endswith("s"):
            # Size 0 turns that cache off, which nobody does by accident.
            sizes[resource] = 0 if 0 in (size, sizes.get(resource)) else max(size, sizes.get(resource, 0))
    return ",".join(f"{resource}#{size}" for resource, size in sizes.items())


def _etcd(_cluster: Cluster, tier: Tier, member: Component, peers: list[Component]) -> Computed:
    if (go_integer(member.flags.get(QUOTA)) or 0) < 0:
        yield QUOTA, member.flags[QUOTA], "a negative quota means none, and is kept"
    elif not _set_elsewhere(member, QUOTA):
        yield _at_least(QUOTA, tier.quota, f"{tier}: {human_bytes(tier.quota)}", member, peers)
    if not _set_elsewhere(member, MODE) and not _set_elsewhere(member, RETENTION):
        yield from _compaction(member, peers)


def _compaction(member: Component, peers: list[Component]) -> Computed:
    ours = {MODE: "periodic", RETENTION: "1h"}
    # Only the leader compacts, so a member without a retention takes that of one that has it.
    models = [member, *(peer for peer in peers if not peer.overrides.flags.keys() & ours.keys())]
    chosen: Mapping[str, str] = next((peer.flags for peer in models if peer.flags.get(RETENTION, "0") != "0"), ours)
    explicit = member.overrides.flags
    retention = explicit.get(RETENTION, chosen[RETENTION])
    if explicit.get(MODE) == "revision" and _decimal(retention) is None and not is_unread(retention):
        raise NpuopsError(
            f"etcd_tuning_flags sets {MODE} to revision, and with a retention that is not a count etcd never compacts",
            f"Set {RETENTION} to the number of revisions to keep.",
        )
    # A mode gives a retention its meaning, so neither is planned where one of them is unknown.
    if any(_cannot_read(member, flag) or is_unread(chosen.get(flag)) for flag in ours):
        return
    backstop = all(chosen.get(flag) == value for flag, value in ours.items())
    for flag in ours:
        if flag in chosen or flag in member.flags:
            reason = "a backstop to the API server's own compaction" if backstop else f"a retention is {_KEPT}"
            yield flag, chosen.get(flag, ours[flag]), reason


def _set_elsewhere(member: Component, flag: str) -> bool:
    """Return whether etcd has this setting from --config-file or a variable, so that a flag cannot set it."""
    variable = variable_of(flag)
    may_be_imported = flag not in member.flags and variable.startswith(member.environment_prefixes)
    return "config-file" in member.flags or variable in member.environment or may_be_imported


def _at_least(flag: str, computed: int, reason: str, own: Component, peers: list[Component]) -> tuple[str, str, str]:
    highest = max((go_integer(value) or 0 for value in _chosen(peers, flag)), default=0)
    if highest > computed:
        reason += "; the highest present value is kept"
    value = max(highest, computed)
    # Another spelling of the same number is not worth a restart.
    return flag, own.flags[flag] if go_integer(own.flags.get(flag)) == value else str(value), reason


def _chosen(peers: Iterable[Component], flag: str) -> Iterator[str]:
    """Yield the present values that other masters may copy. One host's override or variable is not copied."""
    values = (peer.flags[flag] for peer in peers if flag in peer.flags and flag not in peer.overrides.flags)
    return (value for value in values if not is_unread(value))


def _decimal(text: str | None) -> int | None:
    """Read a number inside a text flag, where a leading 0 means nothing."""
    try:
        return int(text or "")
    except ValueError:
        return None


# The flags that are particular to one component.
_RULES = {API_SERVER: _api_server, ETCD: _etcd}
