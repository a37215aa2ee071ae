"""The two ways in which a host runs a component: as a static pod, or as a systemd unit.

Each reads, writes, stops and starts it. The order of the steps, the proof and the rollback are the same for both.
"""

from __future__ import annotations

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .._host import files, systemd
from .._host.errors import NpuopsError
from .._host.kubelet import find_kubelet, restart_kubelet
from .._host.logs import last_lines
from .._host.waiting import within
from . import units
from .edit import Edit, Revision

_RELIST_SECONDS = 1.5  # the kubelet looks at its containers once a second
_RELEASE_SECONDS = 10
_LOG_LINES = 12


class Runtime:
    # What starts and stops the component, for messages.
    manager: str
    # How long the manager takes to notice that a process has ended.
    notice_seconds = 0.0

    def __init__(self, edit: Edit) -> None:
        self.edit = edit

    def read(self) -> str | None:
        """Return the definition that is in place, or None while a change has the component stopped."""
        raise NotImplementedError

    def stage(self) -> None:
        """Make every write that needs disk space."""
        raise NotImplementedError

    def write(self, revision: Revision) -> None:
        raise NotImplementedError

    def begin_stop(self) -> None:
        raise NotImplementedError

    def start(self, revision: Revision) -> float:
        """Put the definition in place and begin to start it. Return the time from which its log is new."""
        raise NotImplementedError

    def has_started(self, since: float) -> bool:
        """Return whether it was started. Asked only while it has no process, so True means that it has ended."""
        raise NotImplementedError

    def log(self, since: float) -> list[str]:
        raise NotImplementedError

    def nudge(self) -> None:
        """Help a start that is overdue."""

    def clear(self) -> None:
        """Remove what `stage` and `begin_stop` left."""
        raise NotImplementedError


class StaticPod(Runtime):
    """A manifest is taken out, and its successor put in only when the kubelet has let go of the old pod.

    Overwriting it costs a 10 s back-off, and with etcd 34 s more while the kubelet waits on an API server with no etcd.
    """

    manager = "the kubelet"
    # It may clear away a stopped pod's folder before it frees the pod's name.
    notice_seconds = _RELIST_SECONDS

    def read(self) -> str | None:
        return files.read_manifest(self.edit.file)

    def stage(self) -> None:
        files.park(self.edit.file, self.edit.after.text, like=self.edit.file)

    def write(self, revision: Revision) -> None:
        files.put_in(self.edit.file, revision.text)

    def begin_stop(self) -> None:
        """Take the manifest out. The kubelet then sends the signal and times the grace period."""
        files.take_out(self.edit.file)

    def start(self, revision: Revision) -> float:
        kubelet, edit = find_kubelet(), self.edit
        if kubelet and not edit.file.exists():
            within(_RELEASE_SECONDS, lambda: edit.process() is not None or not kubelet.holds(edit.logs))
        since = time.time()
        self.write(revision)
        return since

    def has_started(self, since: float) -> bool:
        return bool(self.log(since))

    def log(self, since: float) -> list[str]:
        return last_lines(self.edit.logs, since)

    def nudge(self) -> None:
        """Restart the kubelet. Several releases lose a static pod that leaves and comes back unchanged."""
        restart_kubelet()

    def clear(self) -> None:
        files.clear_parked(self.edit.file)


class SystemdUnit(Runtime):
    manager = "systemd"

    def __init__(self, edit: Edit) -> None:
        super().__init__(edit)
        self._name = edit.file.name
        self._marker = units.stop_marker(self._name)
        before, after = (units.Unit.parse(revision.text).files for revision in (edit.before, edit.after))
        # Each file that differs, with its two texts. None means that it is absent.
        pairs = {path: (before.get(path), after.get(path)) for path in {**after, **before}}
        self._changed = {path: pair for path, pair in pairs.items() if pair[0] != pair[1]}

    def read(self) -> str | None:
        unit = units.read_unit(self._name)
        if unit is None or self._is_half_written(unit):
            return None
        is_ours = unit.text in (self.edit.before.text, self.edit.after.text)
        return None if is_ours and self._marker.exists() else unit.text

    def _is_half_written(self, unit: units.Unit) -> bool:
        """Return whether some of the files are new and the others old, as after a power cut."""
        before = units.Unit.parse(self.edit.before.text).files
        rest_is_same = all(
            unit.files.get(path) == before.get(path) for path in {*unit.files, *before} - {*self._changed}
        )
        texts = {path: units.read_file(path) for path in self._changed}
        sides = {pair.index(texts[path]) if texts[path] in pair else None for path, pair in self._changed.items()}
        return rest_is_same and sides == {0, 1}

    def stage(self) -> None:
        for path, texts in self._changed.items():
            file = _real(path)
            file.parent.mkdir(mode=0o755, exist_ok=True)
            for text in (text for text in texts if text is not None):
                files.park(file, text, like=file if file.exists() else self.edit.file)

    def write(self, revision: Revision) -> None:
        wanted = units.Unit.parse(revision.text).files
        for path in (path for path in self._changed if units.read_file(path) != wanted.get(path)):
            if path in wanted:
                files.put_in(_real(path), wanted[path])
            else:
                files.remove(Path(path))
        self._ask("daemon-reload")

    def begin_stop(self) -> None:
        self._marker.touch()
        self._ask("stop", "--no-block", self._name)

    def start(self, revision: Revision) -> float:
        self.write(revision)
        since = time.time()
        self._ask("reset-failed", self._name)  # crashes count toward its limit of starts
        self._ask("restart", "--no-block", self._name)
        files.remove(self._marker)
        return since

    def has_started(self, since: float) -> bool:
        with suppress(NpuopsError):
            return systemd.failure(self._name) is not None
        return False

    def log(self, since: float) -> list[str]:
        # With --since, --lines would give the first lines and not the last.
        command = ["journalctl", f"--unit={self._name}", f"--since=@{int(since)}", "--output=cat", "--quiet"]
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=30)
            return [line[:500] for line in done.stdout.splitlines()[-_LOG_LINES:]]
        return []

    def nudge(self) -> None:
        self._ask("start", "--no-block", self._name)

    def clear(self) -> None:
        if self._marker.exists():  # somebody edited it while it was stopped, so it runs as they left it
            self._ask("daemon-reload")
            self.nudge()
            files.remove(self._marker)
        for file in map(_real, self._changed):
            with suppress(OSError):  # the directory is gone, or has other files
                files.clear_parked(file)
                if file.parent.name == f"{self._name}.d":
                    file.parent.rmdir()

    def _ask(self, *arguments: str) -> None:
        """Call systemctl. A failure is ignored here, so that it cannot skip the rollback. The proof finds it."""
        with suppress(NpuopsError):
            systemd.systemctl(*arguments)


def runtime_of(edit: Edit) -> Runtime:
    return SystemdUnit(edit) if edit.unit else StaticPod(edit)


def _real(path: str) -> Path:
    return Path(os.path.realpath(path))
