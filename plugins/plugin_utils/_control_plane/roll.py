"""Decide which hosts restart, and in which order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._change.edit import API_SERVER, ETCD
from ...module_utils._host.text import listed
from .._components.table import STATIC_PODS
from .._definitions.request import Request, needs_restart
from .._planning.hosts import Host

Requests = Mapping[str, Request]  # by component


@dataclass(frozen=True)
class Turn:
    host: Host
    requests: Requests

    @property
    def repairs(self) -> bool:
        """Whether it restarts something that does not serve now."""
        return not all(map(self.host.serves, self.requests))


def rounds(hosts: Collection[Host], wanted: Mapping[str, Requests]) -> tuple[list[Turn], list[Turn]]:
    """Return the turns. If etcd must be repaired first, the other components follow in a second list."""
    turns = [Turn(host, _outstanding(host, wanted[host.name])) for host in sorted(hosts, key=_rank)]
    if under_alarm(hosts) or lacks_quorum(hosts):
        return _only(turns, [ETCD]), _only(turns, [name for name in STATIC_PODS if name != ETCD])
    return _only(turns, STATIC_PODS), []


def under_alarm(hosts: Collection[Host]) -> bool:
    return any(host.etcd.get("nospace") for host in hosts)


def lacks_quorum(hosts: Collection[Host]) -> bool:
    """Return whether there are several etcd members, and neither they nor any API server serve."""
    members = [host for host in hosts if ETCD in host.pods]
    return len(members) > 1 and not any(host.serves(component) for host in hosts for component in (ETCD, API_SERVER))


def describe(turns: Sequence[Turn], masters: int) -> str:
    if not turns:
        return "The control plane needs no restart."
    stops_api = any(turn.requests.keys() & {API_SERVER, ETCD} for turn in turns)
    order = ", then ".join(f"{turn.host.name} ({listed(turn.requests)})" for turn in turns)
    alone = (
        " With a single master the API will be briefly down; running jobs are not affected."
        if stops_api and masters == 1
        else ""
    )
    return f"Restarts, one host at a time: {order}.{alone}"


def describe_deferred(turns: Sequence[Turn]) -> list[str]:
    def settings(turn: Turn, name: str) -> str:
        before, request = turn.host.manifest(name), turn.requests[name]
        after = before.edited(request.flags, request.resources)
        labels = [f"--{flag}" for flag in request.flags if before.flag_values(flag) != after.flag_values(flag)]
        return ", ".join(labels + ["its resources"] * (before.resources != after.resources)) or "a stale process"

    return [
        f"Left for a run that may restart: {name} on {turn.host.name} ({settings(turn, name)})"
        for turn in turns
        for name in turn.requests
    ]


def _outstanding(host: Host, requests: Requests) -> dict[str, Request]:
    def needed(name: str) -> bool:
        before, request = host.manifest(name), requests[name]
        after = before.edited(request.flags, request.resources)
        return needs_restart(before, after, request, host.pods[name]["process"])

    return {name: request for name, request in requests.items() if needed(name)}


def _rank(host: Host) -> tuple[bool, bool, bool]:
    """Sort hosts that are down first, and etcd's leader last, so that leadership moves once."""
    runs = all(pod["process"] for pod in host.pods.values())
    return all(map(host.serves, host.pods)), runs, bool(host.etcd.get("leader"))


def _only(turns: list[Turn], components: Collection[str]) -> list[Turn]:
    parts = (Turn(turn.host, {c: turn.requests[c] for c in components if c in turn.requests}) for turn in turns)
    return [turn for turn in parts if turn.requests]
