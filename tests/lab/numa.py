"""A stand-in NUMA layout in a sysfs tree."""

from collections.abc import Mapping, Sequence
from pathlib import Path


def add_nodes(sysfs_root: Path, nodes: Mapping[int, tuple[str, int]]) -> None:
    """Each node is its cpulist and its memory in MB."""
    for node, (cpulist, memory_mb) in nodes.items():
        meminfo = f"Node {node} MemTotal:       {memory_mb * 1024} kB\nNode {node} MemFree:        0 kB"
        write(sysfs_root, f"node/node{node}/cpulist", cpulist)
        write(sysfs_root, f"node/node{node}/meminfo", meminfo)


def add_sockets(sysfs_root: Path, sockets: Mapping[int, Sequence[int]]) -> None:
    for socket, cpus in sockets.items():
        for cpu in cpus:
            write(sysfs_root, f"cpu/cpu{cpu}/topology/physical_package_id", str(socket))


def write(sysfs_root: Path, name: str, text: str) -> None:
    path = sysfs_root / "devices/system" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")
