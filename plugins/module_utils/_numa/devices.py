"""GPUs and Ascend NPUs, and the NUMA node of each."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from .._npu.pci import find_npus, read_attribute
from .._npu.smi import run_npu_smi
from .._npu.smi_output import Chip, parse_info

NPU_SMI_SECONDS = 30
# NVIDIA, AMD and Intel. A server's own video chip is from another vendor.
GPU_VENDORS = ("0x10de", "0x1002", "0x8086")
# Display controllers, and AMD's Instinct accelerators.
GPU_CLASSES = ("0x03", "0x1200")


class Device(NamedTuple):
    type: str
    address: str | None
    numa_node: int | None
    # An NPU's logical ids, as ASCEND_RT_VISIBLE_DEVICES takes them.
    ids: list[int]


def read_gpus(sysfs_root: str) -> list[Device]:
    gpus = []
    for folder in sorted(Path(sysfs_root, "bus/pci/devices").glob("*")):
        vendor, kind, node = (read_attribute(str(folder), name) or "" for name in ("vendor", "class", "numa_node"))
        if vendor in GPU_VENDORS and kind.startswith(GPU_CLASSES):
            gpus.append(Device("gpu", folder.name.lower(), int(node) if node.isdigit() else None, []))
    return gpus


def read_npus(sysfs_root: str, npu_smi: str | None) -> list[Device]:
    devices = {npu.address: Device("npu", npu.address, npu.numa_node, []) for npu in find_npus(sysfs_root) or ()}
    chips = parse_info(run_npu_smi(npu_smi, NPU_SMI_SECONDS, ["info"]).text).chips if npu_smi else []
    mapping = run_npu_smi(npu_smi, NPU_SMI_SECONDS, ["info", "-m"]).text if npu_smi and chips else ""
    off_bus = []
    for logical_id, chip in logical_ids(chips, mapping).items():
        if chip.bus_address in devices:
            devices[chip.bus_address].ids.append(logical_id)
        else:
            off_bus.append(Device("npu", chip.bus_address, None, [logical_id]))
    return [*devices.values(), *off_bus]


def logical_ids(chips: list[Chip], mapping: str) -> dict[int, Chip]:
    """`mapping` is what `npu-smi info -m` prints. Where it has no logical ids, they count the rows of the table."""
    rows = re.findall(r"^[ \t]*(\d+)[ \t]+(\d+)[ \t]+(\d+)\b", mapping, re.MULTILINE) if "Logic ID" in mapping else []
    if not rows:
        return dict(enumerate(chips))
    by_position = {(chip.npu_id, chip.chip_id): chip for chip in chips}
    numbered = {int(logical): by_position.get((int(npu), int(chip))) for npu, chip, logical in rows}
    return {logical: chip for logical, chip in numbered.items() if chip}
