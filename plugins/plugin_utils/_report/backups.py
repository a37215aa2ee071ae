"""The age of the newest etcd backup on the controller."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from ...module_utils._host.errors import NpuopsError
from .._backup.catalogue import newest_backup
from .report import TIME, WARNING, Backup, Finding, Report, merged


def add_backup(report: Report, directory: Path) -> None:
    report.findings = merged([*report.findings, *_look(report, directory)])


def _look(report: Report, directory: Path) -> Iterator[Finding]:
    report.backup = Backup(str(directory))
    try:
        newest = newest_backup(directory)
    except NpuopsError as error:
        report.not_read.append("the backups")
        yield Finding(WARNING, "backups", str(error))
        return
    if newest is None:
        yield Finding(WARNING, "backups", f"{directory} has no backup of etcd. Run backup_etcd.yml.")
        return
    age = datetime.fromisoformat(report.generated) - newest.taken
    report.backup = Backup(str(directory), str(newest.path), f"{newest.taken:{TIME}}", max(0, int(age.total_seconds())))
