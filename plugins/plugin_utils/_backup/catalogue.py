"""The backups in a directory on the controller.

A backup is three files with one stem: the snapshot, the hosts' keys, and the record. The record is written last, so a
backup without one was never verified.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ...module_utils._host.errors import NpuopsError

_TIME = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"npuops-backup-([0-9a-f]+)-(\d{8}T\d{6}\.\d{6}Z)\.db")


@dataclass(frozen=True, order=True)
class Backup:
    taken: datetime
    # The cluster's name.
    series: str
    path: Path

    @classmethod
    def named(cls, directory: Path, series: str, taken: datetime) -> Backup:
        return cls(taken, series, directory / f"npuops-backup-{series}-{taken.astimezone(UTC):{_TIME}}.db")

    @property
    def record(self) -> Path:
        return self.path.with_suffix(".json")

    @property
    def keys(self) -> Path:
        return self.path.with_suffix(".tar")


def backups(directory: Path) -> list[Backup]:
    """Return the finished backups, oldest first. A missing directory has none."""
    found = []
    try:
        for path in directory.iterdir():
            if match := _NAME.fullmatch(path.name):
                with suppress(ValueError):  # no such date
                    found.append(Backup(datetime.strptime(match[2], _TIME).replace(tzinfo=UTC), match[1], path))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise NpuopsError(
            f"Cannot list the backups in {directory} on the controller: {error.strerror}",
            "Correct etcd_backup_dir, or run as the user who takes the backups.",
        ) from None
    return sorted(backup for backup in found if backup.record.is_file())


def newest_backup(directory: Path) -> Backup | None:
    return max(backups(directory), default=None)
