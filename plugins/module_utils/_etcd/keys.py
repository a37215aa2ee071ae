"""The certificates, keys and encryption configuration without which a snapshot is of no use."""

from __future__ import annotations

import base64
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from .._host.files import replacing

ENCRYPTION = "encryption-provider-config"
_FILE_FLAG = re.compile(r".*(?:(?:ca|cert|key)-?file|client-certificate|client-key)|" + ENCRYPTION)
_KEY_SUFFIXES = (".crt", ".key", ".pem", ".pub")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END")


def key_files(flags: Mapping[str, str], locate: Callable[[str], str]) -> dict[str, str]:
    """Map the files that flags name, and the keys beside each authority, to where we find them."""
    named = {path: locate(path) for flag, path in flags.items() if _FILE_FLAG.fullmatch(flag) and path.startswith("/")}
    for authority in (path for flag, path in flags.items() if path in named and re.search("ca-?file", flag)):
        for path in Path(named[authority]).parent.glob("*"):
            if path.suffix in _KEY_SUFFIXES and not path.is_symlink():
                named.setdefault(os.path.join(os.path.dirname(authority), path.name), str(path))
    return {name: path for name, path in named.items() if os.path.isfile(path)}


def read_key(path: str) -> dict[str, Any]:
    stat, content = os.stat(path), base64.b64encode(Path(path).read_bytes()).decode()
    return {"content": content, "mode": stat.st_mode & 0o777, "uid": stat.st_uid, "gid": stat.st_gid}


def write_key(path: Path, key: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        os.fchown(file.fileno(), key["uid"], key["gid"])
        os.fchmod(file.fileno(), key["mode"])
        file.write(base64.b64decode(key["content"]))


def fingerprints(texts: Iterable[bytes]) -> list[str]:
    """Return a digest of each PEM certificate in these texts."""
    bodies = {b"".join(body.split()) for text in texts for body in _CERTIFICATE.findall(text)}
    return sorted(hashlib.sha256(body).hexdigest() for body in bodies)
