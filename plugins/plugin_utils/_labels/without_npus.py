"""Find the servers without NPUs among the nodes that an installer's inventory lists."""

from .._inventory.inventory import plain_nodes
from .._task.action import HostAction
from .cluster import Cluster
from .hosts import read_hosts
from .model import Host
from .recall import recall


def without_npus(action: HostAction) -> set[str]:
    """Return those hosts. Without a probe in this run, a labelled Node that lacks `workerselector` counts."""
    plain = set(plain_nodes(action.task_vars["groups"]))
    if not plain:
        return set()
    nodes = Cluster(action.api, action.say).nodes(whole=True)
    hosts, matches, _on_record = recall(read_hosts(action), nodes)

    def has_none(host: Host) -> bool:
        if host.npu:
            return any(finding["kind"] == "no_npu" for finding in host.npu["findings"])
        labels = nodes[matches.nodes[host.name]].labels if host.name in matches.nodes else {}
        return "host-arch" in labels and "workerselector" not in labels

    return {host.name for host in hosts if host.name in plain and has_none(host)}
