"""The report in Prometheus' text format, for the node exporter's textfile collector. No series is for one worker."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime

from .report import Report

Samples = list[tuple[Mapping[str, str], float | None]]


def render_metrics(report: Report) -> str:
    """Return the metrics, which are all gauges. A value that was not read has no sample."""
    lines = []
    for name, meaning, samples in _metrics(report):
        if known := [(labels, value) for labels, value in samples if value is not None]:
            lines += [f"# HELP npuops_{name} {meaning}", f"# TYPE npuops_{name} gauge"]
            lines += [f"npuops_{name}{_labels(labels)} {float(value)!r}" for labels, value in known]
    return "".join(f"{line}\n" for line in lines)


def _metrics(report: Report) -> Iterator[tuple[str, str, Samples]]:
    yield (
        "report_timestamp_seconds",
        "When the report was made.",
        [({}, datetime.fromisoformat(report.generated).timestamp())],
    )
    yield "findings", "Findings by level.", [({"level": level}, count) for level, count in report.counts.items()]
    yield "parts_not_read", "Parts of the cluster that the run did not read.", [({}, len(report.not_read))]

    fleet = [({"product": product}, workers) for product, workers in report.fleet.items()]
    for name, meaning, figure in (
        ("workers", "Workers in the run.", lambda worker: 1),
        ("workers_not_ready", "Workers whose Node is not Ready or is missing.", lambda worker: not worker.ready),
        ("workers_chips_not_read", "Workers whose chips were not read.", lambda worker: worker.chips is None),
        ("chips", "Chips on the workers that were read.", lambda worker: worker.chips or 0),
        ("chips_unhealthy", "Chips that are unhealthy.", lambda worker: worker.unhealthy_chips),
        ("chips_missing", "Chips that the product should have and does not.", lambda worker: worker.missing_chips),
    ):
        yield name, meaning, [(labels, sum(map(figure, workers))) for labels, workers in fleet]

    members = [({"member": member.name}, member) for member in report.etcd]
    yield "etcd_healthy", "1 if the member serves.", [(labels, one.state == "healthy") for labels, one in members]
    yield "etcd_file_bytes", "The size of the member's file.", [(labels, one.size) for labels, one in members]
    yield "etcd_free_bytes", "What a defrag would free.", [(labels, one.reclaimable) for labels, one in members]
    yield "etcd_quota_bytes", "The member's quota.", [(labels, one.quota) for labels, one in members]
    if backup := report.backup:
        yield "etcd_backup_found", "1 if etcd_backup_dir has a backup.", [({}, backup.taken is not None)]
        taken = datetime.fromisoformat(backup.taken).timestamp() if backup.taken else None
        yield "etcd_backup_timestamp_seconds", "When the newest backup was taken.", [({}, taken)]
        yield "etcd_backup_age_seconds", "Its age when the report was made.", [({}, backup.age_seconds)]

    rejected: Samples = [({"node": budget.name}, budget.rejected) for budget in report.masters]
    yield "apiserver_rejected_requests", "Requests rejected for load since the server started.", rejected
    # A Node may run two pods of one component, and a series must be unique.
    requests, throttled = Counter[tuple[str, str]](), dict[tuple[str, str], float]()
    for budget in report.masters:
        for usage in budget.components:
            requests[budget.name, usage.name] += usage.request
            if usage.throttled is not None:
                throttled[budget.name, usage.name] = max(usage.throttled, throttled.get((budget.name, usage.name), 0))
    places = [({"node": node, "component": name}, (node, name)) for node, name in requests]
    yield "cpu_request_cores", "The CPU request.", [(labels, requests[key] / 1000) for labels, key in places]
    meaning = "The share of periods in which a CPU limit held the component back."
    yield "cpu_throttled_ratio", meaning, [(labels, throttled.get(key)) for labels, key in places]


def _labels(labels: Mapping[str, str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items())
    return f"{{{pairs}}}" if pairs else ""
