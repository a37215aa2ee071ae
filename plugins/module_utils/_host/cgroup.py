"""What the kernel gives a process: its CPU weight, its limits and its throttling, on cgroup v1 and v2."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .process import Process

_MIN_SHARES, _MAX_SHARES = 2, 262144
_V1_UNLIMITED = 2**62
MILLICORES_PER_WEIGHT = 10


@dataclass(frozen=True)
class Cgroup:
    cpu_shares: int | None = None  # v1
    cpu_weight: int | None = None  # v2
    cpu_limit_millicores: int | None = None
    periods: int = 0
    throttled_periods: int = 0
    memory_limit: int | None = None
    of_unit: bool = False

    def has_request(self, request_millicores: int) -> bool:
        if self.of_unit:
            # A unit with no weight shares its parent's group. systemd's default weight, 100, equals 1024 shares.
            weight = self.cpu_weight or (self.cpu_shares or 0) * 100 / 1024
            return not request_millicores or abs(weight - request_millicores / MILLICORES_PER_WEIGHT) < 1
        shares = min(max(request_millicores * 1024 // 1000, _MIN_SHARES), _MAX_SHARES)
        if self.cpu_shares is not None:
            return self.cpu_shares == shares
        # The runtime converts shares to a weight: linearly, or from runc 1.3.2 and crun 1.23 on a curve.
        linear = 1 + (shares - _MIN_SHARES) * 9999 // (_MAX_SHARES - _MIN_SHARES)
        log = math.log2(shares)
        curved = 10 ** ((log * log + 125 * log) / 612 - 7 / 34)
        return self.cpu_weight is not None and (self.cpu_weight == linear or abs(self.cpu_weight - curved) <= 1.001)


def read_cgroup(process: Process, root: Path = Path("/sys/fs/cgroup")) -> Cgroup:
    """Read the process's control group. Raise OSError if the process has ended."""
    paths = {}
    for line in (process.path / "cgroup").read_text().splitlines():
        controllers, path = line.split(":", 2)[1:]
        paths.update(dict.fromkeys(controllers.split(","), path.lstrip("/")))
    of_unit = process.unit is not None
    if "cpu" in paths:
        return replace(read_v1(root / "cpu" / paths["cpu"], root / "memory" / paths["memory"]), of_unit=of_unit)
    return replace(read_v2(root / paths[""]), of_unit=of_unit)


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
    def setting(name: str, default: str) -> str:
        """Read a file, or return the default. systemd turns a controller on only where a unit needs it."""
        return (group / name).read_text().strip() if (group / name).exists() else default

    quota, period = setting("cpu.max", "max 100000").split()
    memory_limit = setting("memory.max", "max")
    return Cgroup(
        cpu_weight=int(setting("cpu.weight", "100")),
        cpu_limit_millicores=None if quota == "max" else int(quota) * 1000 // int(period),
        memory_limit=None if memory_limit == "max" else int(memory_limit),
        **_throttling(group),
    )


def _throttling(group: Path) -> dict[str, Any]:
    stat = dict(line.split() for line in (group / "cpu.stat").read_text().splitlines())
    return {"periods": int(stat.get("nr_periods", 0)), "throttled_periods": int(stat.get("nr_throttled", 0))}
