"""The plan: which CPUs, memory and devices each slot gets. Pure functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from .._host.errors import NpuopsError
from .._host.text import table

Facts = Mapping[str, Any]


class Gpu(NamedTuple):
    id: str
    # As HTCondor's discovery spells it.
    address: str


class Machine(NamedTuple):
    """What HTCondor detects, and what the site lets it hand out."""

    detected_cpus: int
    cpus: int
    detected_memory_mb: int
    memory_mb: int
    gpus: Sequence[Gpu] = ()


class Size(NamedTuple):
    cpus: int
    memory_mb: int
    gpus: int
    npus: int

    def fits_in(self, other: Size) -> bool:
        return all(mine <= theirs for mine, theirs in zip(self, other))

    def __str__(self) -> str:
        amounts = [(self.cpus, "CPU"), (self.gpus, "GPU"), (self.npus, "NPU")]
        counts = [f"{count} {unit}{'s' * (count != 1)}" for count, unit in amounts if count]
        return f"{', '.join(counts)} and {self.memory_mb} MB"


@dataclass
class Slot:
    nodes: list[int]
    cpu_ids: list[int]
    node_memory_mb: int
    cpus: int = 0
    # A share rather than megabytes: MemTotal moves between boots, and a startd that is 1 MB short does not start.
    memory_share: Fraction = Fraction(0)
    gpus: list[Gpu] = field(default_factory=list)
    npus: list[int] = field(default_factory=list)
    execute_dir: str | None = None


class Layout(NamedTuple):
    machine: Machine
    slots: list[Slot]
    notes: list[str]

    def size(self, slot: Slot) -> Size:
        return Size(slot.cpus, int(slot.memory_share * self.machine.memory_mb), len(slot.gpus), len(slot.npus))

    def largest_jobs(self) -> list[Size]:
        """Return the largest job that fits a slot. There are several if no slot has the most of everything."""
        sizes = {self.size(slot) for slot in self.slots}
        return sorted(
            (size for size in sizes if not any(size.fits_in(other) for other in sizes - {size})), reverse=True
        )

    def describe(self) -> list[str]:
        rows = [
            (
                f"slot{number}",
                ranges(slot.nodes),
                slot.cpus,
                ranges(slot.cpu_ids),
                self.size(slot).memory_mb,
                len(slot.gpus) or "-",
                ranges(slot.npus) or "-",
                slot.execute_dir or "shared",
            )
            for number, slot in enumerate(self.slots, 1)
        ]
        header = ("Slot", "NUMA", "CPUs", "CPU ids", "Memory MB", "GPUs", "NPU ids", "Execute directory")
        return [*table(header, rows).splitlines(), self.describe_largest_job(), *self.notes]

    def describe_largest_job(self) -> str:
        return f"The largest job that still fits: {'; or '.join(map(str, self.largest_jobs()))}."


def plan_layout(numa: Facts, machine: Machine, per: str, with_npus: bool, execute_dirs: Sequence[str]) -> Layout:
    """Plan the slots. `numa` is what numa_facts returns, and `per` is "node" or "socket"."""
    notes: list[str] = []
    nodes = numa["nodes"]
    slots = _group_nodes(nodes, per, notes)
    _share_cpus(slots, machine)
    _share_memory(slots, machine, sum(node["memory_mb"] or 0 for node in nodes))
    homes = {device["address"]: _slot_near(node, slots) for node in nodes for device in node["devices"]}
    devices = [device for node in nodes for device in node["devices"]] + numa["unplaced_devices"]
    _place_gpus(slots, machine.gpus, homes, notes)
    if not machine.gpus and any(device["type"] == "gpu" for device in devices):
        notes.append("HTCondor detects none of this host's GPUs, so no slot has any. See `use FEATURE : GPUs`.")
    if with_npus:
        _place_npus(slots, [device for device in devices if device["type"] == "npu"], homes, notes)
    if execute_dirs and len(execute_dirs) != len(slots):
        raise NpuopsError(
            f"There are {len(slots)} slots and {len(execute_dirs)} execute directories",
            "List one for each slot in htcondor_slots_execute_dirs.",
        )
    for slot, directory in zip(slots, execute_dirs):
        slot.execute_dir = directory
    return Layout(machine, slots, notes)


def ranges(numbers: Sequence[int]) -> str:
    """Return ascending numbers as ranges, for messages. HTCondor must never be given this form."""
    present = set(numbers)
    firsts = [number for number in numbers if number - 1 not in present]
    lasts = [number for number in numbers if number + 1 not in present]
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in zip(firsts, lasts))


def _group_nodes(nodes: Sequence[Facts], per: str, notes: list[str]) -> list[Slot]:
    groups: dict[tuple[int, ...], Slot] = {}
    for node in nodes:
        if node["cpus"] and node["memory_mb"] is None:
            raise NpuopsError(f"sysfs does not give the memory of NUMA node {node['id']}", "Check its meminfo file.")
        if node["cpus"] and per == "socket" and not node["sockets"]:
            raise NpuopsError(
                f"sysfs does not give the socket of NUMA node {node['id']}", "Set htcondor_slots_per to node."
            )
        if len(node["sockets"]) > 1:
            notes.append(f"Node {node['id']} spans several sockets. To split it, turn NUMA on in the firmware.")
        if node["cpus"] and node["memory_mb"]:
            slot = groups.setdefault(tuple(node["sockets"] if per == "socket" else [node["id"]]), Slot([], [], 0))
            _add_node(slot, node)
        elif node["memory_mb"]:
            notes.append(f"Node {node['id']} has no online CPU: its {node['memory_mb']} MB go to no slot.")
    slots = list(groups.values())
    if not slots:
        raise NpuopsError("sysfs shows no NUMA node with both CPUs and memory", "Leave this host out.")
    for node in nodes:
        if node["cpus"] and not node["memory_mb"]:
            siblings = groups.get(tuple(node["sockets"])) if per == "socket" else None
            _add_node(siblings or _slot_near(node, slots), node)
            notes.append(f"Node {node['id']} has no memory: its CPUs join the nearest node that has.")
    return slots


def _add_node(slot: Slot, node: Facts) -> None:
    slot.nodes = sorted([*slot.nodes, node["id"]])
    slot.cpu_ids = sorted([*slot.cpu_ids, *node["cpus"]])
    slot.node_memory_mb += node["memory_mb"]


def _slot_near(node: Facts, slots: Sequence[Slot]) -> Slot:
    return next(slot for candidate in (node["id"], *node["nearest"]) for slot in slots if candidate in slot.nodes)


def _share_cpus(slots: Sequence[Slot], machine: Machine) -> None:
    """Deal out NUM_CPUS, which a site may set below the real count or above it, in proportion."""
    ids = [cpu for slot in slots for cpu in slot.cpu_ids]
    if len(set(ids)) != len(ids):
        raise NpuopsError("sysfs lists a CPU under two NUMA nodes", "Check each node's cpulist.")
    if len(ids) > max(machine.detected_cpus, machine.cpus):
        raise NpuopsError(
            f"sysfs lists {len(ids)} CPUs and HTCondor detects {machine.detected_cpus}, so jobs would run unpinned",
            "Check htcondor_slots_sysfs_root, and that HTCondor sees the whole machine.",
        )
    for slot in slots:
        slot.cpus = machine.cpus * len(slot.cpu_ids) // len(ids)
    by_remainder = sorted(slots, key=lambda slot: (slot.cpus > 0, -(machine.cpus * len(slot.cpu_ids) % len(ids))))
    for slot in by_remainder[: machine.cpus - sum(slot.cpus for slot in slots)]:
        slot.cpus += 1
    if not all(slot.cpus > 0 for slot in slots):
        raise NpuopsError(
            f"NUM_CPUS is {machine.cpus}, too few to give each of {len(slots)} slots a CPU",
            "Raise NUM_CPUS, or set htcondor_slots_per to socket.",
        )


def _share_memory(slots: Sequence[Slot], machine: Machine, nodes_total_mb: int) -> None:
    """Divide the memory in proportion to each slot's nodes, so that all share RESERVED_MEMORY."""
    for slot in slots:
        slot.memory_share = Fraction(slot.node_memory_mb, max(nodes_total_mb, machine.detected_memory_mb))
        if slot.memory_share * machine.memory_mb < 1:
            raise NpuopsError(
                f"HTCondor may hand out {machine.memory_mb} MB, which leaves node {ranges(slot.nodes)} none",
                "Check MEMORY and RESERVED_MEMORY.",
            )


def _place_gpus(slots: Sequence[Slot], gpus: Sequence[Gpu], homes: Mapping[str, Slot], notes: list[str]) -> None:
    # A GPU that is shared or partitioned appears several times under one address.
    addresses = sorted({gpu.address for gpu in gpus}, key=lambda address: (address.lower() not in homes, address))
    for address in addresses:
        slot = homes.get(address.lower()) or min(slots, key=lambda slot: len(slot.gpus))
        slot.gpus += [gpu for gpu in gpus if gpu.address == address]
    _note_unplaced("GPU", [address for address in addresses if address.lower() not in homes], slots, notes)


def _place_npus(slots: Sequence[Slot], npus: Sequence[Facts], homes: Mapping[str, Slot], notes: list[str]) -> None:
    if npus and not any(npu["ids"] for npu in npus):
        raise NpuopsError(
            "This host has NPUs but npu-smi does not list them, and their logical ids do not follow PCI order",
            "Repair the driver, name the program in htcondor_slots_npu_smi, or set htcondor_slots_npus to false.",
        )
    notes += [f"npu-smi does not list the NPU at {npu['address']}: no slot has it." for npu in npus if not npu["ids"]]
    unplaced = []
    for npu in npus:
        if npu["address"] in homes:
            homes[npu["address"]].npus += npu["ids"]
        else:
            unplaced += npu["ids"]
    # Neighbouring ids stay together: they are the chips of one card, or of one interconnect ring.
    for index, chip in enumerate(sorted(unplaced)):
        slots[index * len(slots) // len(unplaced)].npus.append(chip)
    for slot in slots:
        slot.npus.sort()
    _note_unplaced("NPU", [str(chip) for chip in sorted(unplaced)], slots, notes)


def _note_unplaced(kind: str, names: Sequence[str], slots: Sequence[Slot], notes: list[str]) -> None:
    if names and len(slots) > 1:
        notes.append(f"sysfs gives no NUMA node for {kind} {', '.join(names)}: spread over the slots.")
