"""Check that the Nodes are the probed hosts, and not other machines with the same names."""

from collections.abc import Collection, Mapping, Sequence

from .._inventory.inventory import some
from .._kube.machines import is_same_machine
from .model import Finding, Host, Node


def wrong_machines(
    hosts: Sequence[Host], node_of: Mapping[str, Node], on_record: Collection[str], server: str
) -> dict[str, Finding]:
    """Return a finding for each host whose Node must not be labelled. In another cluster, that is every host."""
    same = {
        host.name: is_same_machine(host.machine_ids, node_of[host.name].status.machine)
        for host in hosts
        if host.machine_ids and host.name in node_of
    }
    others = [name for name, answer in same.items() if answer is False]
    # Records speak for the hosts that were not probed, unless a probe contradicts one.
    records_agree = bool(on_record) and not any(name in on_record for name in others)
    if others and not any(same.values()) and not records_agree:
        message = (
            f"not labelled, because {server} seems to be another cluster: its Nodes for {some(others, 3)} are "
            "other machines (their boot IDs differ). Check npuops_kubeconfig and the hosts' addresses. "
            "If a host has just restarted, run again in a minute."
        )
        return dict.fromkeys((host.name for host in hosts), Finding("other_cluster", message, fails=True))
    message = (
        "not labelled, because its Node is another machine (their boot IDs differ). "
        "Check its address and npuops_node_name. If it has just restarted, run again in a minute."
    )
    return dict.fromkeys(others, Finding("other_machine", message, fails=True))
