"""Build the `npu` fact from the evidence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .evidence import Evidence
from .pci import FUNCTIONS_PER_CARD
from .products import SOC_BOARD, Product, fitting_products, is_known_board

_WORST_FIRST = ("Lost", "Critical", "Alarm", "UNKNOWN", "Warning", "OK")


def npu_facts(evidence: Evidence) -> dict[str, Any]:
    chips = _chips(evidence)
    generation = _generation(evidence)
    products = _products(evidence, generation, len(chips))
    findings = [{"kind": kind, "message": message} for kind, message in _findings(evidence, chips, products)]
    names = sorted({chip.name for chip in evidence.info.chips if chip.name})
    healths = [chip["health"] for chip in chips if chip["health"]]
    return {
        "status": findings[0]["kind"] if findings else "ok",
        "findings": findings,
        "generation": generation,
        "chip_name": ", ".join(names) or None,
        "card_count": _card_count(evidence),
        "chip_count": len(chips),
        "chips": chips,
        "health": min(healths, key=_severity, default=None),
        "driver_version": evidence.info.driver_version,
        "products": [product.group for product in products],
        "evidence": {
            "pci_device_ids": _hex({npu.device_id for npu in evidence.pci or ()}),
            "pci_subsystem_ids": _hex(_subsystems(evidence)),
            "pci_chip_count": None if evidence.pci is None else sum(npu.chips for npu in evidence.pci),
            "npu_smi_chip_count": len(evidence.info.chips) or None,
            "npu_smi_calls": {arguments: answer.exit_status for arguments, answer in evidence.calls},
            "board_id": None if evidence.board_id is None else f"{evidence.board_id:#04x}",
            "product_type": evidence.product_type,
            "dmi_product_name": evidence.chassis,
            "dmi_board_name": evidence.baseboard,
        },
    }


def _chips(evidence: Evidence) -> list[dict[str, Any]]:
    """Return npu-smi's chips in its order, then those that only PCI shows."""
    pci = evidence.pci or []
    numa_nodes = {npu.address: npu.numa_node for npu in pci}
    chips = [chip._asdict() for chip in evidence.info.chips]
    unseen: list[str | None] = [npu.address for npu in pci for _chip in range(npu.chips)]
    missing = len(unseen) - len(chips)
    for chip in chips:
        if chip["bus_address"] in unseen:
            unseen.remove(chip["bus_address"])
    if len(unseen) != missing:
        # npu-smi printed no addresses, as on A5: the counts tell how many are lost, but not which.
        unseen = [None] * missing
    health = "Lost" if chips else None
    chips += [{"health": health, "bus_address": address} for address in unseen]
    return [
        {
            **{key: chip.get(key) for key in ("npu_id", "chip_id", "name", "health", "bus_address")},
            "numa_node": numa_nodes.get(chip["bus_address"]),
        }
        for chip in chips
    ]


def _card_count(evidence: Evidence) -> int:
    on_pci = 0
    for generation in {npu.generation for npu in evidence.pci or ()}:
        functions = sum(npu.generation == generation for npu in evidence.pci or ())
        on_pci += -(-functions // FUNCTIONS_PER_CARD.get(generation or "", 1))
    return max(on_pci, len({chip.npu_id for chip in evidence.info.chips}))


def _generation(evidence: Evidence) -> str | None:
    if evidence.generations:
        return evidence.generations[0] if len(evidence.generations) == 1 else None
    if evidence.baseboard == SOC_BOARD:
        return "310P"
    return "910-gen1" if evidence.info.has_ddr_and_hbm else None


def _products(evidence: Evidence, generation: str | None, chip_count: int) -> list[Product]:
    if generation is None or _unknown_chips(evidence):
        return []
    soc = None
    if SOC_BOARD in (evidence.product_type, evidence.baseboard):
        soc = True
    elif evidence.product_type or (evidence.pci and evidence.baseboard):
        soc = False
    return fitting_products(generation, chip_count, evidence.board_id, _subsystems(evidence), evidence.chassis, soc)


def _unknown_chips(evidence: Evidence) -> list[str]:
    """Return the chips that we do not know.

    A new name on a PCI device that we know is only a new grade of that chip.
    """
    if evidence.pci:
        return sorted({f"PCI device {npu.device_id:#06x}" for npu in evidence.pci if not npu.generation})
    unknown = {chip.name for chip in evidence.info.chips if chip.name and not chip.generation}
    return sorted(unknown) or (["without a name"] if evidence.info.chips and not evidence.generations else [])


def _findings(evidence: Evidence, chips: list[dict[str, Any]], products: list[Product]) -> Iterator[tuple[str, str]]:
    """Yield each problem, the most serious first."""
    if len(evidence.generations) > 1:
        yield "mixed_families", f"the host has mixed NPU families: {' and '.join(evidence.generations)}"
    if _unknown_chips(evidence):
        yield "unknown_chip", f"unknown chip {', '.join(_unknown_chips(evidence))}"
    yield from _npu_smi_findings(evidence, has_npus=bool(chips or products))
    lost = [chip["bus_address"] for chip in chips if chip["health"] == "Lost"]
    if lost:
        where = f" ({', '.join(lost)})" if all(lost) else ""
        yield "lost_chips", f"the driver has lost {len(lost)} of the {len(chips)} chips that PCI shows{where}"
    board = evidence.board_id
    servers = [product for product in products if product.chips]
    if board is not None and servers and not is_known_board(servers[0].generation, board):
        yield "unknown_board", f"unknown board ID {board:#04x}"
    sick = [f"NPU {chip.npu_id} {chip.health}" for chip in evidence.info.chips if chip.health != "OK"]
    if sick:
        yield "unhealthy", f"unhealthy chips: {', '.join(sick)}"


def _npu_smi_findings(evidence: Evidence, has_npus: bool) -> Iterator[tuple[str, str]]:
    for arguments, answer in evidence.calls:
        if answer.exit_status is None:
            yield "npu_smi_timeout", f"`npu-smi {arguments}` hung and timed out"
        elif arguments == "info" and not evidence.info.chips:
            said = " ".join(line.strip() for line in answer.text.splitlines() if line[:1] not in "+|")
            yield (
                "npu_smi_failed",
                f"`npu-smi info` failed (exit status {answer.exit_status}): {said[-300:] or 'no chips'}",
            )
    if evidence.calls:
        return
    if has_npus:
        yield "no_driver", "npu-smi is not installed"
    elif evidence.pci is None:
        yield "no_evidence", "npu-smi is not installed, and sysfs has no PCI devices to read"
    else:
        yield "no_npu", "no NPU was found: PCI shows none, and npu-smi is not installed"


def _subsystems(evidence: Evidence) -> set[int]:
    return {npu.subsystem_id for npu in evidence.pci or () if npu.subsystem_id is not None}


def _severity(health: str) -> int:
    return _WORST_FIRST.index(health if health in _WORST_FIRST else "UNKNOWN")


def _hex(numbers: set[int]) -> list[str]:
    return [f"{number:#06x}" for number in sorted(numbers)]
