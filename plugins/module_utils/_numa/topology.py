"""NUMA nodes as sysfs shows them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from .._host.errors import NpuopsError
from .._npu.pci import read_attribute

# Eight times what Linux supports.
MAX_CPUS = 65536


class Node(NamedTuple):
    id: int
    cpus: list[int]
    memory_mb: int | None
    sockets: list[int]
    # The other nodes, closest first.
    nearest: list[int]


def parse_cpulist(text: str) -> list[int]:
    """Return the ids in a list such as 0-3,8."""
    cpus: set[int] = set()
    for part in text.replace("\0", "").replace(",", " ").split():
        bounds = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        if not bounds or not int(bounds.group(1)) <= int(bounds.group(2) or bounds.group(1)) < MAX_CPUS:
            raise ValueError(f"{part[:40]!r} is no CPU id or ascending range below {MAX_CPUS}")
        cpus.update(range(int(bounds.group(1)), int(bounds.group(2) or bounds.group(1)) + 1))
    return sorted(cpus)


def read_nodes(sysfs_root: str) -> list[Node]:
    system = Path(sysfs_root, "devices/system")
    names = (path.name.removeprefix("node") for path in system.glob("node/node*"))
    ids = sorted(int(name) for name in names if name.isdigit())
    online = _read_cpus(system / "cpu/online")
    return [_read_node(system, node, ids, online) for node in ids]


def _read_node(system: Path, node: int, ids: list[int], online: set[int] | None) -> Node:
    folder = system / f"node/node{node}"
    listed = _read_cpus(folder / "cpulist") or set()
    usable = listed if online is None else listed & online
    cpus = [cpu for cpu in sorted(usable) if read_attribute(f"{system}/cpu/cpu{cpu}/online") != "0"]
    packages = {read_attribute(f"{system}/cpu/cpu{cpu}/topology/physical_package_id") or "" for cpu in cpus}
    memory = re.search(r"MemTotal:\s*(\d+) kB", read_attribute(f"{folder}/meminfo") or "")
    distances = dict(zip(ids, map(int, re.findall(r"\d+", read_attribute(f"{folder}/distance") or ""))))
    return Node(
        id=node,
        cpus=cpus,
        memory_mb=int(memory.group(1)) // 1024 if memory else None,
        sockets=sorted(int(package) for package in packages if package.isdigit()),
        nearest=sorted(set(ids) - {node}, key=lambda other: (distances.get(other, 0), abs(other - node), other)),
    )


def _read_cpus(path: Path) -> set[int] | None:
    text = read_attribute(str(path))
    try:
        return None if text is None else set(parse_cpulist(text))
    except ValueError as error:
        raise NpuopsError(f"{path}: {error}", "Check that sysfs_root names a sysfs tree.") from None
