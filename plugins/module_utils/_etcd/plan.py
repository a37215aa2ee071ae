"""What to do with a cluster, and what stands in the way. Pure functions of a survey."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._host.errors import NpuopsError
from .._host.text import human_bytes
from .disk import WAL_ROOM, defrag_room
from .survey import Member, Survey

NEAR_QUOTA = 0.8
# etcd raises NOSPACE when the file and the next request together pass the quota.
_LARGEST_REQUEST = 3 << 19
# From, up to but without, and why.
UNSAFE_VERSIONS = (
    ((0, 0, 0), (3, 4, 4), "reuses the leftover file of an interrupted defrag"),
    ((3, 5, 0), (3, 5, 6), "leaves its revisions inconsistent if it crashes during a defrag"),
)
RAISE_QUOTA = "raise the quota: site.yml does that, and disarms the alarm, while the API server takes no writes"


@dataclass(frozen=True)
class Policy:
    defrag: str  # worthwhile, near_quota, nospace or never
    compact: bool
    min_bytes: int
    min_percent: int


@dataclass(frozen=True)
class Plan:
    compact: bool = False
    defrag: tuple[Member, ...] = ()  # followers first
    disarm: bool = False
    reasons: Mapping[int, str] = field(default_factory=dict)
    # The steps above are those that are safe in spite of these.
    refusals: tuple[NpuopsError, ...] = ()

    @property
    def acts(self) -> bool:
        return self.compact or self.disarm or bool(self.defrag)


def near_quota(member: Member) -> bool:
    return member.quota is not None and member.size + _LARGEST_REQUEST >= member.quota * NEAR_QUOTA


def under_quota(member: Member) -> bool:
    return member.quota is None or member.size + min(_LARGEST_REQUEST, member.quota // 10) < member.quota


def make_plan(survey: Survey, policy: Policy, free: Mapping[int, int], compacted: bool = False) -> Plan:
    """Plan the maintenance of each member.

    `free` is the room on the data disks that are known, by member. `compacted` says that this run has compacted.
    """
    blockers = cluster_obstacles(survey)
    if blockers:
        return Plan(reasons={member.id: "the cluster is not healthy" for member in survey.members}, refusals=blockers)

    nospace = survey.has_alarm("NOSPACE")
    # An alarm outlives its cause. Once the quota has been raised, the watch history need not be sacrificed.
    recover = nospace and policy.defrag != "never" and any(map(near_quota, survey.voters))
    compact = (recover or policy.compact) and not compacted
    verdicts = {member.id: _verdict(member, policy, recover, compact) for member in survey.members}
    reasons = {member_id: reason for member_id, (_wanted, reason) in verdicts.items()}
    defrag = followers_first([member for member in survey.voters if verdicts[member.id][0]])

    refusals = defrag_obstacles(defrag, free, before_compaction=compact)
    if refusals:
        reasons.update({member.id: f"{reasons[member.id]}, but a defrag is not safe" for member in defrag})
        defrag, recover, compact = (), False, compact and policy.compact
    full = quota_obstacles(survey, defragmented=False) if nospace and not recover else ()
    return Plan(compact, defrag, nospace and not full, reasons, refusals + full)


def followers_first(members: Sequence[Member]) -> tuple[Member, ...]:
    return tuple(sorted(members, key=lambda member: member.leader))


def _verdict(member: Member, policy: Policy, recover: bool, before_compaction: bool) -> tuple[bool, str]:
    if member.learner:
        return False, "a learner takes no defrag"
    if recover:
        return True, "NOSPACE"
    percent = 100 * member.reclaimable // max(member.size, 1)
    gain = f"{human_bytes(member.reclaimable)} ({percent}%) to reclaim"
    if policy.defrag == "never":
        return False, f"{gain}, and defrag is off"
    if policy.defrag == "nospace" or (policy.defrag == "near_quota" and not near_quota(member)):
        return False, f"{gain}, and the quota is not {'reached' if near_quota(member) else 'near'}"
    if member.reclaimable >= policy.min_bytes and percent >= policy.min_percent:
        return True, gain
    if before_compaction and member.size >= policy.min_bytes:
        return True, "if the compaction frees enough"
    return False, f"only {gain}"


def cluster_obstacles(survey: Survey) -> tuple[NpuopsError, ...]:
    """Return the reasons why etcd cannot be changed now."""
    if survey.has_alarm("CORRUPT"):
        raised = (survey.member(member_id) for member_id, alarm in sorted(survey.alarms) if alarm == "CORRUPT")
        names = ", ".join(member.name for member in raised if member)
        return (
            NpuopsError(
                f"etcd has a CORRUPT alarm{names and ' for ' + names}: its members hold different data",
                "Replace the damaged member or restore a snapshot, then disarm the alarm by hand.",
            ),
        )
    return tuple(map(_unhealthy, survey.unhealthy))


def _unhealthy(member: Member) -> NpuopsError:
    if member.fault is None:
        return NpuopsError(
            f"etcd member {member.name} is lagging by {member.lag} entries", "Run again when it has caught up."
        )
    return NpuopsError(f"etcd member {member.name} is {member.state}. {member.fault.cause}", member.fault.next_step)


def defrag_obstacles(
    members: Sequence[Member], free: Mapping[int, int], before_compaction: bool = False
) -> tuple[NpuopsError, ...]:
    obstacles = []
    for version in sorted({member.version for member in members}):
        flaw = version_flaw(version)
        if flaw:
            obstacles.append(
                NpuopsError(
                    f"A defrag can corrupt data on etcd {version}, which {flaw} "
                    f"({', '.join(member.name for member in members if member.version == version)})",
                    "Upgrade etcd to 3.4.22, 3.5.6 or later.",
                )
            )
    for member in members:
        # How much is live shows only after the compaction, and the plan is then made again.
        needed = WAL_ROOM if before_compaction else defrag_room(member.in_use)
        if free.get(member.id, needed) < needed:
            obstacles.append(
                NpuopsError(
                    f"The disk of etcd member {member.name} lacks room for a defrag: "
                    f"{human_bytes(free[member.id])} is free, and it needs {human_bytes(needed)}",
                    "Free some space on the disk of its data directory.",
                )
            )
    return tuple(obstacles)


def version_flaw(version: str) -> str | None:
    match = re.match(r"v?(\d+)\.(\d+)\.(\d+)", version)
    if not match:
        return "is not a known version"
    number = tuple(map(int, match.groups()))
    return next((flaw for first, fixed, flaw in UNSAFE_VERSIONS if first <= number < fixed), None)


def quota_obstacles(survey: Survey, defragmented: bool) -> tuple[NpuopsError, ...]:
    """Return why the next write would raise NOSPACE again. One member is enough for that, even a learner."""
    full = [member for member in survey.members if not under_quota(member)]
    voters = [member for member in full if not member.learner]
    if not full:
        return ()
    sizes = ", ".join(
        f"{member.name} {human_bytes(member.size)} of {human_bytes(member.quota or 0)}" for member in voters or full
    )
    if not voters:
        cause, next_step = "a learner is at its quota and takes no defrag", "Remove it, run again, and add it back."
    elif defragmented:
        cause, next_step = "live data alone exceeds the quota, or leaves no room under it", f"Now {RAISE_QUOTA}."
    else:
        cause, next_step = "without a defrag the file is at its quota", f"Allow a defrag, or {RAISE_QUOTA}."
    return (NpuopsError(f"NOSPACE stays on, because {cause} ({sizes})", next_step),)
