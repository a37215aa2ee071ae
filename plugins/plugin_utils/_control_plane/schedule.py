"""Give a play's batch its share of the roll. With `serial`, a role runs once for each batch of hosts."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...module_utils._change.edit import API_SERVER, ETCD
from ...module_utils._host.probes import readyz_url
from .._planning.hosts import Host
from .patcher import STABLE_SECONDS
from .roll import Turn, lacks_quorum, under_alarm

Json = dict[str, Any]


@dataclass(frozen=True)
class Schedule:
    hosts: Sequence[Host]  # of the whole play
    batch: Sequence[str]
    reverting: bool
    settle_seconds: int
    # By host. Empty if an earlier batch has taken the snapshot.
    snapshot_dirs: Mapping[str, str]
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def is_last(self) -> bool:
        return self.hosts[-1].name in self.batch

    def in_play_order(self, turns: Sequence[Turn]) -> list[Turn]:
        """Sort the turns so that this batch's hosts come before those of later batches."""
        names = [host.name for host in self.hosts]
        return sorted(turns, key=lambda turn: -1 if turn.host.name in self.batch else names.index(turn.host.name))

    def steps(self, first: Sequence[Turn], second: Sequence[Turn]) -> dict[str, list[Json]]:
        """Return the arguments of static_pod_patch: what to check now, and the two rounds of this batch."""
        # While no write gets through, and old kubelets keep killing the members, haste is the safer course.
        in_trouble = under_alarm(self.hosts) or lacks_quorum(self.hosts)
        early, late = (
            self._round(first, 0 if in_trouble else self.settle_seconds),
            self._round(second, self.settle_seconds),
        )
        repairs = [turn.repairs for turn in (*first, *second)]
        for position, step in enumerate(early + late):
            step["rolling"]["after_repairs"] = any(repairs[:position])
        return {
            "checks": early + late,
            "turns": [_checked(step) for step in early if step["host"] in self.batch],
            "late_turns": [_checked(step) for step in late if self.is_last],
        }

    def addressed(self, host: Host) -> Json:
        """Return the host and the one that runs its task. The first host of this batch acts for other batches."""
        return {"host": host.name, "runner": host.name if host.name in self.batch else self.batch[0]}

    def _round(self, turns: Sequence[Turn], pause: int) -> list[Json]:
        own = [turn for turn in turns if turn.host.name in self.batch]
        first_etcd = next((turn for turn in own if ETCD in turn.requests), None)
        return [
            {
                **self.addressed(turn.host),
                "manifests": [
                    {"path": turn.host.pods[name]["path"], **asdict(one)} for name, one in turn.requests.items()
                ],
                "rolling": {
                    "reverting": self.reverting,
                    "peers": self._peers(turn.host),
                    "run_id": self.run_id,
                    "queue": False,
                    "keep_lock": turn in own[:-1],
                    "hold_seconds": max(STABLE_SECONDS, 0 if turn is turns[-1] else pause),
                    "snapshot_dir": self.snapshot_dirs.get(turn.host.name) if turn is first_etcd else None,
                    "before_quorum": self.reverting
                    and ETCD in turn.requests
                    and turn is not turns[-1]
                    and lacks_quorum(self.hosts),
                },
            }
            for turn in turns
        ]

    def _peers(self, host: Host) -> list[str] | None:
        """Return the other API servers as far as they are known without the API."""
        others = [other for other in self.hosts if other is not host and API_SERVER in other.pods]
        urls = [readyz_url(other.manifest(API_SERVER).flags, other.name) for other in others]
        return urls or ([] if host.etcd.get("members") == 1 else None)


def _checked(step: Json) -> Json:
    return {**step, "rolling": {**step["rolling"], "is_checked": True}}
