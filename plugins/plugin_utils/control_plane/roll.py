"""From what each host should have to the order of their turns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.static_pod.edit import API_SERVER, ETCD
from ...module_utils.static_pod.guards import QUOTA, quota_problem
from ..static_pod.manifest import Manifest
from ..static_pod.request import Request, needs_restart

ROLES = {ETCD: "etcd_tuning", API_SERVER: "master_tuning"}

Requests = Mapping[str, Request]  # by component


@dataclass(frozen=True)
class Host:
    """From the facts of static_pod_info."""

    name: str
    pods: Mapping[str, Any]
    etcd: Mapping[str, Any]
    originals: Mapping[str, Any]

    def manifest(self, component: str) -> Manifest:
        return Manifest(self.pods[component]["content"], self.pods[component]["path"])

    def outstanding(self, requests: Requests) -> dict[str, Request]:
        def needed(name: str) -> bool:
            before, request = self.manifest(name), requests[name]
            after = before.edited(request.flags, request.resources)
            return needs_restart(before, after, request, self.pods[name]["process"])

        return {name: request for name, request in requests.items() if needed(name)}

    @property
    def rank(self) -> tuple[bool, bool]:
        """What is down comes first, since nothing is lost by it. The leader is last, so leadership moves once."""
        return all(pod["process"] for pod in self.pods.values()), bool(self.etcd.get("leader"))


@dataclass(frozen=True)
class Turn:
    host: Host
    requests: Requests


def rounds(hosts: Collection[Host], wanted: Mapping[str, Requests]) -> tuple[list[Turn], list[Turn]]:
    """The roll, and a second one for the API servers when etcd must first take writes again."""
    turns = [Turn(host, host.outstanding(wanted[host.name])) for host in sorted(hosts, key=lambda host: host.rank)]
    if not under_alarm(hosts):
        return _only(turns, ROLES), []
    return _only(turns, [ETCD]), _only(turns, [API_SERVER])


def under_alarm(hosts: Collection[Host]) -> bool:
    return any(host.etcd.get("nospace") for host in hosts)


def _only(turns: list[Turn], components: Collection[str]) -> list[Turn]:
    parts = (Turn(turn.host, {c: turn.requests[c] for c in components if c in turn.requests}) for turn in turns)
    return [turn for turn in parts if turn.requests]


def reverting(host: Host, components: Collection[str]) -> tuple[dict[str, Request], str | None]:
    """The requests that bring the originals back, and the reason if etcd has outgrown its original quota."""
    requests, kept = {}, None
    for component in components:
        originals = host.originals.get(host.pods.get(component, {}).get("path"), {})
        flags = dict(originals.get("flags", {}))
        if component == ETCD and QUOTA in flags:
            kept = quota_problem(next(reversed(flags[QUOTA]), None), host.etcd.get("largest_database", 0))
            flags = {name: values for name, values in flags.items() if not (kept and name == QUOTA)}
        if originals:
            requests[component] = Request(flags, {kind: originals.get(kind, {}) for kind in ("requests", "limits")})
    return requests, kept


def describe(turns: list[Turn], masters: int) -> str:
    if not turns:
        return "The control plane needs no restart."
    order = ", then ".join(f"{turn.host.name} ({' and '.join(turn.requests)})" for turn in turns)
    alone = " With a single master the API will be briefly down; running jobs are not affected." if masters == 1 else ""
    return f"Restarts, one host at a time: {order}.{alone}"
