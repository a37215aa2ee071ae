"""The report's figures as the table and the page both word them."""

from collections import Counter
from collections.abc import Iterable

from ...module_utils._host.text import human_bytes
from .report import DRIFT, FAULT, WARNING, Budget, Member, Report, Usage, Worker

UNKNOWN = "-"
CPU_HEADER = ("Component", "Request", "Share if all busy", "Limit", "Throttled")
ETCD_HEADER = ("etcd member", "State", "File", "Quota", "Full", "Defrag frees")
WORKER_HEADER = ("Worker", "Product", "Node", "Chips", "Finding", "Driver")
FLEET_HEADER = ("Product", "Nodes", "Chips", "Unhealthy", "Missing", "Nodes to look at")


def cores(millicores: int) -> str:
    return f"{millicores / 1000:g}"


def tally(report: Report) -> str:
    nouns = {FAULT: "fault", DRIFT: "difference", WARNING: "warning"}
    parts = [f"{count:,} {nouns[level]}{'s' * (count > 1)}" for level, count in report.counts.items() if count]
    return ", ".join(parts) or "nothing needs attention"


def cpu_row(usage: Usage) -> tuple[str, ...]:
    request = cores(usage.request) + (f" (plan {cores(usage.planned)})" if usage.planned != usage.request else "")
    throttled = "not read" if usage.throttled is None else f"{usage.throttled:.1%}" if usage.limit else UNKNOWN
    share = "not a pod" if usage.share is None else f"{usage.share:.0%}"
    return usage.name, request, share, cores(usage.limit) if usage.limit else "none", throttled


def rejections(budget: Budget) -> str:
    return "" if budget.rejected is None else f"{budget.rejected:,} rejected for load, {budget.served:,} served"


def etcd_row(member: Member) -> tuple[str, ...]:
    state = member.state + ", leader" * member.leader
    if member.size is None:
        return member.name, state, *[UNKNOWN] * 4
    quota, full = (
        (human_bytes(member.quota), f"{member.size / member.quota:.0%}") if member.quota else ("none", UNKNOWN)
    )
    return member.name, state, human_bytes(member.size), quota, full, human_bytes(member.reclaimable or 0)


def fleet_row(product: str, workers: list[Worker]) -> tuple[str, ...]:
    read = [worker for worker in workers if worker.chips is not None]
    columns = zip(*((worker.chips or 0, worker.unhealthy_chips, worker.missing_chips) for worker in read), strict=True)
    chips = [f"{sum(column):,}" for column in columns] or [UNKNOWN] * 3
    if 0 < len(read) < len(workers):
        chips[0] += f" on the {len(read):,} that were read"
    return product, f"{len(workers):,}", *chips, f"{sum(worker.level is not None for worker in workers):,}"


def worker_row(worker: Worker) -> tuple[str, ...]:
    chips = "not read" if worker.chips is None else str(worker.chips)
    troubles = {"unhealthy": worker.unhealthy_chips, "missing": worker.missing_chips}
    chips += "".join(f", {count} {trouble}" for trouble, count in troubles.items() if count)
    state = {True: "Ready", False: "not Ready", None: "no Node"}[worker.ready]
    return worker.name, worker.product, state, chips, worker.level or "none", worker.driver or UNKNOWN


def about(report: Report) -> str:
    size = f"{report.cards:,} cards, tier {report.tier:,}" if report.cards is not None else None
    return " · ".join(filter(None, (report.server, size, report.generated.replace("T", " ").replace("Z", " UTC"))))


def backup(report: Report) -> list[str]:
    if report.backup is None or report.backup.age_seconds is None:
        return []
    return [f"The newest backup of etcd is {duration(report.backup.age_seconds)} old: {report.backup.path}"]


def duration(seconds: int) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    return next((f"{seconds // size:,} {unit}" for unit, size in units if seconds >= 2 * size), "under 2 minutes")


def not_read(report: Report) -> list[str]:
    return [f"Not read: {'; '.join(report.not_read)}."] if report.not_read else []


def spread(values: Iterable[str | None], most: int = 4) -> str:
    """Return each value with its count, such as "v1.34.3 (1,200), v1.33.1 (50)", or the one that all share."""
    counts = Counter(filter(None, values))
    if len(counts) < 2:
        return next(iter(counts), UNKNOWN)
    shown = ", ".join(f"{value} ({count:,})" for value, count in counts.most_common(most))
    return shown + (f" and {len(counts) - most:,} more" if len(counts) > most else "")
