"""Restart a host's components with their new settings. If one fails its proof, roll all of them back."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from .._etcd.cluster import connect
from .._host.errors import NpuopsError
from .._host.probes import passes
from .._host.text import listed
from . import guards, restart
from .edit import API_SERVER, ETCD, Edit
from .proof import NotProven, OtherMember, not_serving
from .runtimes import runtime_of
from .store import Store


@dataclass
class Change:
    edits: Sequence[Edit]  # in the order they start
    store: Store
    start_timeout: float
    # False while etcd has no quorum: a member can serve only when enough others have been repaired too.
    must_serve: bool = True
    # Whether other API servers exist.
    has_peers: bool = False
    # By path, for the pods that served before the change: the kubelet's probes that they passed.
    serving: dict[str, list[str]] = field(default_factory=dict)

    def prepare(self, restarts: bool) -> dict[str, str]:
        """Make every write that needs disk space, before anything stops. Returns each manifest's backup."""
        try:
            backups = {edit.path: self.store.back_up(edit) for edit in self.edits}
            taken_out = {edit.path: backups[edit.path] for edit in self.edits if restarts and not edit.unit}
            self.store.begin(self.edits, taken_out)
            for edit in self.edits:
                runtime_of(edit).stage()
        except OSError as error:
            with suppress(OSError):
                self._clean_up(took_effect=False)
            raise NpuopsError(
                f"Cannot write {error.filename or self.store.directory}: {error.strerror}",
                "Make room there, or run as root. No manifest was changed.",
            ) from None
        return {path: str(backup) for path, backup in backups.items()}

    def write_only(self) -> None:
        for edit in self.edits:
            runtime_of(edit).write(edit.after)
        self._clean_up(took_effect=True)

    def apply(self, hold_seconds: float) -> float:
        """Return for how long the components were out of service."""
        for edit in self.edits:
            process = edit.process()
            if process and not not_serving(edit, process):
                self.serving[edit.path] = [url for url in edit.probes if passes(url)]
        servers = [edit for edit in self.edits if edit.component in (ETCD, API_SERVER)]
        clients = [edit for edit in self.edits if edit not in servers]
        try:
            # The API server's clients leave before it and return after it, so they add nothing to its outage.
            began = time.monotonic()
            restart.stop(*clients)
            began = time.monotonic() if servers else began
            # The API server drains while its etcd still answers, and starts once it answers again.
            for edit in reversed(servers):
                if edit.component == API_SERVER and edit.path in self.serving:
                    restart.stop_api_server(edit, self.has_peers)
                else:
                    restart.stop(edit)
            restart.let_them_notice(self.edits)
            started = [self._start(edit) for edit in servers]
            back = time.monotonic()
            times = [runtime_of(edit).start(edit.after) for edit in clients]
            started += [self._prove(edit, since) for edit, since in zip(clients, times)]
            outage = (back if servers else time.monotonic()) - began
            restart.watch(started, hold_seconds)
        except NotProven as failure:
            raise self._undone(failure) from None
        self._clean_up(took_effect=True)
        return outage

    def resume(self, restarts: bool) -> str:
        """Finish a change that was cut short if all of it is in place and works, and undo it otherwise."""
        names = listed(edit.component for edit in self.edits)
        for edit in self.edits:
            restart.reopen(edit)
        if all(runtime_of(edit).read() == edit.after.text for edit in self.edits):
            with suppress(NotProven):
                for edit in self.edits if restarts else ():
                    self._prove(edit, time.time())
                self._clean_up(took_effect=True)
                return f"finished an interrupted change of {names}"
        self.serving = {edit.path: [] for edit in self.edits}
        problems = self._undo(restarts)
        if problems:
            raise NpuopsError(f"An interrupted change of {names} was undone, but {problems}", _REPAIR)
        return f"undid an interrupted change of {names}"

    def _start(self, edit: Edit) -> restart.Started:
        with restart.starting(edit, self.has_peers):
            return self._prove(edit, runtime_of(edit).start(edit.after))

    def _prove(self, edit: Edit, since: float) -> restart.Started:
        return restart.prove(edit, self.serving.get(edit.path, []), since, self.start_timeout, self.must_serve)

    def _undone(self, failure: NotProven) -> NpuopsError:
        problems = self._undo(restarts=True)
        files = "unit files" if all(edit.unit for edit in self.edits) else "manifests"
        if problems:
            outcome = f"While restoring the old {files}: {problems}. {_REPAIR}"
        elif len(self.serving) == len(self.edits):
            outcome = f"The old {files} are restored, and serving again. Correct the values and run again."
        else:
            outcome = f"The old {files} are restored. What was down before may still be down: see to that first."
        log = "\n".join(["\nLast lines of its log:", *failure.log]) if failure.log else ""
        return NpuopsError(f"The change failed: {failure}", outcome + log)

    def _undo(self, restarts: bool) -> str:
        """Put the old definitions back, and go on after any failure. Return what went wrong."""
        problems = []
        undone = []
        for edit in self.edits:
            if runtime_of(edit).read() not in (None, edit.before.text, edit.after.text):
                problems.append(f"{edit.path} was edited by someone else meanwhile, and is left as it is")
            elif restarts and _is_needed(edit):
                problems.append("etcd keeps its new manifest, since another restart would now cost its quorum")
            else:
                undone.append(edit)
        changed = [edit for edit in undone if runtime_of(edit).read() not in (None, edit.before.text)]
        if changed and restarts:
            # Whatever starts after a changed pod depends on it, and so stops before it.
            for edit in reversed(undone[undone.index(changed[0]) :]):
                with suppress(NotProven):
                    restart.stop(edit)
            restart.let_them_notice(undone)
        for edit in undone:
            try:
                self._restore(edit, restarts)
            except OtherMember as failure:
                problems.append(str(failure))
                held = [other.path for other in undone if runtime_of(other).read() is None]
                if held:
                    # Kubelets would stop every pod that an empty cluster does not list. The journal stays.
                    problems.append(f"{', '.join(held)} is kept out, with its backup in {self.store.directory}")
                    return "; ".join(problems)
            except NotProven as failure:
                problems.append(str(failure))
        self._clean_up(took_effect=len(undone) < len(self.edits))
        return "; ".join(problems)

    def _restore(self, edit: Edit, restarts: bool) -> None:
        if not restarts:
            runtime_of(edit).write(edit.before)
            return
        is_stopped = runtime_of(edit).read() != edit.before.text
        with restart.starting(edit, self.has_peers and is_stopped):
            if is_stopped:
                runtime_of(edit).start(edit.before)
            if edit.path in self.serving:
                restart.prove_restored(edit, self.serving[edit.path], self.start_timeout)

    def _clean_up(self, took_effect: bool) -> None:
        for edit in self.edits:
            runtime_of(edit).clear()
        self.store.end(took_effect)


_REPAIR = "Look at this host's control plane before any other master is changed."


def _is_needed(edit: Edit) -> bool:
    """Return whether a new etcd serves and the cluster has come to depend on it, because another member has failed."""
    if edit.component != ETCD or edit.before == edit.after or runtime_of(edit).read() != edit.after.text:
        return False
    try:
        cluster = connect(manifest_dir=str(edit.file.parent))
        survey = cluster.survey()
    except NpuopsError:
        return False
    member = cluster.local(survey)
    return member is not None and member.healthy and not guards.can_spare(survey, member)
