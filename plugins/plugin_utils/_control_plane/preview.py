"""The control plane's part of the run's plan: its restarts, and the upkeep that goes with them."""

from collections.abc import Iterator, Sequence

from ...module_utils._change.edit import API_SERVER, ETCD
from .._planning.kubeadm import Upkeep
from .._planning.plan import Plan
from .._review.model import Change, Restart
from .roll import Turn

# As measured in the lab, and rounded up.
_OUTAGE_SECONDS = 20
_TURN_SECONDS = 35
_ADDRESS_MOVES = {
    "kube-vip": "If kube-vip holds the cluster's address there, all clients of that address fail until it moves: "
    "one lease, which is 5 to 15 s.",
    "keepalived": "If keepalived holds the cluster's address there, its clients are served only through a load "
    "balancer on that host. Without one they fail until the address moves or the API server is back.",
}


def restarts(turns: Sequence[Turn], pauses: Sequence[int], masters: int) -> Iterator[Restart]:
    for turn, pause in zip(turns, pauses, strict=True):
        components = list(turn.requests)
        # An API server that knows no other etcd is restarted with it.
        if ETCD in components and API_SERVER in turn.host.pods and not turn.host.etcd.get("nospace"):
            uses_one = "," not in turn.host.manifest(API_SERVER).flags.get("etcd-servers", ",")
            components[1:1] = [API_SERVER] * (uses_one and API_SERVER not in components)
        if masters > 1:
            effect = "The other masters serve."
            if API_SERVER in components and turn.host.address_holder:
                effect += f" {_ADDRESS_MOVES[turn.host.address_holder]}"
        elif {ETCD, API_SERVER} & set(components):
            effect = f"The API is down and scheduling pauses for about {_OUTAGE_SECONDS} s, as there is one master."
        else:
            effect = f"Their work waits for about {_OUTAGE_SECONDS} s, as there is one master."
        yield Restart(turn.host.name, components, _TURN_SECONDS + pause, effect)


def upkeep_changes(plan: Plan, turns: Sequence[Turn], upkeep: Upkeep) -> Iterator[Change]:
    for turn in turns:
        for name in turn.requests:
            if (target := plan.target(name, turn.host.name)) and not target.changes:
                reason = "The process does not run with its manifest's values."
                yield Change(name, turn.host.name, "process", "stale", "restarted", reason, "tier", f"restarts {name}")
    kept = "So that kubeadm upgrade keeps the planned {}."
    if upkeep.extra_args:
        yield Change("kubeadm", "", "kubeadm-config", "differs", "as planned", kept.format("flags"), "tier")
    for host in upkeep.write:
        yield Change("kubeadm", host, "kubeadm patch", "differs", "as planned", kept.format("requests"), "tier")
