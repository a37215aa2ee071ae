"""Prove that the hosts are different machines of one cluster, and that the API is that cluster's."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._host.errors import NpuopsError
from .._kube.api import KubeApi
from .._kube.machines import is_same_machine


def check_distinct(machines: Mapping[str, Mapping[str, str]]) -> None:
    """Fail if two hosts are one machine, which would be counted and restarted twice."""
    names: dict[object, str] = {}
    for name, ids in machines.items():
        first = names.setdefault((ids.get("bootID", name), ids.get("network")), name)
        if first != name:
            raise NpuopsError(
                f"{first} and {name} are the same machine", "List it under one name in the inventory, and run again."
            )


def check_one_etcd(uids: Iterable[tuple[str, str | None]]) -> None:
    """Fail if the hosts' etcd members store different clusters. `uids` has each host with its cluster's UID."""
    hosts = {uid: host for host, uid in uids if uid}
    if len(hosts) > 1:
        raise NpuopsError(
            f"{' and '.join(hosts.values())} belong to different clusters: their etcd members hold different data",
            "Give each cluster its own inventory. If they should be one, repair etcd's membership first.",
        )


def check_api(
    api: KubeApi, host: str, node_name: str | None, machine: Mapping[str, str], etcd: Mapping[str, Any]
) -> None:
    """Raise an error unless the API is that of a host's own cluster."""
    reason = None
    if uid := etcd.get("cluster_uid"):
        namespace = api.get("/api/v1/namespaces/kube-system")
        reason = None if namespace["metadata"]["uid"] == uid else "its objects are not those in that host's etcd"
    elif node_name:
        node = api.find(f"/api/v1/nodes/{node_name}")
        if node is None:
            reason = f"it has no Node {node_name}"
        elif not is_same_machine(machine, node):
            reason = f"its Node {node_name} does not report that host's boot ID"
    if reason:
        raise NpuopsError(
            f"The API at {api.server} is not that of {host}'s cluster: {reason}",
            "Correct npuops_kubeconfig or the inventory.",
        )
