"""Store a host's backups, its original values, and the journal of a change."""

from __future__ import annotations

import glob
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from .._host.errors import NpuopsError
from .._host.files import remove, rename, write_durably
from .edit import Edit

# Format 2 adds to the originals the values that we applied and whether a role did, and the etcd member to the journal.
FORMAT = 2
READABLE_FORMATS = (1, 2)
# A manifest is written right after its backup.
_WRITE_SECONDS = 2
# At boot systemd copies a file to a path that is missing, which covers a power cut while a manifest is out.
BOOT_RULES = Path("/etc/tmpfiles.d/npuops-manifests.conf")


class Store:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._journal = directory / "journal.json"
        self._originals = directory / "originals.json"
        self._next_originals = directory / "originals.next.json"

    def back_up(self, edit: Edit) -> Path:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        backup = self.directory / f"{edit.file.name}.{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}"
        write_durably(backup, edit.before.text)
        return backup

    def begin(self, edits: Sequence[Edit], backups: Mapping[str, Path]) -> None:
        """Write the journal and the next originals. `backups` are restored at boot if their manifest is missing."""
        originals = self.originals()
        originals.update({edit.path: merge_originals(originals.get(edit.path, {}), edit.originals) for edit in edits})
        originals = {path: values for path, values in originals.items() if values}

        def merged(recorded: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
            return {
                path: merge_applied(recorded.get(path, {}), changes.get(path, {}), originals[path])
                for path in originals
            }

        authors = {
            edit.path: {
                section: dict.fromkeys(names, (None, edit.by_role)) for section, names in edit.originals.items()
            }
            for edit in edits
        }
        applied = merged(self.applied(), {edit.path: edit.originals for edit in edits})
        _write(self._next_originals, manifests=originals, applied=applied, by_role=merged(self.by_role(), authors))
        _write(self._journal, edits=[asdict(edit) for edit in edits])
        if backups and BOOT_RULES.parent.is_dir():
            rules = (f'C "{path}" 0600 root root - {backup}\n'.replace("%", "%%") for path, backup in backups.items())
            write_durably(BOOT_RULES, "".join(rules))

    def unfinished(self) -> list[Edit]:
        return [Edit.from_json(edit) for edit in _read(self._journal).get("edits", [])]

    def end(self, took_effect: bool) -> None:
        """Remove the journal. This needs no disk space, and may be repeated."""
        if took_effect and self._next_originals.exists():
            rename(self._next_originals, self._originals)
        remove(self._next_originals)
        remove(BOOT_RULES)
        remove(self._journal)

    def originals(self) -> dict[str, Any]:
        """Return each flag and resource as it was before our first change, by manifest path."""
        return dict(_read(self._originals).get("manifests", {}))

    def applied(self) -> dict[str, Any]:
        """Return the value that we last set for each, by manifest path. Format 1 did not record it."""
        return dict(_read(self._originals).get("applied", {}))

    def by_role(self) -> dict[str, Any]:
        """Return whether a role set each value, and not a user's static_pod_patch task, by manifest path."""
        return dict(_read(self._originals).get("by_role", {}))

    @property
    def has_record(self) -> bool:
        return self._originals.exists()

    def last_change(self, manifest: Path) -> dict[str, Any]:
        """Describe our last change of a manifest: its `backup`, and whether the file is still `ours` as we wrote it."""
        backups = sorted(self.directory.glob(f"{glob.escape(manifest.name)}.[0-9]*Z"))
        if not backups:
            return {"backup": None, "ours": False}
        delay = manifest.stat().st_mtime - backups[-1].stat().st_mtime
        return {"backup": str(backups[-1]), "ours": 0 <= delay <= _WRITE_SECONDS}


def merge_originals(recorded: Mapping[str, Any], change: Mapping[str, Any]) -> dict[str, Any]:
    """Return the originals after a change, which has the old and the new value of each setting.

    Both are keyed by section (flags, requests, limits), then by name.
    """
    merged = {}
    for section in {*recorded, *change}:
        values = dict(recorded.get(section, {}))
        for name, (old, new) in change.get(section, {}).items():
            if values.setdefault(name, old) == new:
                del values[name]
        if values:
            merged[section] = values
    return merged


def merge_applied(
    recorded: Mapping[str, Any], change: Mapping[str, Any], originals: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the last value that we set, for each value that still has an original. Keyed as in `merge_originals`."""
    merged = {}
    for section, names in originals.items():
        values = {**recorded.get(section, {}), **{name: pair[1] for name, pair in change.get(section, {}).items()}}
        merged[section] = {name: values[name] for name in names if name in values}
    return merged


def _write(path: Path, **content: object) -> None:
    write_durably(path, json.dumps({"format": FORMAT, **content}, indent=2, sort_keys=True) + "\n")


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        content = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError):
        raise NpuopsError(
            f"{path} is damaged", "Restore it, or move it away; the backups beside it hold the rest."
        ) from None
    if content.get("format") not in READABLE_FORMATS:
        raise NpuopsError(f"{path} was written by a later release of npuops.cluster", "Use that release.")
    return content
