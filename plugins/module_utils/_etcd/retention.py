"""The names of snapshots, and which of them may go. Pure functions of the names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

TUNING, MAINTENANCE = "tuning", "maintenance"
KEEP = 3
# Counted from when the next one was taken: until then, a snapshot was the latest way back, however old.
GRACE = timedelta(days=7)
MOST_IN_GRACE = 7

# How many of the oldest stay for good. Version 1.0.0 put no purpose in the name. Its tuning left at most three
# snapshots, so the one from before the first tuning is among the oldest three.
_FOR_GOOD = {TUNING: 1, None: 3}
# Snapshots that are closer together than this come from retries.
_PAUSE = timedelta(hours=1)
_TIME = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(rf"npuops-etcd-([0-9a-f]+)-(\d{{8}}T\d{{6}}\.\d{{6}}Z)(?:-({TUNING}|{MAINTENANCE}))?\.db")


def snapshot_name(cluster_id: int, taken: datetime, purpose: str) -> str:
    return f"npuops-etcd-{cluster_id:x}-{taken:{_TIME}}-{purpose}.db"


def surplus(names: Iterable[str], newest: str, keep: int) -> list[str]:
    """Return which snapshots of the same cluster as `newest` may go, oldest first."""
    found = {name: parts for name in {*names, newest} if (parts := _parts(name))}
    # The new one is last whatever its date: the clock may have gone back.
    series = [*sorted(name for name in found if name != newest and found[name][0] == found[newest][0]), newest]
    staying = {*series[-keep:], newest}
    for purpose, count in _FOR_GOOD.items():
        staying.update([name for name in series if found[name][2] == purpose][:count])

    times = [found[name][1] for name in series]
    worth = {}
    for index, name in enumerate(series[:-1]):
        replaced_for = times[-1] - times[index + 1]
        if name not in staying and replaced_for < GRACE:
            pause = max(times[index] - times[index - 1] if index else GRACE, times[index + 1] - times[index])
            worth[name] = pause / max(replaced_for, _PAUSE) if pause >= _PAUSE else 0.0
    # A recent one next to a long pause is worth most. Among retries the earliest are: an accident spoils all after it.
    staying.update(sorted(worth, key=worth.__getitem__, reverse=True)[:MOST_IN_GRACE])
    return [name for name in series if name not in staying]


def _parts(name: str) -> tuple[str, datetime, str | None] | None:
    """Return the cluster, time and purpose in a name of ours."""
    match = _NAME.fullmatch(name)
    try:
        return (match[1], datetime.strptime(match[2], _TIME), match[3]) if match else None
    except ValueError:
        return None
