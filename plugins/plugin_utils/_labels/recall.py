"""Match hosts with Nodes, and give each host that was not probed the hardware that its Node has on record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .._inventory.inventory import Matches, match_nodes
from .hardware_record import Record, current_record
from .model import Host, Node


class Recalled(NamedTuple):
    hosts: list[Host]
    matches: Matches
    # The hosts whose Node has a current record of them, whether or not they were probed as well.
    on_record: set[str]


def recall(hosts: Sequence[Host], nodes: Mapping[str, Node]) -> Recalled:
    by_name = {host.name: host for host in hosts}
    found = ((current_record(node, by_name), name) for name, node in nodes.items())
    records = {current[0].name: (name, current[1]) for current, name in found if current}
    aliases = {name: node.aliases for name, node in nodes.items()}
    while True:
        known = [_with_record(host, records[host.name][1]) if host.name in records else host for host in hosts]
        matches = match_nodes((host.identity for host in known), aliases)
        moved = [host for host, (node, _record) in records.items() if matches.nodes.get(host) != node]
        if not moved:
            return Recalled(known, matches, set(records))
        for host in moved:
            del records[host]


def _with_record(host: Host, record: Record) -> Host:
    if host.probed or host.force_probe:
        return host
    identity = replace(host.identity, aliases=(*host.identity.aliases, record.host_name))
    return replace(host, identity=identity, npu=record.npu, probe_failure=None)
