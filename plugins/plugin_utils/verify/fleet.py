"""The Nodes' labels against the wanted ones, and the workers' NPUs."""

import re
from collections.abc import Iterator

from ...module_utils.npu.products import PRODUCTS
from ..kube.api import Json
from ..labels.model import NodePlan
from ..sizing.fit import amounts
from .report import DRIFT, FAULT, LEVELS, WARNING, Finding, Worker

_WHOLE_CHIPS = re.compile(r"huawei\.com/(Ascend\d+\w*|npu)")
_ABOUT_HARDWARE = ("hardware", "conflict", "no_npu", "unverified", "undetected")


def node_findings(plan: NodePlan, node: Json) -> Iterator[Finding]:
    where = (plan.host.name,)
    for key, wanted in plan.changes.items():
        present = plan.present.get(key)
        if present is None:
            text = f"The label {key}={wanted} is missing"
        else:
            text = f"The label {key} is {present}, and should be {wanted or 'absent'}"
        yield Finding(DRIFT, "labels", f"{text}. Run site.yml.", where)
    for kind, message, fails in plan.findings:
        level = FAULT if kind in ("undetected", "other_cluster") else DRIFT if fails or kind == "kept" else WARNING
        subject = "NPUs" if kind in _ABOUT_HARDWARE else "labels"
        yield Finding(level, subject, message[:1].upper() + message[1:], where)
    status = node.get("status", {})
    if any(one["type"] == "Ready" and one["status"] != "True" for one in status.get("conditions", ())):
        yield Finding(WARNING, "Node", "It is not Ready.", where)
    if plan.host.worker and not plan.host.npu:
        chips, unhealthy, missing = _chips(plan, node)
        if unhealthy:
            yield Finding(WARNING, "NPUs", f"The device plugin reports {unhealthy} of {chips} chips unhealthy.", where)
        if missing:
            yield Finding(WARNING, "NPUs", f"The device plugin reports {chips} chips, {missing} too few.", where)


def worker(plan: NodePlan, node: Json, findings: list[Finding]) -> Worker:
    chips, unhealthy, missing = _chips(plan, node)
    return Worker(
        name=plan.host.name,
        product=" or ".join(plan.products) or plan.host.declared or "not settled",
        level=min((finding.level for finding in findings), key=LEVELS.index, default=None),
        chips=chips,
        unhealthy_chips=unhealthy,
        missing_chips=missing,
        accelerator_type=plan.present.get("accelerator-type"),
        kubelet=node.get("status", {}).get("nodeInfo", {}).get("kubeletVersion") or None,
        driver=plan.host.npu["driver_version"] if plan.host.npu else None,
    )


def _chips(plan: NodePlan, node: Json) -> tuple[int | None, int, int]:
    """How many there are, are unhealthy and are missing: from the host if it was read, else from the device plugin."""
    if npu := plan.host.npu:
        chips = npu["chip_count"] or 0
        unhealthy = sum(chip["health"] not in ("OK", None) for chip in npu["chips"])
    else:
        capacity, allocatable = (_whole_chips(node.get("status", {}).get(kind)) for kind in ("capacity", "allocatable"))
        if not capacity:
            return None, 0, 0
        chips, unhealthy = capacity, max(0, capacity - allocatable)
    expected = PRODUCTS[plan.host.declared].chips if plan.host.declared else None
    return chips, unhealthy, max(0, (expected or 0) - chips)


def _whole_chips(resources: Json | None) -> int:
    return sum(
        amounts({name: count for name, count in (resources or {}).items() if _WHOLE_CHIPS.fullmatch(name)}).values()
    )
