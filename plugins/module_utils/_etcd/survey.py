"""The state of an etcd cluster at one moment."""

from __future__ import annotations

from dataclasses import dataclass

from .._host.errors import NpuopsError

# Raft entries that a member may be behind. Members are read a few milliseconds apart, so a busy one is never at 0.
MAX_LAG = 1000


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    client_urls: tuple[str, ...] = ()
    learner: bool = False
    peer_urls: tuple[str, ...] = ()
    # The rest is known only of a member that answered, at `url`.
    url: str = ""
    leader: bool = False
    version: str = ""
    size: int = 0  # of the file, which is what the quota is compared with
    in_use: int = 0
    quota: int | None = None  # as the process has it; None when it is switched off
    lag: int = 0
    started: float = 0.0  # of the process
    fault: NpuopsError | None = None

    @property
    def reclaimable(self) -> int:
        return max(self.size - self.in_use, 0)

    @property
    def healthy(self) -> bool:
        """It served a linearizable read, which takes a leader, a quorum and an up-to-date copy."""
        return self.fault is None and self.lag <= MAX_LAG

    @property
    def state(self) -> str:
        if not self.url:
            return "down"
        return "healthy" if self.healthy else "lagging" if self.fault is None else "not serving"


@dataclass(frozen=True)
class Survey:
    cluster_id: int
    revision: int
    members: tuple[Member, ...]
    alarms: frozenset[tuple[int, str]] = frozenset()  # the member that raised it, and NOSPACE or CORRUPT

    @property
    def voters(self) -> list[Member]:
        return [member for member in self.members if not member.learner]

    @property
    def leader(self) -> Member | None:
        return next((member for member in self.members if member.leader), None)

    @property
    def unhealthy(self) -> list[Member]:
        """Voters alone: the cluster does not depend on a learner."""
        return [member for member in self.voters if not member.healthy]

    def member(self, member_id: int) -> Member | None:
        return next((member for member in self.members if member.id == member_id), None)

    def has_alarm(self, kind: str) -> bool:
        return any(alarm == kind for _member, alarm in self.alarms)

    def costs_quorum(self, member: Member) -> bool:
        """Return whether the healthy voters are too few without this member.

        True of the only member, and of one of two.
        """
        others = [voter for voter in self.voters if voter.healthy and voter.id != member.id]
        return not member.learner and len(others) <= len(self.voters) // 2
