"""Flags of the API server and etcd: the same on every master, and never below what one of them has."""

from collections.abc import Iterable, Iterator, Mapping

from ...module_utils.errors import NpuopsError
from ...module_utils.etcd.settings import variable_of
from ...module_utils.static_pod.guards import QUOTA
from ...module_utils.text import human_bytes
from ..static_pod.known_flags import has_flag
from ..static_pod.manifest import API_SERVER, ETCD
from .cluster import Cluster, Component, Machine, Note
from .tiers import MI, TIERS, Tier, along, furthest, tier_for
from .value import EXPLICIT, Value

# The vendor's 22,000 seats then need 43 GiB for the API server.
MEMORY_PER_SEAT = 2 * MI
WATCH_CACHE_FROM = tier_for(10_000)
WATCH_CACHE_SIZES = {"nodes": 1000, "pods": 2000, "namespaces": 100, "services": 200}
SIZES_IGNORED_FROM = (1, 19)
SHUTDOWN_FLAGS = {
    "shutdown-delay-duration": ("5s", "lets a load balancer see /readyz fail before the server stops"),
    "shutdown-send-retry-after": ("true", "a stopping server sends clients on instead of waiting for them"),
    "shutdown-watch-termination-grace-period": ("2s", "a stopping server ends its watches instead of being killed"),
}
MODE = "auto-compaction-mode"
RETENTION = "auto-compaction-retention"

_DEFAULTS = {**{name: str(seats) for name, seats in TIERS[0].inflight.items()}, QUOTA: str(TIERS[0].quota)}
_KEPT = "already set, and kept"

Computed = Iterator[tuple[str, str, str]]


def planned_flags(cluster: Cluster, tier: Tier, machine: Machine, name: str) -> list[Value]:
    component = machine.static_pods[name]
    peers = [other.static_pods[name] for other in cluster.machines if name in other.static_pods]
    computed = _api_server(cluster, tier, component, peers) if name == API_SERVER else _etcd(tier, component, peers)
    planned: dict[str, tuple[str | None, str]] = {
        flag: (value, reason) for flag, value, reason in computed if flag in component.flags or _matters(flag, value)
    }
    planned.update((flag, (value, EXPLICIT)) for flag, value in component.overrides.flags.items())
    return [Value("flags", flag, component.flags.get(flag), *choice) for flag, choice in planned.items()]


def flag_notes(cluster: Cluster, tier: Tier) -> Iterator[Note]:
    tunes_api_server = any(API_SERVER in machine.static_pods for machine in cluster.machines)
    if tunes_api_server and tier.cards >= WATCH_CACHE_FROM.cards and cluster.version >= SIZES_IGNORED_FROM:
        yield API_SERVER, "--watch-cache-sizes is not written: from Kubernetes 1.19 the sizes are ignored."
    for machine in cluster.machines:
        etcd = machine.static_pods.get(ETCD)
        if etcd and (elsewhere := [f"--{flag}" for flag in (QUOTA, MODE, RETENTION) if _set_elsewhere(etcd, flag)]):
            yield (
                ETCD,
                f"etcd on {machine.name} takes {', '.join(elsewhere)} from a configuration file or its environment: "
                "change that there.",
            )


def _matters(flag: str, value: str) -> bool:
    """Spelling out a default would restart the component for nothing."""
    return _DEFAULTS.get(flag) != value


def _api_server(cluster: Cluster, tier: Tier, server: Component, peers: list[Component]) -> Computed:
    yield from _inflight(cluster, tier, server, peers)
    if tier.cards >= WATCH_CACHE_FROM.cards:
        yield "watch-cache", "true", f"{tier}: lists and watches are served from memory"
        if cluster.version < SIZES_IGNORED_FROM:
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
        if _number(server.flags.get(flag)) == 0:
            yield flag, server.flags[flag], "0 lifts the limit, and is kept"
        else:
            yield _at_least(flag, fitted, reason, peers)


def _memory_behind_seats(machine: Machine) -> int:
    server = machine.static_pods[API_SERVER]
    limit = server.overrides.limits.get("memory", server.limits.get("memory"))
    if limit and "memory" not in server.overrides.limits:
        limit = max(limit, server.overrides.requests.get("memory") or 0)
    return min(machine.api_server_memory(), limit or machine.api_server_memory())


def _cache_sizes(peers: list[Component]) -> str:
    sizes = dict(WATCH_CACHE_SIZES)
    # --target-ram-mb scales these two by itself, at 60 MB a node, and a size of ours would replace the result.
    nodes = max((_number(peer.flags.get("target-ram-mb")) or 0) // 60 for peer in peers)
    sizes.update(nodes=max(sizes["nodes"], 5 * nodes), pods=max(sizes["pods"], 50 * nodes))
    for entry in ",".join(_chosen(peers, "watch-cache-sizes")).split(","):
        resource, _separator, text = entry.partition("#")
        size = _number(text)
        # The manual's singular names match nothing, and are dropped.
        if size is not None and resource.partition(".")[0].endswith("s"):
            # Size 0 turns that cache off, which nobody does by accident.
            sizes[resource] = 0 if 0 in (size, sizes.get(resource)) else max(size, sizes.get(resource, 0))
    return ",".join(f"{resource}#{size}" for resource, size in sizes.items())


def _etcd(tier: Tier, member: Component, peers: list[Component]) -> Computed:
    if (_number(member.flags.get(QUOTA)) or 0) < 0:
        yield QUOTA, member.flags[QUOTA], "a negative quota means none, and is kept"
    elif not _set_elsewhere(member, QUOTA):
        yield _at_least(QUOTA, tier.quota, f"{tier}: {human_bytes(tier.quota)}", peers)
    if not _set_elsewhere(member, MODE) and not _set_elsewhere(member, RETENTION):
        yield from _compaction(member, peers)


def _compaction(member: Component, peers: list[Component]) -> Computed:
    ours = {MODE: "periodic", RETENTION: "1h"}
    # Only the leader compacts, so a member without a retention takes that of one that has it.
    models = [member, *(peer for peer in peers if not peer.overrides.flags.keys() & ours.keys())]
    chosen: Mapping[str, str] = next((peer.flags for peer in models if peer.flags.get(RETENTION, "0") != "0"), ours)
    explicit = member.overrides.flags
    if explicit.get(MODE) == "revision" and _number(explicit.get(RETENTION, chosen[RETENTION])) is None:
        raise NpuopsError(
            f"etcd_tuning_flags sets {MODE} to revision, and with a retention that is not a count etcd never compacts",
            f"Set {RETENTION} to the number of revisions to keep.",
        )
    backstop = all(chosen.get(flag) == value for flag, value in ours.items())
    for flag in ours:
        if flag in chosen or flag in member.flags:
            reason = "a backstop to the API server's own compaction" if backstop else f"a retention is {_KEPT}"
            yield flag, chosen.get(flag, ours[flag]), reason


def _set_elsewhere(member: Component, flag: str) -> bool:
    """With --config-file etcd ignores its flags, and a flag that repeats a variable stops it."""
    return "config-file" in member.flags or variable_of(flag) in member.environment


def _at_least(flag: str, computed: int, reason: str, peers: list[Component]) -> tuple[str, str, str]:
    highest = max((_number(value) or 0 for value in _chosen(peers, flag)), default=0)
    if highest > computed:
        return flag, str(highest), f"{reason}; the highest present value is kept"
    return flag, str(computed), reason


def _chosen(peers: Iterable[Component], flag: str) -> Iterator[str]:
    """Present values that may spread to other masters: an override for one host does not."""
    return (peer.flags[flag] for peer in peers if flag in peer.flags and flag not in peer.overrides.flags)


def _number(text: str | None) -> int | None:
    try:
        return int(text or "")
    except ValueError:
        return None
