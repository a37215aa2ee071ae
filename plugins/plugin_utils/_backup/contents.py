"""What a snapshot file says about itself."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils._etcd.bolt import Database
from ...module_utils._etcd.keys import fingerprints
from ...module_utils._host.errors import NpuopsError

_DIGEST_BYTES = 32
_ANOTHER = "Use another backup, or take one with `etcdctl snapshot save`."
# Every API server writes its client authority here.
_AUTHORITY = b"/registry/configmaps/kube-system/extension-apiserver-authentication"
_ENCRYPTED = re.compile(rb"k8s:enc:(?:aescbc|aesgcm|secretbox):v1:([^:]+):")
_REVISION_BYTES = 17  # a deletion has one more


@dataclass(frozen=True)
class Contents:
    sha256: str
    size: int
    revision: int
    last_write: int
    release: str
    members: dict[str, list[str]]  # each voter's peer URLs


@dataclass(frozen=True)
class Kubernetes:
    authorities: list[str] = field(default_factory=list)
    encryption_keys: list[str] = field(default_factory=list)


def verified(path: Path, name: str) -> Contents:
    """Check the digest at the file's end, and read it. `name` is what the user calls the file."""
    with _reading(name), path.open("rb") as file:
        size = path.stat().st_size
        if size % 512 != _DIGEST_BYTES:
            raise NpuopsError(f"{name} is cut short or is no snapshot: it does not end with a digest", _ANOTHER)
        digest = hashlib.sha256()
        while block := file.read(min(1 << 18, size - _DIGEST_BYTES - file.tell())):
            digest.update(block)
        if digest.digest() != file.read():
            raise NpuopsError(f"{name} is damaged: it does not match the digest at its end", _ANOTHER)
        database = Database(file)
        members = [json.loads(member) for member in database.table(b"members").values()]
        return Contents(
            sha256=digest.hexdigest(),
            size=size,
            revision=database.revision,
            last_write=database.last_write,
            release=database.table(b"cluster").get(b"clusterVersion", b"").decode().rpartition(".")[0],
            members={one["name"]: one["peerURLs"] for one in members if one.get("name") and not one.get("isLearner")},
        )


def kubernetes_in(path: Path, name: str) -> Kubernetes:
    """Find which cluster's objects these are, and which keys they are encrypted with. It visits every entry."""
    authority, keys = b"", {}
    with _reading(name), path.open("rb") as file:
        database = Database(file)
        for entry in database.entries(b"key"):
            head = database.value(entry, 1024)
            key = _key_in(head)
            if key == _AUTHORITY and len(entry.key) == _REVISION_BYTES:
                authority = database.value(entry)
            # The encrypted value follows the key and three short numbers.
            if encrypted := _ENCRYPTED.search(head[len(key) :].partition(b"k8s\0")[0]):
                keys[key] = encrypted[1].decode(errors="replace")
            else:
                keys.pop(key, None)
    return Kubernetes(fingerprints([authority]), sorted(set(keys.values())))


def _key_in(message: bytes) -> bytes:
    """Return the first field of a protobuf message, whose length takes one or two bytes."""
    if len(message) < 3:
        return b""
    return message[2 : 2 + message[1]] if message[1] < 128 else message[3 : 3 + message[1] - 128 + message[2] * 128]


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NpuopsError(f"Cannot read {name}: {error.strerror}", "Run as the user who owns it.") from None
    except (ValueError, LookupError) as error:
        raise NpuopsError(f"{name} is not a snapshot of etcd: {error}", _ANOTHER) from None
