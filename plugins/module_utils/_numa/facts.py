"""The facts that numa_facts returns."""

from __future__ import annotations

from typing import Any

from .devices import read_gpus, read_npus
from .topology import read_nodes


def numa_facts(sysfs_root: str, npu_smi: str | None) -> dict[str, Any]:
    nodes = {node.id: {**node._asdict(), "devices": []} for node in read_nodes(sysfs_root)}
    unplaced: list[dict[str, Any]] = []
    for device in [*read_gpus(sysfs_root), *read_npus(sysfs_root, npu_smi)]:
        home = nodes[device.numa_node]["devices"] if device.numa_node in nodes else unplaced
        home.append({"type": device.type, "address": device.address, "ids": device.ids})
    return {"nodes": list(nodes.values()), "unplaced_devices": unplaced}
