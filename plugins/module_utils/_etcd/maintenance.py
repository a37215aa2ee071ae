"""One maintenance run: survey, plan, snapshot, then one step at a time with the cluster's health proven between."""

from __future__ import annotations

import socket
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._host.errors import NpuopsError
from .._host.files import locked
from .cluster import Cluster
from .disk import WAL_ROOM, data_disk, defrag_room
from .gateway import NoAnswer, RequestFailed, Unreachable
from .lock import PATIENCE, Lock
from .outcome import Outcome
from .plan import (
    Plan,
    Policy,
    cluster_obstacles,
    defrag_obstacles,
    followers_first,
    make_plan,
    quota_obstacles,
    under_quota,
)
from .retention import MAINTENANCE
from .snapshot import check_room, save_snapshot
from .survey import Member, Survey

_ELECTION_SECONDS = 3.0
_CATCH_UP_SECONDS = 120.0
# The kubelet's longest back-off is five minutes.
_RESTART_SECONDS = 420.0
_MAX_RESTARTS = 5


@dataclass(frozen=True)
class Options:
    policy: Policy
    snapshot_dir: str
    keep_snapshots: int
    timeout: float
    pause_factor: float
    remote_disks: Mapping[str, int]  # free bytes, by a member's client URL
    fail_on_refusal: bool


class Overdue(NpuopsError):
    """A defrag that may still be running."""


class Maintenance:
    def __init__(self, cluster: Cluster, options: Options, outcome: Outcome) -> None:
        self._cluster = cluster
        self._options = options
        self._outcome = outcome
        self._run_id = uuid.uuid4().hex
        self._compacted = False
        self._packed: set[int] = set()  # the members defragmented since the last compaction

    def run(self) -> None:
        self._outcome.before = self._first_survey()
        if self._outcome.check_mode:
            self._predict(self._plan())
            return
        try:
            self._maintain_through_restarts()
        except NpuopsError:
            if self._outcome.changed:
                with suppress(NpuopsError):  # for a true report
                    self._look(0)
            raise

    def _maintain_through_restarts(self) -> None:
        for _attempt in range(_MAX_RESTARTS):
            start = self._survey
            try:
                return self._maintain()
            except NpuopsError as error:
                if isinstance(error, Overdue) or not self._came_back(start):
                    raise
        return self._maintain()

    @property
    def _survey(self) -> Survey:
        return self._outcome.after

    def _look(self, timeout: float = _ELECTION_SECONDS) -> Survey:
        """Survey, and give a member that is merely behind the time to catch up."""

        def settled(survey: Survey) -> bool:
            gone = any(isinstance(member.fault, Unreachable) for member in survey.unhealthy)
            return gone or not survey.unhealthy or survey.has_alarm("CORRUPT")

        self._outcome.after = self._cluster.survey_until(settled, timeout)
        return self._survey

    def _first_survey(self) -> Survey:
        try:
            self._look()
        except RequestFailed:
            if not self._restarts_expected():
                raise
        if (self._survey.unhealthy or not self._survey.members) and self._restarts_expected():
            self._wait_for_restarts()
        if self._in_use_may_be_stale():
            self._cluster.count_free_pages(self._survey)
            self._look()
        return self._survey

    def _in_use_may_be_stale(self) -> bool:
        """Return whether a member could be hiding enough free pages to matter, and the cluster takes a write."""
        survey = self._survey
        writable = not survey.alarms and not survey.unhealthy and all(map(under_quota, survey.members))
        return writable and any(member.in_use >= self._options.policy.min_bytes for member in survey.voters)

    def _restarts_expected(self) -> bool:
        """Return whether the kubelets are probably restarting the members.

        Under NOSPACE some kubelets keep killing etcd. While no member answers, that is the likeliest cause.
        """
        silent = not any(member.url for member in self._survey.members)
        suspect = silent or self._survey.has_alarm("NOSPACE")
        return self._cluster.killed_under_alarm and suspect and not self._outcome.check_mode

    def _wait_for_restarts(self) -> None:
        self._outcome.after = self._cluster.survey_until(lambda survey: not survey.unhealthy, _RESTART_SECONDS)

    def _came_back(self, start: Survey) -> bool:
        """Return whether the failure was a member's restart by its kubelet, and all of them serve again."""
        if start.unhealthy or not self._restarts_expected():
            return False
        self._wait_for_restarts()
        return not self._survey.unhealthy and _processes(self._survey) != _processes(start)

    def _plan(self) -> Plan:
        plan = make_plan(self._survey, self._options.policy, self._free(), self._compacted)
        kept = {member: self._outcome.reasons[member] for member in self._outcome.defragmented}
        self._outcome.reasons = {**plan.reasons, **kept}
        self._refuse(plan.refusals)
        return plan

    def _refuse(self, refusals: Sequence[NpuopsError]) -> None:
        if refusals and self._options.fail_on_refusal:
            raise NpuopsError(" ".join([*map(str, refusals[:-1]), refusals[-1].cause]), refusals[-1].next_step)
        self._outcome.problems += [str(error) for error in refusals if str(error) not in self._outcome.problems]

    def _free(self) -> dict[int, int]:
        remote = self._options.remote_disks
        free = {member.id: remote[url] for member in self._survey.voters for url in member.client_urls if url in remote}
        for member in self._survey.voters:
            data_dir = self._cluster.data_dir(member)
            disk = data_disk(data_dir) if data_dir else None
            if disk:
                free[member.id] = min(disk.free, free.get(member.id, disk.free))
        return free

    def _etcd_needs(self, plan: Plan) -> int:
        here = [member for member in plan.defrag if self._cluster.data_dir(member) and not plan.compact]
        return max((defrag_room(member.in_use) for member in here), default=WAL_ROOM)

    def _predict(self, plan: Plan) -> None:
        if not plan.acts:
            return
        check_room(self._cluster, self._survey, self._options.snapshot_dir, self._etcd_needs(plan))
        outcome = self._outcome
        outcome.compacted_to = self._survey.revision if plan.compact else None
        outcome.attempted = [member.id for member in plan.defrag]
        outcome.defragmented = dict.fromkeys(outcome.attempted, 0.0)
        if any(member.leader for member in plan.defrag) and len(self._survey.voters) > 1:
            outcome.new_leader = "a follower"
        outcome.disarmed = plan.disarm

    def _maintain(self) -> None:
        options, outcome = self._options, self._outcome
        lock = Lock(self._cluster, self._run_id, f"{socket.gethostname()}: maintaining etcd")
        self._let_other_run_finish(lock)
        plan = self._plan()
        if not plan.acts:
            return
        if not outcome.snapshot:
            # Before the lock is taken, so that the file holds the user's keys and no other.
            outcome.snapshot = save_snapshot(
                self._cluster,
                self._survey,
                options.snapshot_dir,
                options.keep_snapshots,
                self._etcd_needs(plan),
                MAINTENANCE,
            )
        # Under NOSPACE the first lock cannot be written. The second still keeps this host's runs apart.
        with lock, locked(Path(options.snapshot_dir), PATIENCE):
            alarmed = self._look().has_alarm("NOSPACE")
            self._work(lock)
            if not alarmed and self._survey.has_alarm("NOSPACE"):  # it filled up meanwhile
                self._compacted = False
                self._work(lock)

    def _work(self, lock: Lock) -> None:
        plan = self._plan()
        if plan.compact:
            self._compact()
            plan = self._plan()
        self._defragment_in_turn(plan, lock)
        if plan.disarm:
            self._disarm()

    def _let_other_run_finish(self, lock: Lock) -> None:
        """Wait for any other run, which may be why a member looks unhealthy or in need of work."""
        plan = make_plan(self._survey, self._options.policy, self._free())
        if (plan.acts or plan.refusals) and any(member.healthy for member in self._survey.voters) and lock.taken():
            lock.wait_for_turn()
            self._outcome.before = self._look()

    def _compact(self) -> None:
        revision = self._survey.revision
        if self._cluster.compact(self._survey, self._options.timeout):
            self._outcome.compacted_to = revision
        self._compacted = True
        self._packed.clear()
        if self._in_use_may_be_stale():
            self._cluster.count_free_pages(self._survey)
        self._prove_health()

    def _prove_health(self) -> None:
        obstacles = cluster_obstacles(self._look(_CATCH_UP_SECONDS))
        if obstacles:
            raise NpuopsError(
                f"Stopped, and no further member was touched. {obstacles[0].cause}", obstacles[0].next_step
            )

    def _defragment_in_turn(self, plan: Plan, lock: Lock) -> None:
        outcome = self._outcome
        waiting = {member.id for member in plan.defrag} - self._packed
        began, paused = time.monotonic(), outcome.pause_seconds
        try:
            while waiting:
                # Chosen afresh each time, since leadership also moves by itself.
                members = followers_first([member for member in self._survey.voters if member.id in waiting])
                obstacles = defrag_obstacles(members, self._free())
                if obstacles or not members:
                    self._refuse(obstacles)
                    return
                lock.check()
                seconds = self._defragment(members[0])
                waiting.remove(members[0].id)
                # Time is short while the kubelet counts down to the next kill.
                if waiting and not self._restarts_expected():
                    self._pause(self._options.pause_factor * max(seconds, 1.0))
                self._prove_health()
        finally:
            outcome.defrag_seconds += time.monotonic() - began - (outcome.pause_seconds - paused)

    def _defragment(self, member: Member) -> float:
        outcome = self._outcome
        if member.leader and len(self._survey.voters) > 1:
            outcome.new_leader = self._cluster.move_leadership(self._survey, list(outcome.defragmented)).name
        outcome.attempted.append(member.id)
        began = time.monotonic()
        try:
            self._cluster.defragment(member, self._options.timeout)
        except NoAnswer as error:
            raise Overdue(
                f"The defrag of {member.name} timed out and may still be running, so it was not sent again and no "
                f"further member was touched. {error.cause}",
                "Run again, with a longer timeout, once that member answers.",
            ) from None
        except NpuopsError as error:
            raise NpuopsError(
                f"The defrag of {member.name} failed, and no further member was touched. {error.cause}", error.next_step
            ) from error
        self._packed.add(member.id)
        outcome.defragmented[member.id] = time.monotonic() - began
        return outcome.defragmented[member.id]

    def _pause(self, seconds: float) -> None:
        time.sleep(seconds)
        self._outcome.pause_seconds += seconds

    def _disarm(self) -> None:
        defragmented = all(member.id in self._packed for member in self._survey.voters)
        obstacles = quota_obstacles(self._survey, defragmented)
        if obstacles:
            self._refuse(obstacles)
            return
        self._cluster.disarm_nospace(self._survey)
        self._cluster.prove_write()
        self._outcome.after = self._cluster.survey_until(lambda survey: not survey.alarms, _ELECTION_SECONDS)
        if self._survey.has_alarm("NOSPACE"):
            raise NpuopsError("NOSPACE was disarmed, and has been raised again", "Find what fills etcd, and run again.")
        self._outcome.disarmed = True


def _processes(survey: Survey) -> dict[int, float]:
    return {member.id: member.started for member in survey.voters}
