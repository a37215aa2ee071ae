"""Room on a disk, and how much of it etcd needs."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass

# Two segments of the write-ahead log, which etcd allocates whole and dies without.
WAL_ROOM = 128 << 20


@dataclass(frozen=True)
class Disk:
    device: int
    free: int  # for ordinary users: etcd need not run as root
    total: int


def read_disk(path: str) -> Disk:
    """Return the disk that holds `path`, or would hold it."""
    path = os.path.abspath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    usage = shutil.disk_usage(path)
    return Disk(os.stat(path).st_dev, usage.free, usage.total)


def data_disk(data_dir: str) -> Disk | None:
    """Return the disk of a member's database, or None if the database is not there."""
    database = os.path.join(data_dir, "member", "snap", "db")
    return read_disk(database) if os.path.exists(database) else None


def defrag_room(in_use: int) -> int:
    """Return the free space that a defrag needs.

    A defrag writes a copy of the live data beside the file, and fills its pages to nine tenths.
    """
    return in_use * 10 // 9 + WAL_ROOM
