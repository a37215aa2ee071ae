"""The Nodes' labels against the wanted ones, and the workers' NPUs."""

from collections.abc import Iterator, Sequence

from ...module_utils._npu.products import PRODUCTS
from .._inventory.inventory import some
from .._labels.model import NodePlan
from .._labels.status import Status
from .report import DRIFT, FAULT, LEVELS, WARNING, Finding, Report, Worker

NOT_READY_SHARE = 0.1
_ABOUT_HARDWARE = ("hardware", "conflict", "no_npu", "unverified", "undetected")


def add_workers(report: Report, plans: Sequence[NodePlan]) -> list[Finding]:
    """Put the workers in the report, and return the findings about all Nodes."""
    findings: list[Finding] = []
    for plan in plans:
        own = list(node_findings(plan))
        findings += own
        if plan.host.worker:
            report.workers.append(worker(plan, own))
    if count := sum(plan.host.is_recalled for plan in plans):
        report.notes.append(
            f"{count:,} unchanged worker(s) were not probed: the device plugin reports their chips' health, "
            "and their product and driver are from the last probe."
        )
    report.not_read += not_read(report.workers)
    return [*findings, *fleet_findings(report.workers)]


def node_findings(plan: NodePlan) -> Iterator[Finding]:
    where = (plan.host.name,)
    for key, wanted in plan.changes.items():
        present = plan.present.get(key)
        if present is None:
            text = f"The label {key}={wanted} is missing"
        else:
            text = f"The label {key} is {present}, and should be {wanted or 'absent'}"
        yield Finding(DRIFT, "labels", f"{text}. Run site.yml.", where)
    for name, wanted in plan.taint_changes.items():
        should = "absent" if wanted is None else f"set to '{wanted}'"
        yield Finding(DRIFT, "labels", f"The taint {name} should be {should}. Run site.yml.", where)
    for kind, message, fails in plan.findings:
        level = FAULT if kind in ("undetected", "other_cluster") else DRIFT if fails or kind == "kept" else WARNING
        subject = "NPUs" if kind in _ABOUT_HARDWARE else "labels"
        yield Finding(level, subject, message[:1].upper() + message[1:], where)
    if plan.node and not plan.node.status.ready and not plan.host.retired:
        yield Finding(WARNING, "Node", "It is not Ready.", where)
    if plan.host.worker and plan.node:
        # What a probe finds is among the plan's findings.
        npu, status = plan.host.npu, plan.node.status
        if (unhealthy := status.chips - status.healthy_chips) > (npu["unhealthy_chips"] if npu else 0):
            text = f"The device plugin reports {unhealthy} of {status.chips} chips unhealthy."
            yield Finding(WARNING, "NPUs", text, where)
        chips, _unhealthy, missing = _chips(plan)
        if missing and not npu:
            yield Finding(WARNING, "NPUs", f"The device plugin reports {chips} chips, {missing} too few.", where)


def worker(plan: NodePlan, findings: list[Finding]) -> Worker:
    chips, unhealthy, missing = _chips(plan)
    return Worker(
        name=plan.host.name,
        product=" or ".join(plan.products) or plan.host.declared or "not settled",
        level=min((finding.level for finding in findings), key=LEVELS.index, default=None),
        chips=chips,
        unhealthy_chips=unhealthy,
        missing_chips=missing,
        accelerator_type=plan.present.get("accelerator-type"),
        kubelet=(plan.node.status.kubelet or None) if plan.node else None,
        driver=plan.host.npu["driver_version"] if plan.host.npu else None,
        ready=plan.node.status.ready if plan.node else None,
    )


def fleet_findings(workers: Sequence[Worker]) -> Iterator[Finding]:
    """Yield a fault if many workers are not Ready. A few are only a warning."""
    down = [worker for worker in workers if worker.ready is False]
    if down and len(down) >= NOT_READY_SHARE * len(workers):
        text = (
            f"{len(down):,} of {len(workers):,} workers are not Ready. Check their kubelets and their way to the API."
        )
        yield Finding(FAULT, "fleet", text)


def not_read(workers: Sequence[Worker]) -> Iterator[str]:
    if names := [worker.name for worker in workers if worker.chips is None]:
        yield f"the chips of {len(names):,} of {len(workers):,} workers ({some(names, 4)})"


def _chips(plan: NodePlan) -> tuple[int | None, int, int]:
    """Return how many chips there are, are unhealthy and are missing, from a probe or else the device plugin."""
    status = plan.node.status if plan.node else Status()
    chips, unhealthy = status.chips, max(0, status.chips - status.healthy_chips)
    if npu := plan.host.npu:
        chips = npu["chip_count"]
        unhealthy = min(chips, max(unhealthy, npu["unhealthy_chips"]))
    elif not chips:
        return None, 0, 0
    expected = PRODUCTS[plan.host.declared].chips if plan.host.declared else None
    return chips, unhealthy, max(0, (expected or 0) - chips)
