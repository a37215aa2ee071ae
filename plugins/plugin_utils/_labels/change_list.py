"""Each label and taint that the plans set or remove, with its reason, for the saved plan."""

from collections.abc import Iterator, Sequence

from .model import Node, NodePlan
from .ownership import KEYS
from .wanted import MASTER_LABELS, PRODUCT_KEYS

Change = dict[str, str | None]


def change_list(plans: Sequence[NodePlan]) -> list[Change]:
    """Return plain data, in an order that depends on nothing but the changes."""
    in_order = sorted(plans, key=lambda plan: plan.host.name)
    return [change for plan in in_order if plan.node for change in _changes(plan, plan.node)]


def _changes(plan: NodePlan, node: Node) -> Iterator[Change]:
    for kind, changes, present in (
        ("label", plan.changes, node.labels),
        ("taint", plan.taint_changes, node.taint_values),
    ):
        for key, planned in sorted(changes.items()):
            yield {
                "host": plan.host.name,
                "node": node.name,
                "setting": f"{kind} {key}",
                "present": present.get(key),
                "planned": planned,
                "reason": _reason(plan, kind, key, planned),
            }


def _reason(plan: NodePlan, kind: str, key: str, planned: str | None) -> str:
    host = plan.host
    if kind == "label" and key in MASTER_LABELS:
        return f"The host is {'' if planned else 'not '}in the group master."
    if host.retired:
        return "worker_labels_state is absent."
    if kind == "taint" or key not in KEYS:
        variable = "worker_labels_taints" if kind == "taint" else "worker_labels_extra"
        return f"It is {'no longer ' if planned is None else ''}in {variable}."
    if not host.worker:
        return "The host is not a worker."
    if key in PRODUCT_KEYS:
        if not plan.products:
            return "Its NPUs are of this family."
        return f"Its product is {' or '.join(plan.products)}, as {'declared' if host.declared else 'detected'}."
    if key == "nodeDEnable" and host.noded is not None and host.noded == bool(planned):
        return f"worker_labels_noded is {str(host.noded).lower()}."
    if planned is None:
        return "The host has no NPU."
    return {
        "host-arch": "It follows the Node's architecture.",
        "nodeDEnable": "NodeD is deployed.",
        "workerselector": "The host is a worker with NPUs.",
    }.get(key, "The host is a worker.")
