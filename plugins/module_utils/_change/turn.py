"""Apply the planned change on one host during a rolling restart: take the locks, check again, then change."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from .._etcd import snapshot
from .._etcd.cluster import Cluster, connect
from .._etcd.lock import Lock, Locked
from .._etcd.survey import Survey
from .._host import files
from .._host.errors import NpuopsError
from .._host.kubelet import Kubelet, find_kubelet
from .._host.text import listed
from . import guards
from .change import Change
from .edit import ETCD, Edit
from .proof import member_record
from .runtimes import runtime_of
from .state import lock_directory
from .store import Store

T = TypeVar("T")

# How long to give an ailing etcd member. Under NOSPACE older kubelets restart the members over and over.
_PATIENCE, _PATIENCE_UNDER_ALARM = 3, 120


@dataclass(frozen=True)
class Turn:
    manifest_dir: Path
    store: Store
    edits: Sequence[Edit]
    peers: Sequence[str] | None
    wait: bool
    snapshot_dir: str | None
    keep_snapshots: int
    start_timeout: int
    hold_seconds: int
    run_id: str
    keep_lock: bool
    queue: bool
    # An earlier turn of the roll repairs a host that is down, so a check before the roll cannot judge availability.
    after_repairs: bool = False
    # Other etcd members that are down have their turn later.
    before_quorum: bool = False

    def wait_for_other_runs(self) -> None:
        """Call before `locked`: waiting with the directory held would stall the other run, until its lease ran out."""
        try:
            etcd = self._reach_etcd() if self.wait else None
        except NpuopsError:
            return  # it may be that run which has it stopped; the checks look again
        if etcd:
            self._queuing(self._lock(etcd, self._patience).wait_for_turn)

    def locked(self) -> AbstractContextManager[None]:
        return files.locked(lock_directory(self.manifest_dir), self._patience)

    def check(self) -> dict[str, Any]:
        if not self.wait:
            self._check_files(None)
            return {}
        if self.after_repairs:
            self._check_host(None)
            return {}
        etcd = self._reach_etcd()
        survey = self._check(etcd)
        if etcd and survey and self.snapshot_dir:
            snapshot.check_room(etcd, survey, self.snapshot_dir)
        return {}

    def take(self) -> dict[str, Any]:
        if not self.wait:
            change = Change(self.edits, self.store, self.start_timeout)
            self._check_files(None)
            backups = change.prepare(restarts=False)
            change.write_only()
            return {"changed": True, "backups": backups}
        result: dict[str, Any] = {"changed": True}
        with ExitStack() as held:
            etcd = self._reach_etcd()
            lock = etcd and self._take_lock(etcd, held)
            survey = self._check(etcd)
            if etcd and survey and self.snapshot_dir:
                result["snapshot"] = snapshot.save_snapshot(etcd, survey, self.snapshot_dir, self.keep_snapshots).path
                survey = self._check(etcd)  # a large snapshot takes minutes
            if etcd and survey and self._stops_etcd and len(survey.voters) > 1:
                member = etcd.local(survey)
                if member and member.leader:
                    result["new_leader"] = etcd.move_leadership(survey).name
            if lock:
                lock.check()
            must_serve = etcd is not None or not self.before_quorum
            change = Change(
                self._with_member(etcd, survey), self.store, self.start_timeout, must_serve, bool(self.peers)
            )
            result["backups"] = change.prepare(restarts=True)
            result["outage_seconds"] = round(change.apply(self.hold_seconds), 1)
            result["served"] = must_serve
            if lock:
                lock.linger = self.keep_lock
        return result

    def resume(self) -> dict[str, Any]:
        edits = self.store.unfinished()
        if not edits:
            return {}
        restarts = self.wait and (all(edit.unit for edit in edits) or find_kubelet() is not None)
        return {"changed": True, "resumed": Change(edits, self.store, self.start_timeout).resume(restarts)}

    def rescue(self) -> dict[str, Any]:
        outcome = self.resume().get("resumed", "found no change under way")
        raise NpuopsError(f"The process that was making the change died, and its parent {outcome}", "Run again.")

    @property
    def _patience(self) -> int:
        """Long enough for another run's change and its undoing."""
        return 2 * self.start_timeout + 300

    @property
    def _stops_etcd(self) -> bool:
        return any(edit.component == ETCD and edit.process() for edit in self.edits)

    def _reach_etcd(self) -> Cluster | None:
        """Return a client of etcd. Return None if etcd does not answer and this change does not need it."""
        needed = self._stops_etcd and not self.before_quorum
        try:
            etcd = connect(manifest_dir=str(self.manifest_dir))
            survey = etcd.survey()
        except NpuopsError:
            if needed:
                raise
            return None
        return etcd if needed or any(member.healthy for member in survey.voters) else None

    def _with_member(self, etcd: Cluster | None, survey: Survey | None) -> list[Edit]:
        """Return the edits, where etcd's says which member must come back."""
        member = etcd.local(survey) if etcd and survey else None
        record = member_record(survey, member) if survey and member else None
        return [replace(edit, member=record) if edit.component == ETCD else edit for edit in self.edits]

    def _lock(self, etcd: Cluster, patience: int) -> Lock:
        holder = f"{socket.gethostname()}: restarting {listed(edit.component for edit in self.edits)}"
        return Lock(etcd, self.run_id, holder, patience)

    def _take_lock(self, etcd: Cluster, held: ExitStack) -> Lock:
        """Fail if another run still holds the lock after the wait."""
        return self._queuing(lambda: held.enter_context(self._lock(etcd, self._patience if self.queue else 0)))

    def _queuing(self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return attempt()
            except Locked:
                if not self.queue or time.monotonic() > deadline:
                    raise

    def _check(self, etcd: Cluster | None) -> Survey | None:
        survey = etcd.survey() if etcd else None
        if etcd and survey and self._stops_etcd:
            patience = _PATIENCE_UNDER_ALARM if survey.has_alarm("NOSPACE") else _PATIENCE
            survey = etcd.survey_until(lambda now: not now.unhealthy, patience)
            guards.check_quorum(survey, etcd.local(survey))
        self._check_host(survey)
        for edit in self.edits:
            guards.check_other_api_servers(edit, self.peers, survey)
        return survey

    def _check_host(self, survey: Survey | None) -> None:
        self._check_files(survey)
        guards.check_disks(self.edits, None if all(edit.unit for edit in self.edits) else _running_kubelet())
        for edit in self.edits:
            guards.check_unit(edit, self.edits)
            guards.check_flags(edit)
            guards.check_data(edit)

    def _check_files(self, survey: Survey | None) -> None:
        for edit in self.edits:
            if runtime_of(edit).read() != edit.before.text or self.store.unfinished():
                raise NpuopsError(f"Another run, or a person, changed {edit.path} after it was read", "Run again.")
            guards.check_quota(edit, survey)


def _running_kubelet() -> Kubelet:
    kubelet = find_kubelet()
    if kubelet is None:
        raise NpuopsError(
            "No kubelet is running, so a change could not be proven",
            "Start the kubelet, or use static_pod_patch with wait=false to edit the file alone.",
        )
    return kubelet
