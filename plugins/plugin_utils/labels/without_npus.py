"""Find the servers without NPUs among the nodes that an installer's inventory lists."""

from ..action import HostAction
from ..inventory import plain_nodes
from .cluster import Cluster
from .hosts import read_hosts
from .recall import recall


def without_npus(action: HostAction) -> set[str]:
    """A host counts only if this run's probe, or the record on its Node, has found no NPU in it."""
    nodes = set(plain_nodes(action.task_vars["groups"]))
    if not nodes:
        return set()
    hosts = recall(read_hosts(action), Cluster(action.api, action.say).nodes(whole=True)).hosts
    return {
        host.name
        for host in hosts
        if host.name in nodes and host.npu and any(finding["kind"] == "no_npu" for finding in host.npu["findings"])
    }
