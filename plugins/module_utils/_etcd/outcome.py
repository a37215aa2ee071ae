"""What a maintenance run did, or would do, as the module returns it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from .._host.text import human_bytes, table
from .plan import near_quota
from .snapshot import Snapshot
from .survey import Member, Survey


@dataclass
class Outcome:
    check_mode: bool
    before: Survey = field(default_factory=lambda: Survey(0, 0, ()))
    after: Survey = field(default_factory=lambda: Survey(0, 0, ()))
    reasons: dict[int, str] = field(default_factory=dict)
    snapshot: Snapshot | None = None
    compacted_to: int | None = None
    # In order. A defrag that was sent is in the first, and in the second, with its seconds, once it has ended well.
    attempted: list[int] = field(default_factory=list)
    defragmented: dict[int, float] = field(default_factory=dict)
    new_leader: str | None = None
    disarmed: bool = False
    problems: list[str] = field(default_factory=list)
    defrag_seconds: float = 0.0
    pause_seconds: float = 0.0

    @property
    def changed(self) -> bool:
        return bool(self.snapshot or self.compacted_to or self.attempted or self.new_leader or self.disarmed)

    def result(self) -> dict[str, Any]:
        members = [self._member(member) for member in self.before.members]
        freed = sum(
            max(member["size_before"] - member["size_after"], 0)
            for member in members
            if member["action"] == "defragment" and member["size_after"] is not None
        )
        lines = self._lines(freed)
        return {
            "changed": self.changed,
            "members": members,
            "freed": freed,
            "snapshot": self.snapshot and {**asdict(self.snapshot), "pruned": list(self.snapshot.pruned)},
            "compacted_to": self.compacted_to,
            "disarmed": self.disarmed,
            "alarms": sorted({alarm for _member, alarm in self.after.alarms}),
            "defrag_seconds": round(self.defrag_seconds, 3),
            "pause_seconds": round(self.pause_seconds, 3),
            "lines": lines,
            "problems": self.problems,
            "report": "\n".join([*([_table(members), ""] if members else []), *lines, *self.problems]) + "\n",
            "diff": {
                "before": _state(members, "size_before", self.before.has_alarm("NOSPACE")),
                "after": _state(members, "size_after", self.after.has_alarm("NOSPACE") and not self.disarmed),
            }
            if self.changed
            else {},
        }

    def _member(self, member: Member) -> dict[str, Any]:
        now = self.after.member(member.id) or member
        action = "defragment" if member.id in self.defragmented else "failed" if member.id in self.attempted else "none"
        expected = now.in_use if self.check_mode and action == "defragment" else now.size
        return {
            "name": member.name,
            "id": f"{member.id:x}",
            "endpoint": member.url or next(iter(member.client_urls), None),
            "state": now.state,
            "leader": now.leader,
            "learner": member.learner,
            "version": member.version or None,
            "alarms": sorted(alarm for raiser, alarm in self.after.alarms if raiser == member.id),
            "size_before": member.size if member.url else None,
            "size_after": expected if now.url else None,
            "in_use": now.in_use if now.url else None,
            "reclaimable": now.reclaimable if now.url else None,
            "quota": member.quota,
            "lag": now.lag if now.url else None,
            "action": action,
            "reason": self.reasons.get(member.id, ""),
            "seconds": round(self.defragmented.get(member.id, 0.0), 3),
        }

    def _lines(self, freed: int) -> list[str]:
        names = {member.id: member.name for member in self.before.members}
        order = ", ".join(names.get(member_id, f"{member_id:x}") for member_id in self.defragmented)
        gain = ("at least " if self.check_mode and self.compacted_to else "") + human_bytes(freed)
        steps = [
            (self.changed and self.check_mode, "", "save a snapshot"),
            (self.snapshot, f"Saved the snapshot {self.snapshot and self.snapshot.path}", ""),
            (self.compacted_to, f"Compacted to revision {self.compacted_to}", "compact to the current revision"),
            (order, f"Defragmented {order}, which freed {gain}", f"defragment {order}, and free {gain}"),
            (self.new_leader, f"Moved leadership to {self.new_leader}", "move leadership before the leader's turn"),
            (self.disarmed, "Disarmed NOSPACE and proved a write", "disarm NOSPACE if every member is under its quota"),
        ]
        lines = [f"Would {planned}." if self.check_mode else f"{done}." for applies, done, planned in steps if applies]
        if order and len(self.before.voters) == 1:
            lines.append("With one member, etcd answers nothing during a defrag.")
        return lines + self._advice()

    def _advice(self) -> list[str]:
        voters = [member for member in self.after.voters if member.url]
        left = [member for member in voters if member.id not in self.attempted]
        lines = []
        if left:
            most = max(left, key=lambda member: member.reclaimable)
            lines.append(
                f"{'No defrag of the other members' if self.attempted else 'No defrag'}: one would free "
                f"{human_bytes(most.reclaimable)} of {human_bytes(most.size)} on {most.name}."
            )
        tight = [member.name for member in (left if self.check_mode else voters) if near_quota(member)]
        if tight and not self.problems:
            lines.append(f"Near the quota: {', '.join(tight)}. Raise it before writes stop.")
        return lines


def _size(size: int | None) -> str:
    return "-" if size is None else human_bytes(size)


def _table(members: list[dict[str, Any]]) -> str:
    def row(member: dict[str, Any]) -> list[str]:
        role = "leader" if member["leader"] else "learner" if member["learner"] else "follower"
        sizes = (_size(member[key]) for key in ("size_before", "size_after", "quota"))
        state = role if member["state"] == "healthy" else member["state"]
        return [member["name"], state, member["version"] or "-", *sizes, member["action"], member["reason"]]

    return table(("MEMBER", "STATE", "VERSION", "BEFORE", "AFTER", "QUOTA", "ACTION", "WHY"), map(row, members))


def _state(members: list[dict[str, Any]], size: str, nospace: bool) -> str:
    return "".join(f"{member['name']}: {_size(member[size])}\n" for member in members) + "NOSPACE\n" * nospace
