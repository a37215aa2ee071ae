"""A report with something in every part."""

from ansible_collections.npuops.cluster.plugins.plugin_utils._report.report import (
    Backup,
    Budget,
    Finding,
    Member,
    Report,
    Setting,
    Usage,
    Worker,
)

GI = 1024**3


def full_report(count, name="npu"):
    workers = [
        Worker(f"{name}-{n:05}", "atlas_800t_a2", None, 8, 0, 0, "module-910b-8", "v1.34.3", "25.2.0", True)
        for n in range(count)
    ]
    workers[1] = Worker(f"{name}-00001", "atlas_800t_a2", "warning", 7, 2, 1, None, None, None, False)
    workers[2] = Worker(f"{name}-00002", "atlas_800t_a2", None, None, 0, 0, None, None, None, True)
    usages = [
        Usage("kube-apiserver", 35000, 35000, 0.6, None, 0, 0),
        *[Usage("volcano-scheduler", 500, 500, 0.01, 500, 100, 25)] * 2,
    ]
    findings = [
        Finding("fault", "etcd", "The member is down.", (name,)),
        Finding("drift", "labels", "A label is missing.", tuple(f"far{n}" for n in range(200))),
    ]
    return Report(
        "2027-01-05T10:00:00Z",
        server="https://192.0.2.1:6443",
        cards=10000,
        tier=10000,
        findings=findings + [Finding("warning", "NPUs", f"Trouble number {n}.") for n in range(30)],
        not_read=["the chips of 1 worker"],
        masters=[Budget(name, 96000, 300, usages, 1000, 3)],
        etcd=[Member(name, "healthy", True, "3.5.16", 7 * GI, GI, 8 * GI), Member("m2", "down", False, *[None] * 4)],
        backup=Backup("/backups", f"/backups/{name}.db", "1969-12-01T10:00:00Z", 3 * 86400),
        workers=workers,
        plan=[
            Setting("etcd", name, "--quota-backend-bytes", None, "8589934592", f"Reason number {n}.") for n in range(40)
        ],
    )
