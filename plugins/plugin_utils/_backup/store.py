"""Put a new backup in the directory on the controller, whole or not at all."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from ...module_utils._etcd.disk import read_disk
from ...module_utils._etcd.lock import PATIENCE
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.files import locked, rename
from ...module_utils._host.text import human_bytes
from .catalogue import Backup
from .contents import verified
from .record import Keys, Record, cluster_name, surplus, write_keys

_PARTIAL = ".npuops-backup-partial"


@contextmanager
def opened(directory: Path) -> Iterator[None]:
    """Keep other runs out of the directory, and remove what a killed one left."""
    try:
        directory.mkdir(0o700, parents=True, exist_ok=True)
        with locked(directory, PATIENCE):
            shutil.rmtree(directory / _PARTIAL, ignore_errors=True)
            (directory / _PARTIAL).mkdir(0o700)
            try:
                yield
            finally:
                shutil.rmtree(directory / _PARTIAL)
    except OSError as error:
        raise NpuopsError(
            f"Cannot store a backup in {directory} on the controller: {error.strerror}", "Correct etcd_backup_dir."
        ) from None


def check_room(directory: Path, size: int) -> None:
    nearest = next(path for path in (directory, *directory.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise NpuopsError(
            f"{nearest} on the controller is no directory that can be written", "Correct etcd_backup_dir."
        )
    if (free := read_disk(str(directory)).free) < size + (1 << 20):
        raise NpuopsError(
            f"{directory} on the controller has {human_bytes(free)} free, and the snapshot takes {human_bytes(size)}",
            "Free some space there. Older backups go only after a new one is verified.",
        )


def store(
    directory: Path,
    download: Callable[[Path], None],
    about: Mapping[str, Any],
    taken: datetime,
    keys: Mapping[str, Keys],
) -> tuple[Backup, Record]:
    """Call within `opened`. `about` is what the hosts said of the cluster."""
    backup = Backup.named(directory, cluster_name(about["members"]), taken)
    draft = Backup.named(directory / _PARTIAL, backup.series, taken)
    draft.path.touch(0o600)
    with _flushing(draft.path):
        download(draft.path)
        contents = verified(draft.path, "The snapshot that arrived")
    draft.path.chmod(0o600)
    record = Record(
        cluster=backup.series,
        **{name: about[name] for name in ("cluster_id", "authorities", "members", "version")},
        revision=contents.revision,
        taken=taken.isoformat(),
        size=contents.size,
        sha256=contents.sha256,
        keys_sha256=write_keys(draft.keys, keys),
    )
    record.write(draft.record)
    for source, target in ((draft.keys, backup.keys), (draft.path, backup.path), (draft.record, backup.record)):
        rename(source, target)
    return backup, record


@contextmanager
def _flushing(path: Path) -> Iterator[None]:
    """Write a file to disk while it arrives, so that little is left to wait for at the end."""
    done = threading.Event()

    def flush() -> None:
        with path.open("rb") as file:
            while not done.wait(0.2):
                os.fdatasync(file.fileno())
            os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as pool:
        flushed = pool.submit(flush)
        try:
            yield
        finally:
            done.set()
        flushed.result()


def prune(newest: Backup, record: Record, keep: int) -> list[Backup]:
    old = surplus(newest, record, keep)
    for backup in old:
        for path in (backup.keys, backup.path, backup.record):
            path.unlink(missing_ok=True)
    return old
