"""Apply the label plans."""

import threading
import time
from collections.abc import Collection, Sequence

from .._kube.api import ApiError, Json
from .assess import Planner
from .cluster import Cluster
from .model import Finding, Node, NodePlan
from .site_values import RECORD, record_text, taint_name, taint_object

_REGISTRATION_SECONDS = 15
_PROGRESS_SECONDS = 5
_MOST_CONFLICTS = 10


def label_nodes(cluster: Cluster, planner: Planner, scope: Collection[str], check_mode: bool) -> list[NodePlan]:
    """Label the Nodes that exist, then those that register in time. Returns what was done for each host."""

    def label(hosts: Collection[str]) -> dict[str, NodePlan]:
        plans = planner.plan(hosts)
        return {plan.host.name: plan for plan in (plans if check_mode else _apply(cluster, planner, plans))}

    def absent() -> set[str]:
        return {name for name, plan in done.items() if any(finding.kind == "no_node" for finding in plan.findings)}

    deadline = time.monotonic() + _REGISTRATION_SECONDS
    done = label(scope)
    if absent():
        cluster.say(f"Waiting up to {_REGISTRATION_SECONDS} s for the Nodes of {len(absent())} host(s) to register.")
    while absent():
        time.sleep(max(0, min(2, deadline - time.monotonic())))
        done |= label(absent())
        if time.monotonic() >= deadline:
            break
    return list(done.values())


def _apply(cluster: Cluster, planner: Planner, plans: Sequence[NodePlan]) -> list[NodePlan]:
    pending = [plan for plan in plans if plan.needs_patch]
    lock = threading.Lock()
    count, last_said = 0, time.monotonic()

    def apply_and_count(plan: NodePlan) -> NodePlan:
        nonlocal count, last_said
        outcome = _apply_one(cluster, planner, plan)
        with lock:
            count += 1
            if time.monotonic() - last_said >= _PROGRESS_SECONDS:
                last_said = time.monotonic()
                cluster.say(f"Labelling: {count} of {len(pending)} Nodes done.")
        return outcome

    return [plan for plan in plans if not plan.needs_patch] + cluster.api.map(apply_and_count, pending)


def _patch(plan: NodePlan, node: Node) -> Json:
    """Return one merge patch with the labels, the taints and the records."""
    patch: Json = {"metadata": {"resourceVersion": node.version, "labels": plan.changes}}
    annotations = dict(plan.hardware_change)
    if plan.record is not None and plan.record != node.recorded:
        annotations[RECORD] = record_text(plan.record)
    if annotations:
        patch["metadata"]["annotations"] = annotations
    if plan.taint_changes:
        others = [taint for taint in node.taints if taint_name(taint) not in plan.taint_changes]
        ours = [taint_object(name, value) for name, value in plan.taint_changes.items() if value is not None]
        patch["spec"] = {"taints": others + ours}
    return patch


def _apply_one(cluster: Cluster, planner: Planner, plan: NodePlan) -> NodePlan:
    conflicts = 0
    try:
        while plan.node and plan.needs_patch:
            try:
                cluster.patch(plan.node, _patch(plan, plan.node))
                break
            except ApiError as error:
                conflicts += 1
                if error.status != 409 or conflicts == _MOST_CONFLICTS:
                    raise
            # The Node has changed, and perhaps in a label that decides the plan.
            time.sleep(0.05 * (conflicts - 1))
            fresh = planner.plan_again(plan.host, plan.node.name)
            if fresh.present == plan.after and not fresh.needs_patch:
                break  # our own patch, whose reply was lost
            plan = fresh
    except ApiError as error:
        failure = Finding("api", f"it was not labelled. {error}", fails=True)
        return NodePlan(plan.host, plan.node, plan.products, findings=[*plan.findings, failure])
    return plan
