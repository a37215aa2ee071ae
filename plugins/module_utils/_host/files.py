"""Write files atomically, and move a manifest in and out of the kubelet's directory."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import NpuopsError

MAX_MANIFEST_BYTES = 256 * 1024


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a new file that only its owner can read. It takes the place of `path` once it is whole and on the disk."""
    partial = path.with_name(f".{path.name.lstrip('.')}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename(partial, path)
    finally:
        remove(partial)


def write_durably(path: Path, text: str, like: Path | None = None) -> None:
    """Write a file atomically. Only its owner can read it, unless `like` gives the mode, owner and label."""
    with replacing(path) as file:
        if like is not None:
            os.chown(file.name, like.stat().st_uid, like.stat().st_gid)
            shutil.copystat(like, file.name)
        file.write(_encoded(text))


def remove(path: Path) -> None:
    with suppress(NotADirectoryError):
        path.unlink(missing_ok=True)


def read_manifest(path: Path) -> str | None:
    if path.is_symlink():
        raise NpuopsError(
            f"{path} is a symbolic link, whose target the kubelet does not watch", "Make it a plain file."
        )
    if not path.is_file():
        return None
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise NpuopsError(f"{path} is larger than {MAX_MANIFEST_BYTES // 1024} KiB", "Check that it is a manifest.")
    try:
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise NpuopsError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None


def read_pod_files(directory: Path) -> dict[str, str]:
    """Return the files that the kubelet may run. It reads each one whose name does not start with a dot."""
    files = (path for path in sorted(directory.glob("[!.]*")) if path.is_file())
    texts = {
        str(path): path.read_text("utf-8", "replace") for path in files if path.stat().st_size <= MAX_MANIFEST_BYTES
    }
    return {path: text for path, text in texts.items() if "Pod" in text}


def park(manifest: Path, text: str, like: Path | None) -> None:
    """Write `text` beside the manifest under a name the kubelet skips, so that going live takes no disk space."""
    write_durably(_parked(manifest, text), text, like)


def take_out(manifest: Path) -> None:
    text = read_manifest(manifest)
    if text is not None:
        rename(manifest, _parked(manifest, text))


def put_in(manifest: Path, text: str) -> None:
    if not _parked(manifest, text).exists():
        park(manifest, text, manifest if manifest.exists() else None)
    rename(_parked(manifest, text), manifest)


def clear_parked(manifest: Path) -> None:
    for path in manifest.parent.iterdir():
        if path.name.startswith(f".{manifest.name}.npuops-"):
            remove(path)


@contextmanager
def locked(directory: Path, patience: float) -> Iterator[None]:
    """Lock the directory itself: no file is left, and the lock ends with the last process that holds it."""
    deadline = time.monotonic() + patience
    handle = os.open(directory, os.O_RDONLY)
    try:
        while not _try_lock(handle):
            if time.monotonic() >= deadline:
                raise NpuopsError(f"Another run is changing {directory}", "Let it finish, then run again.")
            time.sleep(0.2)
        yield
    finally:
        os.close(handle)


def _try_lock(handle: int) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _parked(manifest: Path, text: str) -> Path:
    return manifest.with_name(f".{manifest.name}.npuops-{hashlib.sha256(_encoded(text)).hexdigest()[:12]}")


def rename(source: Path, target: Path) -> None:
    os.replace(source, target)
    handle = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
