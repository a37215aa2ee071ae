"""A layout as HTCondor configuration, and how a startd's ads show it. Pure functions."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from .config import HEADER
from .layout import Layout, Size, Slot
from .tools import Ad

ROLE = "htcondor_slots"
MARK = "NpuopsLayout"
# The attributes that `differences` and `size_of` read.
SLOT_ATTRIBUTES = (
    MARK,
    "SlotID",
    "SlotType",
    "TotalSlotCpus",
    "TotalSlotMemory",
    "AssignedGPUs",
    "AssignedNPUs",
)
DEFAULT_MAX_SLOT_TYPES = 10
# Older startds sort device ids as text, 10 before 8, and CANN refuses a list that is not ascending.
KEEPS_DEVICE_ORDER = (25, 14)
# No host is drained because MemTotal moved by less than this.
MEMORY_DRIFT = Fraction(1, 100)


def render(layout: Layout, version: tuple[int, int]) -> str:
    lines = ["ENFORCE_CPU_AFFINITY = true", "ASSIGN_CPU_AFFINITY = false", "SLOT_CONFIG_FAILURE_MODE = ABORT"]
    if len(layout.slots) >= DEFAULT_MAX_SLOT_TYPES:
        lines.append(f"MAX_SLOT_TYPES = {len(layout.slots) + 1}")
    lines += _npu_inventory(layout.slots, version)
    for number, slot in enumerate(layout.slots, 1):
        lines += ["", *_slot_lines(number, slot, layout)]
    body = "\n".join(lines)
    return (
        f"{HEADER.format(role=ROLE)}{body}\n\n"
        f'{MARK} = "{hashlib.sha256(body.encode()).hexdigest()[:12]}"\n'
        f"STARTD_ATTRS = $(STARTD_ATTRS) {MARK} NumaNodes\n"
    )


def keep_memory_shares(layout: Layout, present: str) -> None:
    """Go on with the shares in the present file where the new ones differ by drift alone."""
    shares = [Fraction(share) for share in re.findall(r"^  memory = (\d+/[1-9]\d*)$", present, re.MULTILINE)]
    close = [abs(share / slot.memory_share - 1) < MEMORY_DRIFT for share, slot in zip(shares, layout.slots)]
    if len(shares) == len(layout.slots) and all(close) and sum(shares) <= 1:
        for share, slot in zip(shares, layout.slots):
            slot.memory_share = share


def differences(ads: Sequence[Ad], layout: Layout, text: str) -> list[str]:
    """Return how a startd's slots differ from the layout that `text` was rendered from."""
    parents = {ad["SlotID"]: ad for ad in ads if ad["SlotType"] == "Partitionable"}
    if sorted(parents) != list(range(1, len(layout.slots) + 1)):
        return [f"it has {len(parents)} partitionable slots, not {len(layout.slots)}"]
    found = []
    for number, slot in enumerate(layout.slots, 1):
        ad, wanted = parents[number], layout.size(slot)
        size = size_of(ad)
        memory_drift = abs(size.memory_mb - wanted.memory_mb) - 1
        if size._replace(memory_mb=wanted.memory_mb) != wanted or memory_drift > wanted.memory_mb * MEMORY_DRIFT:
            found.append(f"slot{number} has {size}, not {wanted}")
        elif sorted(map(int, _assigned(ad, "NPUs"))) != slot.npus:
            found.append(f"slot{number} has the NPUs {ad['AssignedNPUs']}")
        elif sorted(_assigned(ad, "GPUs")) != sorted(gpu.id for gpu in slot.gpus):
            found.append(f"slot{number} has the GPUs {ad['AssignedGPUs']}")
        elif f'{MARK} = "{ad.get(MARK)}"' not in text:
            found.append(f"slot{number} was set up from another file")
    return found


def size_of(ad: Ad) -> Size:
    devices = (len(_assigned(ad, kind)) for kind in ("GPUs", "NPUs"))
    return Size(int(ad["TotalSlotCpus"]), int(ad["TotalSlotMemory"]), *devices)


def conflicts(site_settings: Iterable[str], layout: Layout) -> list[str]:
    """Return the site's settings that would fight with this layout, unless their value is empty."""
    patterns = [r"NUM_SLOTS(_TYPE_\d+)?", r"SLOT_TYPE_\d+(_PARTITIONABLE|_BACKFILL)?", r"SLOT\d+_CPU_AFFINITY"]
    if any(slot.execute_dir for slot in layout.slots):
        patterns.append(r"SLOT\d+_EXECUTE")
    if any(slot.npus for slot in layout.slots):
        patterns += ["MACHINE_RESOURCE_(INVENTORY_)?NPUS", "ENVIRONMENT_FOR_ASSIGNEDNPUS"]
    return sorted(name for name in site_settings if re.fullmatch("|".join(patterns), name))


def _assigned(ad: Ad, kind: str) -> list[str]:
    return str(ad.get(f"Assigned{kind}") or "").replace(",", " ").split()


def _slot_lines(number: int, slot: Slot, layout: Layout) -> list[str]:
    share = slot.memory_share
    resources = [f"cpus = {slot.cpus}", f"memory = {share.numerator}/{share.denominator}"]
    # Every slot states its devices, or an earlier one could take those that a later one names.
    if layout.machine.gpus:
        addresses = ",".join(dict.fromkeys(gpu.address for gpu in slot.gpus))
        resources.append(_devices("GPUs", len(slot.gpus), f'stringListIMember(DevicePciBusId, "{addresses}")'))
    if any(other.npus for other in layout.slots):
        resources.append(_devices("NPUs", len(slot.npus), f"Slot == {number}"))
    return [
        f"SLOT_TYPE_{number} @=end",
        *(f"  {resource}" for resource in [*resources, "auto"]),
        "@end",
        f"SLOT_TYPE_{number}_PARTITIONABLE = true",
        f"NUM_SLOTS_TYPE_{number} = 1",
        # In full: HTCondor reads 0-47 as CPU 0.
        f"SLOT{number}_CPU_AFFINITY = {','.join(map(str, slot.cpu_ids))}",
        f'SLOT{number}_NumaNodes = "{",".join(map(str, slot.nodes))}"',
        *([f"SLOT{number}_EXECUTE = {slot.execute_dir}"] if slot.execute_dir else []),
    ]


def _devices(kind: str, count: int, constraint: str) -> str:
    return f"{kind} = {count} : {constraint}" if count else f"{kind} = 0"


def _npu_inventory(slots: Sequence[Slot], version: tuple[int, int]) -> list[str]:
    names = {}
    for number, slot in enumerate(slots, 1):
        width = len(str(max(slot.npus, default=0))) if version < KEEPS_DEVICE_ORDER else 1
        names.update({chip: (str(chip).zfill(width), number) for chip in slot.npus})
    if not names:
        return []
    chips = [names[chip] for chip in sorted(names)]
    # Without a comma, a lone id would be read as a count.
    detected = ",".join(name for name, _number in chips) + "," * (len(chips) == 1)
    ad = [f'DetectedNPUs="{detected}"', *(f'npu{name}=[id="{name}";Slot={number}]' for name, number in chips)]
    # printf stands in for a discovery program, so that the whole layout lands as one file.
    arguments = " ".join(ad).replace('"', '""')
    return [
        f'MACHINE_RESOURCE_INVENTORY_NPUs = "/usr/bin/env printf %s\\n {arguments}"',
        "ENVIRONMENT_FOR_AssignedNPUs = ASCEND_RT_VISIBLE_DEVICES",
    ]
