"""The record and the keys that are stored beside a backup's snapshot, and which backups may go."""

import base64
import hashlib
import io
import json
import os
import tarfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from ...module_utils._etcd.gateway import normal_url
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.files import write_durably
from .catalogue import Backup, backups

FORMAT = 1
Members = Mapping[str, Iterable[str]]
Keys = dict[str, dict[str, Any]]  # by path on the host


@dataclass(frozen=True)
class Record:
    cluster: str
    cluster_id: str
    authorities: list[str]  # of etcd
    members: dict[str, list[str]]
    version: str
    revision: int
    taken: str
    size: int
    sha256: str
    keys_sha256: str

    def write(self, path: Path) -> None:
        write_durably(path, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n")

    def is_of_same_cluster(self, other: Record) -> bool:
        return bool(peers(self.members) & peers(other.members)) and not differ(self.authorities, other.authorities)


def peers(members: Members) -> set[str]:
    return {normal_url(url) for urls in members.values() for url in urls if url.startswith("http")}


def cluster_name(members: Members) -> str:
    """Return a name for the cluster. Unlike etcd's cluster ID, it survives a restore and the loss of all data."""
    return hashlib.sha256(" ".join(sorted(peers(members))).encode()).hexdigest()[:12]


def differ(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    """Return whether both sides name their authorities, and share none."""
    ours, theirs = set(ours), set(theirs)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def read_record(snapshot: Path) -> Record | None:
    """Return None for a plain snapshot."""
    path = snapshot.with_suffix(".json")
    if not snapshot.name.startswith("npuops-backup-") or not os.path.exists(path):
        return None
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise NpuopsError(f"{path} was written by a later release of npuops.cluster", "Use that release.")
        return Record(**{field.name: content[field.name] for field in fields(Record)})
    except OSError, ValueError, LookupError, TypeError:
        raise NpuopsError(
            f"{path} is damaged or cannot be read", "Use another backup, or move it away to restore the snapshot alone."
        ) from None


def write_keys(path: Path, hosts: Mapping[str, Keys]) -> str:
    """Write a tar file with a directory for each host, and return its digest."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for host, keys in hosts.items():
            for name, key in sorted(keys.items()):
                entry, content = tarfile.TarInfo(host + name), base64.b64decode(key["content"])
                entry.size, entry.mode, entry.uid, entry.gid = len(content), key["mode"], key["uid"], key["gid"]
                archive.addfile(entry, io.BytesIO(content))
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(buffer.getvalue())
        file.flush()
        os.fsync(file.fileno())
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def read_keys(snapshot: Path, host: str) -> Keys:
    """Return one host's keys. A plain snapshot has none, nor has a backup whose keys are kept elsewhere."""
    path, record = snapshot.with_suffix(".tar"), read_record(snapshot)
    if not record or not path.exists():
        return {}
    if not os.access(path, os.R_OK) or hashlib.sha256(path.read_bytes()).hexdigest() != record.keys_sha256:
        raise NpuopsError(
            f"{path} is damaged or cannot be read", "Use another backup, or move it away if the hosts have their keys."
        )
    keys: Keys = {}
    with tarfile.open(path) as archive:
        for entry in archive:
            if entry.name.startswith(f"{host}/") and (file := archive.extractfile(entry)):
                about = {"mode": entry.mode, "uid": entry.uid, "gid": entry.gid}
                keys[entry.name.removeprefix(host)] = {"content": base64.b64encode(file.read()).decode(), **about}
    return keys


def surplus(newest: Backup, record: Record, keep: int) -> list[Backup]:
    """Return the same cluster's backups that may go. The new one stays whatever its date."""
    earlier = []
    for backup in backups(newest.path.parent):
        with suppress(NpuopsError):  # what we cannot read is not ours to delete
            if backup != newest and (other := read_record(backup.path)) and record.is_of_same_cluster(other):
                earlier.append(backup)
    return earlier[: max(len(earlier) - keep + 1, 0)]
