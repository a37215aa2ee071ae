"""A verified snapshot, in the form that etcd's own tools restore."""

from __future__ import annotations

import binascii
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import IO

from .._host.errors import NpuopsError
from .._host.files import locked, remove, rename
from .._host.text import human_bytes
from .cluster import Cluster, catch_up
from .disk import WAL_ROOM, data_disk, read_disk
from .etcdctl import SILENCE_TIMEOUT, UNFINISHED, own_etcdctl, save_into
from .lock import PATIENCE
from .retention import KEEP, TUNING, snapshot_name, surplus
from .survey import Member, Survey

SNAPSHOT_DIR = "/var/lib/npuops/snapshots"

_DIGEST_BYTES = 32
_PARTIAL = ".npuops-etcd-partial-"
# Flushed this often, so that etcd's own syncs never queue behind gigabytes of ours.
_FLUSH_BYTES = 16 << 20


@dataclass(frozen=True)
class Snapshot:
    path: str
    size: int
    sha256: str  # of the database, as it stands in the file's last 32 bytes
    seconds: float
    pruned: tuple[str, ...]
    through: str  # "etcdctl" or "gateway"


def check_room(cluster: Cluster, survey: Survey, directory: str, etcd_needs: int = WAL_ROOM) -> int:
    """Refuse a snapshot that does not fit. Returns how much of the disk has to stay free."""
    if os.path.exists(directory) and not os.path.isdir(directory):
        raise NpuopsError(f"The snapshot directory {directory} is a file", "Name a directory.")
    disk = read_disk(directory)
    data_disks = [data_disk(local.data_dir) for local in cluster.on_this_host]
    shared = any(other and other.device == disk.device for other in data_disks)
    # With less than a tenth of its disk free a kubelet evicts pods. A snapshot must not be what takes it there.
    tenth = disk.total // 10
    reserve = max(etcd_needs if shared else 0, tenth if disk.free > tenth else _FLUSH_BYTES)
    size = choose_source(cluster, survey).size
    if disk.free < size + reserve:
        raise NpuopsError(
            f"The disk of {directory} lacks room for a snapshot of {human_bytes(size)}: {human_bytes(disk.free)} "
            f"is free, and {human_bytes(reserve)} has to stay free for {'etcd' if shared else 'the host'}",
            "Free some space there, move older snapshots away, or name a snapshot directory on another disk.",
        )
    return reserve


def save_snapshot(
    cluster: Cluster,
    survey: Survey,
    directory: str = SNAPSHOT_DIR,
    keep: int = KEEP,
    etcd_needs: int = WAL_ROOM,
    purpose: str = TUNING,
) -> Snapshot:
    """Store a snapshot for root alone, then prune those of this cluster that are no longer a way back."""
    began = time.monotonic()
    source = choose_source(cluster, survey)
    try:
        os.makedirs(directory, 0o700, exist_ok=True)
        with locked(Path(directory), PATIENCE):
            for leftover in Path(directory).glob(_PARTIAL + "*"):  # of a run that was killed
                leftover.unlink()
            reserve = check_room(cluster, survey, directory, etcd_needs)
            if source.healthy:
                with cluster.gateway(source.url) as gateway:
                    catch_up(gateway)
            path = Path(directory, snapshot_name(survey.cluster_id, datetime.now(timezone.utc), purpose))
            through, digest = _fetch(cluster, source, path, reserve)
            pruned = _prune(path, keep)
    except NpuopsError as error:
        raise NpuopsError(f"The snapshot of {source.name} failed. {error.cause}", error.next_step) from error
    except (OSError, binascii.Error) as error:
        raise NpuopsError(
            f"Cannot store a snapshot in {directory}: {error}",
            "Run as root (become: true), or name another snapshot directory.",
        ) from error
    return Snapshot(str(path), path.stat().st_size, digest, time.monotonic() - began, pruned, through)


def _fetch(cluster: Cluster, source: Member, path: Path, reserve: int) -> tuple[str, str]:
    """Store a verified snapshot at `path`. Return the way that it came, and its digest."""
    directory = str(path.parent)
    # A container's etcdctl may not run on the host. A fault of the member or the disk shows again below.
    with suppress(NpuopsError, OSError), own_etcdctl(cluster, source) as tool:
        if tool:
            with _partial_file(directory) as (file, partial):
                with closing(save_into(tool, cluster, source, file, partial)) as blocks:
                    digest = copy_verified(blocks, _flusher(file, directory, reserve))
                os.fsync(file.fileno())
                rename(partial.with_suffix(""), path)
                return "etcdctl", digest
    with _partial_file(directory) as (file, partial), cluster.gateway(source.url) as gateway:
        messages, flush = gateway.stream("maintenance/snapshot", SILENCE_TIMEOUT), _flusher(file, directory, reserve)
        blobs = (binascii.a2b_base64(message.get("blob", "")) for message in messages)
        digest = copy_verified(blobs, lambda blob: (file.write(blob), flush(blob)))
        file.flush()
        os.fsync(file.fileno())
        rename(partial, path)
        return "gateway", digest


def copy_verified(blobs: Iterable[bytes], write: Callable[[bytes], object]) -> str:
    """Write a stream that ends with the SHA-256 of all before it, and return that digest."""
    digest = hashlib.sha256()
    tail = b""
    size = 0
    for blob in blobs:
        write(blob)
        size += len(blob)
        pending = tail + blob
        digest.update(memoryview(pending)[:-_DIGEST_BYTES])
        tail = pending[-_DIGEST_BYTES:]
    # A database is whole pages, and etcd's restore tells by the remainder that a digest follows.
    if size <= _DIGEST_BYTES or size % 512 != _DIGEST_BYTES or digest.digest() != tail:
        raise NpuopsError(
            f"The stream was cut short or damaged: its {size} bytes do not end with their digest",
            "Read the member's log, and run again.",
        )
    return digest.hexdigest()


def choose_source(cluster: Cluster, survey: Survey) -> Member:
    answering = [member for member in survey.voters if member.url]
    if not answering:
        raise NpuopsError("No etcd member answers, so there is none to take a snapshot of", "Start the members.")
    # This host's member spares the network, and a follower spares the leader.
    return min(answering, key=lambda member: (not member.healthy, not cluster.data_dir(member), member.leader))


@contextmanager
def _partial_file(directory: str) -> Iterator[tuple[IO[bytes], Path]]:
    descriptor, path = tempfile.mkstemp(UNFINISHED, _PARTIAL, dir=directory)
    try:
        with os.fdopen(descriptor, "r+b") as file:
            yield file, Path(path)
    finally:
        remove(Path(path))
        remove(Path(path.removesuffix(UNFINISHED)))


def _flusher(file: IO[bytes], directory: str, reserve: int) -> Callable[[bytes], None]:
    """Return what to call with each piece that has reached the file. It spares etcd's disk and memory."""
    unflushed = 0

    def flush(blob: bytes) -> None:
        nonlocal unflushed
        unflushed += len(blob)
        if unflushed < _FLUSH_BYTES:
            return
        unflushed = 0
        os.fdatasync(file.fileno())
        # The page cache is etcd's read cache.
        os.posix_fadvise(file.fileno(), 0, file.tell(), os.POSIX_FADV_DONTNEED)
        if read_disk(directory).free < reserve:
            raise NpuopsError(f"The disk of {directory} was filling up", "Free some space there, and run again.")

    return flush


def _prune(newest: Path, keep: int) -> tuple[str, ...]:
    paths = [newest.with_name(name) for name in surplus(os.listdir(newest.parent), newest.name, keep)]
    for path in paths:
        path.unlink()
    return tuple(map(str, paths))
