"""A whole etcd cluster: finding it, reading every member, and the operations on it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._host.errors import NpuopsError
from .gateway import (
    TIMEOUT,
    Gateway,
    NoAnswer,
    Refused,
    Reply,
    RequestFailed,
    Unreachable,
    encode,
    normal_url,
    tls_context,
)
from .local import MANIFEST_DIR, Access, LocalMember, api_server_access, find_access, local_members
from .survey import Member, Survey

_PROBE_KEY = encode("/npuops/probe")
_ALARM = re.compile(r"(?:memberID:\s*(\d+)\s+)?alarm:\s*([A-Z]+)")
_LEADER_MOVE_TIMEOUT = 15.0
_BRIEF_LEASE = 10
_COMMITS = "etcd_disk_backend_commit_duration_seconds_count"
# One commit releases pages, the next may find an old reader still on them, and the third reports them.
_COMMITS_TO_COUNT = 3


def connect(
    endpoints: Sequence[str] = (),
    ca_cert: str | None = None,
    client_cert: str | None = None,
    client_key: str | None = None,
    manifest_dir: str = MANIFEST_DIR,
) -> Cluster:
    """Return a client. Missing endpoints and certificates come from this host's member. Nothing is sent yet."""
    members = local_members(manifest_dir)
    urls = [normal_url(url) for endpoint in endpoints for url in endpoint.split(",") if url.strip()]
    found = Access()
    if not urls:
        found = find_access(members)
    elif any(url.startswith("https:") for url in urls) and not (ca_cert and client_cert):
        named = [member for member in members if set(urls) & set(member.access.endpoints)]
        found = next((member.access for member in named + members if member.access.client_cert), api_server_access())
    if not client_cert:
        client_cert, client_key = found.client_cert, found.client_key
    return Cluster(Access(tuple(urls) or found.endpoints, ca_cert or found.ca_cert, client_cert, client_key), members)


class Cluster:
    def __init__(self, access: Access, on_this_host: Sequence[LocalMember]) -> None:
        self.access = access
        self.on_this_host = on_this_host
        self._endpoints = list(access.endpoints)
        self._context = tls_context(access.ca_cert, access.client_cert, access.client_key)
        # Where to send a request that any member can take. A survey adds the members; one that fails goes last.
        self._order = list(access.endpoints)
        self._answered_at: dict[int, str] = {}

    @property
    def killed_under_alarm(self) -> bool:
        """Whether this host's member of the cluster has a kubelet that restarts it under NOSPACE."""
        known = {*self._endpoints, *self._answered_at.values()}
        return any(local.killed_under_alarm and known & set(local.access.endpoints) for local in self.on_this_host)

    def gateway(self, url: str, timeout: float = TIMEOUT) -> Gateway:
        return Gateway(url, self._context, timeout)

    def call(self, path: str, body: Reply | None = None, timeout: float = TIMEOUT) -> Reply:
        """Send a request that is safe to repeat to one member after another, until one takes it."""
        errors = []
        for url in self._order:
            try:
                with self.gateway(url, min(timeout, TIMEOUT)) as gateway:
                    return gateway.call(path, body, timeout)
            except NpuopsError as error:
                errors.append(error)
                self._order = [*(other for other in self._order if other != url), url]
        raise _most_telling(errors)

    def local(self, survey: Survey) -> Member | None:
        """Return this host's member of the cluster, running or not."""
        return next((member for member in survey.members if self.data_dir(member)), None)

    def data_dir(self, member: Member) -> str | None:
        """Return a member's data directory, or None if the member is on another host."""
        here = (local for local in self.on_this_host if set(local.client_urls) & set(member.client_urls))
        return next((local.data_dir for local in here), None)

    def survey(self) -> Survey:
        """Read every member. One that fails carries its `fault`; only a cluster with no answer at all raises."""
        try:
            listing = self.call("cluster/member/list")
        except Refused as error:
            if "learner" in error.cause:
                raise NpuopsError(error.cause, "Give a voting member's endpoint, or run on its host.") from None
            raise
        if "members" not in listing:
            raise NpuopsError(f"{self._order[0]} did not list etcd's members", "Check the endpoint's host and port.")
        cluster_id = int(listing["header"]["cluster_id"])
        listed = sorted(map(_listed, listing["members"]), key=lambda member: member.name)
        with ThreadPoolExecutor(len(listed)) as pool:
            readings = list(pool.map(self._read, listed))
        statuses = [status for _member, status in readings if status]
        newest = max((int(status.get("raftIndex", 0)) for status in statuses), default=0)
        members = tuple(
            replace(member, lag=max(newest - int(status.get("raftAppliedIndex", 0)), 0)) if status else member
            for member, status in readings
        )
        serving = [member.url for member in members if member.healthy and not member.learner]
        self._order = list(dict.fromkeys(serving + self._order))
        alarms = (_ALARM.search(text) for status in statuses for text in status.get("errors", ()))
        return Survey(
            cluster_id=cluster_id,
            revision=max((int(status["header"].get("revision", 0)) for status in statuses), default=0),
            members=members,
            alarms=frozenset((int(alarm.group(1) or 0), alarm.group(2)) for alarm in alarms if alarm),
        )

    def survey_until(self, satisfied: Callable[[Survey], bool], timeout: float) -> Survey:
        """Return the first survey that satisfies, or else the last."""
        deadline = time.monotonic() + timeout
        pause = 0.05
        while True:
            try:
                survey = self.survey()
                if satisfied(survey) or time.monotonic() >= deadline:
                    return survey
            except RequestFailed:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(pause)
            pause = min(pause * 2, 1.0)

    def move_leadership(self, survey: Survey, prefer: Sequence[int] = ()) -> Member:
        """Hand the lead to a healthy voter, one of `prefer` if possible, and return it."""
        leader = survey.leader
        heirs = [member for member in survey.voters if member.healthy and not member.leader]
        if leader is None or not heirs:
            raise NpuopsError("etcd has no leader, or no healthy member to take its place", "Repair the members first.")
        heir = min(heirs, key=lambda member: (member.id not in prefer, member.lag))
        with self.gateway(leader.url) as gateway:
            # It answers once it sees the heir leading.
            gateway.call("maintenance/transfer-leadership", {"targetID": str(heir.id)}, _LEADER_MOVE_TIMEOUT)
        return heir

    def compact(self, survey: Survey, timeout: float) -> bool:
        """Drop the history before the survey's revision. False if it was already gone.

        Each member deletes in the background and can vouch only for itself. So each is asked: all but the first answer
        that it has been done, but only once they have finished.
        """
        request = {"revision": str(survey.revision), "physical": True}
        compacted = False
        for member in survey.voters:
            try:
                with self.gateway(member.url) as gateway:
                    gateway.call("kv/compaction", request, timeout)
                compacted = True
            except Refused as error:
                if "has been compacted" not in error.cause:
                    raise
        return compacted

    def count_free_pages(self, survey: Survey) -> None:
        """Bring every member's `in_use` up to date, with no change of any key or of the revision.

        A member counts its free pages only when it commits, and commits only after a write. So on a quiet cluster, the
        pages that a compaction freed still count as used, on some members and not on others.
        """
        for _round in range(_COMMITS_TO_COUNT):
            before = [(member, self._commits(member)) for member in survey.voters]
            self.call("lease/revoke", {"ID": self.call("lease/grant", {"TTL": _BRIEF_LEASE})["ID"]})
            deadline = time.monotonic() + TIMEOUT
            for member, commits in before:
                while self._commits(member) == commits and time.monotonic() < deadline:
                    time.sleep(0.05)

    def _commits(self, member: Member) -> float:
        with self.gateway(member.url) as gateway:
            return _metric(member, gateway.metrics(), _COMMITS)

    def defragment(self, member: Member, timeout: float) -> None:
        with self.gateway(member.url) as gateway:
            # On the same connection, so that a balancer cannot pass the defrag to another member.
            _status_of(member, gateway)
            gateway.call("maintenance/defragment", timeout=timeout)

    def disarm_nospace(self, survey: Survey) -> None:
        for member_id, alarm in survey.alarms:
            if alarm == "NOSPACE":
                self.call("maintenance/alarm", {"action": "DEACTIVATE", "memberID": str(member_id), "alarm": alarm})

    def prove_write(self) -> None:
        """Write one key. It has a lease, so that it cannot stay behind."""
        lease = self.call("lease/grant", {"TTL": _BRIEF_LEASE})["ID"]
        self.call("kv/put", {"key": _PROBE_KEY, "lease": lease})
        self.call("lease/revoke", {"ID": lease})

    def _read(self, member: Member) -> tuple[Member, Reply]:
        if not member.client_urls:
            return replace(member, fault=NpuopsError("It was added but never started", "Start it, or remove it.")), {}
        # The given endpoints serve for a member whose advertised address does not work from here.
        known = [self._answered_at[member.id]] if member.id in self._answered_at else []
        errors = []
        for url in dict.fromkeys([*known, *member.client_urls, *(() if known else self._endpoints)]):
            try:
                with self.gateway(url) as gateway:
                    status = _status_of(member, gateway)
                    measured = _measured(replace(member, url=url), status, gateway.metrics())
                    self._answered_at[member.id] = url
                    return replace(measured, fault=None if member.learner else _read_fault(gateway)), status
            except NpuopsError as error:
                errors.append(error)
        return replace(member, fault=errors[0]), {}


def catch_up(gateway: Gateway) -> None:
    """Wait, with a linearizable read, until the member has applied all that the cluster has acknowledged."""
    gateway.call("kv/range", {"key": _PROBE_KEY})


def _read_fault(gateway: Gateway) -> NpuopsError | None:
    try:
        catch_up(gateway)
    except NpuopsError as error:
        return NpuopsError(
            f"It is lagging or cut off from the leader, and serves no read: {error.cause}",
            "Check its disk and its link to the other members, and run again when it has caught up.",
        )
    return None


def _status_of(member: Member, gateway: Gateway) -> Reply:
    status = gateway.call("maintenance/status")
    if int(status.get("header", {}).get("member_id", 0)) != member.id:
        raise NpuopsError(
            f"{gateway.url} answers as another member", "Give each member's own address in endpoints, not a balancer's."
        )
    return status


def _listed(entry: Reply) -> Member:
    urls = [normal_url(url) for url in entry.get("clientURLs", ()) if url.startswith("http")]
    return Member(
        id=int(entry["ID"]),
        name=entry.get("name") or f"{int(entry['ID']):x}",
        client_urls=tuple(sorted(urls, key=lambda url: not url.startswith("https:"))),
        learner=bool(entry.get("isLearner")),
        peer_urls=tuple(entry.get("peerURLs", ())),
    )


def _metric(member: Member, metrics: str, name: str) -> float:
    match = re.search(rf"^{name} (\S+)$", metrics, re.MULTILINE)
    if not match:
        raise NpuopsError(f"{member.url}/metrics has no {name}", "Use etcd 3.4 or later, and its client URL.")
    return float(match.group(1))


def _measured(member: Member, status: Reply, metrics: str) -> Member:
    quota = int(_metric(member, metrics, "etcd_server_quota_backend_bytes"))
    return replace(
        member,
        leader=int(status.get("leader", 0)) == member.id,
        version=status.get("version", ""),
        size=int(status.get("dbSize", 0)),
        in_use=int(status.get("dbSizeInUse", 0)),
        quota=quota if quota > 0 else None,
        started=_metric(member, metrics, "process_start_time_seconds"),
    )


def _most_telling(errors: list[NpuopsError]) -> NpuopsError:
    """Return the most useful error. An answer is more useful than no answer."""
    return min(errors, key=lambda error: isinstance(error, (Unreachable, NoAnswer)))
