"""Add a site's own labels and taints to a Node's plan. Those that somebody else set stay."""

from collections.abc import Mapping

from .model import Changes, Finding, Node, NodePlan
from .site_values import RECORD, SiteValues


def plan_site_values(plan: NodePlan, node: Node) -> None:
    if node.recorded is None:
        message = f"its annotation {RECORD} is damaged, or from a later release. Use that release, or remove it."
        plan.findings.append(Finding("record", message, fails=True))
        return
    declared = plan.host.site_values
    labels, our_labels = _changes(plan, "label", declared.labels, node.labels, node.recorded.labels)
    plan.taint_changes, our_taints = _changes(plan, "taint", declared.taints, node.taint_values, node.recorded.taints)
    plan.changes |= labels
    plan.ours = SiteValues(our_labels, our_taints)


def _changes(
    plan: NodePlan, kind: str, declared: Mapping[str, str], present: Mapping[str, str], recorded: Mapping[str, str]
) -> tuple[Changes, dict[str, str]]:
    """Return the changes, and the values that are ours now or will be."""
    ours = {key: value for key, value in recorded.items() if present.get(key) == value}
    changes: Changes = dict.fromkeys(key for key in ours if key not in declared)
    for key, value in declared.items():
        if present.get(key) == value:
            continue
        if key in present and key not in ours:
            message = (
                f"conflict: its {kind} {key} should be '{value}', but somebody else has set it to '{present[key]}', "
                "which is kept. Remove that by hand, or correct your variable."
            )
            plan.findings.append(Finding("foreign", message, fails=True))
        else:
            changes[key] = ours[key] = value
    return changes, ours
