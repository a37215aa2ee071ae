"""What the kernel gives a process: its CPU weight, its limits and its throttling, on cgroup v1 and v2."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from .process import Process

_MIN_SHARES, _MAX_SHARES = 2, 262144
_V1_UNLIMITED = 2**62


@dataclass(frozen=True)
class Cgroup:
    cpu_shares: int | None = None  # v1
    cpu_weight: int | None = None  # v2
    cpu_limit_millicores: int | None = None
    periods: int = 0
    throttled_periods: int = 0
    memory_limit: int | None = None

    def has_request(self, request_millicores: int) -> bool:
        shares = min(max(request_millicores * 1024 // 1000, _MIN_SHARES), _MAX_SHARES)
        if self.cpu_shares is not None:
            return self.cpu_shares == shares
        # The runtime converts shares to a weight: linearly, or from runc 1.3.2 and crun 1.23 on a curve.
        linear = 1 + (shares - _MIN_SHARES) * 9999 // (_MAX_SHARES - _MIN_SHARES)
        log = math.log2(shares)
        curved = 10 ** ((log * log + 125 * log) / 612 - 7 / 34)
        return self.cpu_weight is not None and (self.cpu_weight == linear or abs(self.cpu_weight - curved) <= 1.001)


def read_cgroup(process: Process, root: Path = Path("/sys/fs/cgroup")) -> Cgroup:
    """Raises OSError when the process has ended."""
    paths = {}
    for line in (process.path / "cgroup").read_text().splitlines():
        controllers, path = line.split(":", 2)[1:]
        paths.update(dict.fromkeys(controllers.split(","), path.lstrip("/")))
    if "cpu" in paths:
        return read_v1(root / "cpu" / paths["cpu"], root / "memory" / paths["memory"])
    return read_v2(root / paths[""])


def read_v1(cpu: Path, memory: Path) -> Cgroup:
    quota, period = (int((cpu / f"cpu.cfs_{name}_us").read_text()) for name in ("quota", "period"))
    memory_limit = int((memory / "memory.limit_in_bytes").read_text())
    return Cgroup(
        cpu_shares=int((cpu / "cpu.shares").read_text()),
        cpu_limit_millicores=quota * 1000 // period if quota > 0 else None,
        memory_limit=memory_limit if memory_limit < _V1_UNLIMITED else None,
        **_throttling(cpu),
    )


def read_v2(group: Path) -> Cgroup:
    quota, period = (group / "cpu.max").read_text().split()
    memory_limit = (group / "memory.max").read_text().strip()
    return Cgroup(
        cpu_weight=int((group / "cpu.weight").read_text()),
        cpu_limit_millicores=None if quota == "max" else int(quota) * 1000 // int(period),
        memory_limit=None if memory_limit == "max" else int(memory_limit),
        **_throttling(group),
    )


def _throttling(group: Path) -> dict[str, int]:
    stat = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
    return {"periods": int(stat.get("nr_periods", 0)), "throttled_periods": int(stat.get("nr_throttled", 0))}
