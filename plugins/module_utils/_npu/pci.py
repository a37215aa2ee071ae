"""Ascend NPUs as sysfs shows them, with or without a driver."""

from __future__ import annotations

import os
from typing import NamedTuple

HUAWEI = 0x19E5
# Partners sell these two chips under vendor IDs of their own.
PARTNER_DEVICES = {(vendor, device) for vendor in (0x20C6, 0x203F) for device in (0xD500, 0xD802)}
ACCELERATOR_CLASS = 0x1200
# Kunpeng CPUs have compression engines of the same vendor and class.
KUNPENG_ENGINES = range(0xA000, 0xB000)
VIRTUAL_FUNCTION = 0xD805
GENERATIONS = {
    0xD100: "310",
    0xD105: "310B",
    0xD107: "310B",
    0xD500: "310P",
    0xD801: "910-gen1",
    0xD802: "A2",
    0xD803: "A3",
    0xD806: "A5",
}
FUNCTIONS_PER_CARD = {"310": 4, "A3": 2}
DUO_SUBSYSTEMS = range(0x0110, 0x0120)


class PciNpu(NamedTuple):
    """One PCI function. None stands for what sysfs does not tell."""

    address: str
    device_id: int
    subsystem_id: int | None
    numa_node: int | None

    @property
    def generation(self) -> str | None:
        return GENERATIONS.get(self.device_id)

    @property
    def chips(self) -> int:
        """An Atlas 300I Duo has two chips behind one function."""
        return 2 if self.generation == "310P" and self.subsystem_id in DUO_SUBSYSTEMS else 1


def find_npus(sysfs_root: str) -> list[PciNpu] | None:
    """Return the NPU functions in bus order, or None where sysfs has no PCI tree to look in."""
    devices = os.path.join(sysfs_root, "bus", "pci", "devices")
    try:
        addresses = sorted(os.listdir(devices))
    except OSError:
        return None
    npus = [npu for npu in (_read_npu(os.path.join(devices, address)) for address in addresses) if npu]
    # Virtual functions are slices of the chips beside them. Alone, in a guest, they are all there is to report.
    return [npu for npu in npus if npu.device_id != VIRTUAL_FUNCTION] or npus


def read_attribute(*path: str) -> str | None:
    """Return the text of a sysfs file, or None if it is absent or unreadable."""
    try:
        with open(os.path.join(*path), encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return None


def _read_npu(folder: str) -> PciNpu | None:
    vendor = _number(folder, "vendor")
    device = _number(folder, "device")
    if device is None or device in KUNPENG_ENGINES or (vendor != HUAWEI and (vendor, device) not in PARTNER_DEVICES):
        return None
    # Huawei's network cards share the vendor ID, and the bridges in front of NPUs share their device IDs too.
    pci_class = _number(folder, "class")
    if not (device in GENERATIONS if pci_class is None else pci_class >> 8 == ACCELERATOR_CLASS):
        return None
    numa_node = _number(folder, "numa_node", base=10)
    return PciNpu(
        address=os.path.basename(folder).lower(),
        device_id=device,
        subsystem_id=_number(folder, "subsystem_device"),
        numa_node=None if numa_node == -1 else numa_node,
    )


def _number(folder: str, name: str, base: int = 16) -> int | None:
    try:
        return int(read_attribute(folder, name) or "", base)
    except ValueError:
        return None
