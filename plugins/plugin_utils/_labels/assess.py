"""Reading the cluster and planning each host's labels. Nothing here writes."""

from collections.abc import Collection, Sequence
from functools import cached_property

from ...module_utils._npu.products import TABLES
from .._ansible.internals import within_limit
from .._inventory.inventory import is_address
from .._task.action import HostAction
from .cluster import Cluster
from .hosts import read_hosts
from .mindcluster import MindCluster
from .model import Finding, Host, Node, NodePlan
from .pods import concerns_pods, respect_pods
from .proof import wrong_machines
from .recall import Recalled, recall
from .wanted import PRODUCT_KEYS, agreed_labels, plan_node


def assess(action: HostAction) -> list[NodePlan]:
    """Return what labelling would do now for each master and worker within --limit."""
    planner = Planner(Cluster(action.api, action.say), read_hosts(action), with_status=True)
    return planner.plan(within_limit(action.task_vars))


class Planner:
    def __init__(self, cluster: Cluster, hosts: Sequence[Host], with_status: bool = False) -> None:
        self._with_status = with_status
        self._cluster = cluster
        self._hosts = hosts

    def plan(self, scope: Collection[str]) -> list[NodePlan]:
        """Return a plan for each of the hosts that is named in `scope`."""
        nodes, (everyone, matches, on_record) = self._match(scope)
        node_of = {host: nodes[name] for host, name in matches.nodes.items()}
        wrong = wrong_machines(everyone, node_of, on_record, self._cluster.api.server)
        plans = []
        for host in (host for host in everyone if host.name in scope):
            if host.name in wrong:
                plans.append(NodePlan(host, findings=[wrong[host.name]]))
            elif host.name in node_of:
                plans.append(self._plan_node(host, node_of[host.name]))
            elif host.retired and host.name in matches.absent:
                plans.append(NodePlan(host))
            else:
                kind = "no_node" if host.name in matches.absent else "ambiguous"
                plans.append(NodePlan(host, findings=[Finding(kind, matches.problems[host.name], fails=True)]))
        self._respect_pods(plans)
        return plans

    def from_records(self, scope: Collection[str]) -> list[NodePlan]:
        """Return a plan, with no regard to pods, for each host in `scope` whose hardware is on record."""
        nodes, (hosts, matches, _on_record) = self._match(scope)
        recalled = (host for host in hosts if host.is_recalled and host.name in scope)
        return [self._plan_node(host, nodes[matches.nodes[host.name]]) for host in recalled]

    def plan_again(self, host: Host, node_name: str) -> NodePlan:
        plan = self._plan_node(host, self._cluster.node(node_name))
        self._respect_pods([plan])
        return plan

    def _plan_node(self, host: Host, node: Node) -> NodePlan:
        return plan_node(host, node, self._mindcluster if _follows_mindcluster(host) else MindCluster())

    @cached_property
    def _mindcluster(self) -> MindCluster:
        return self._cluster.mindcluster()

    def _match(self, scope: Collection[str]) -> tuple[dict[str, Node], Recalled]:
        """Read whole Nodes only if their addresses or their status can change the outcome."""
        hosts = [host for host in self._hosts if host.name in scope]
        whole = any(map(_has_address, hosts)) or any(host.machine_ids or host.route for host in self._hosts)
        whole |= self._with_status or any(host.site_values.taints for host in hosts)
        while True:
            nodes = self._cluster.nodes(whole)
            recalled = recall(self._hosts, nodes)
            if whole or all(_metadata_suffices(nodes.get(recalled.matches.nodes.get(host.name, ""))) for host in hosts):
                return nodes, recalled
            whole = True

    def _respect_pods(self, plans: Sequence[NodePlan]) -> None:
        concerned = [(plan, plan.node) for plan in plans if plan.node and concerns_pods(plan)]
        pods = self._cluster.pods({node.name for _host, node in concerned})
        for plan, node in concerned:
            respect_pods(plan, node, pods.get(node.name, ()))


def _metadata_suffices(node: Node | None) -> bool:
    return bool(node and node.architecture and not (node.recorded and node.recorded.taints))


def _has_address(host: Host) -> bool:
    return not host.identity.node_name and any(map(is_address, (host.name, *host.identity.aliases)))


def _follows_mindcluster(host: Host) -> bool:
    """Return whether its labels depend on what is deployed."""
    groups = [host.declared] if host.declared else host.npu["products"] if host.npu else []
    return bool(host.worker) and (host.noded is None or (host.table is None and any(map(_tables_differ, groups))))


def _tables_differ(group: str) -> bool:
    return len(agreed_labels((group,), tuple(TABLES))) < len(PRODUCT_KEYS)
