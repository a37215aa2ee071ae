"""Collecting what a host can tell about its NPUs, in at most two npu-smi calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .pci import PciNpu, find_npus, read_attribute
from .smi import Answer
from .smi_output import Info, parse_board_id, parse_fields, parse_info


class Evidence(NamedTuple):
    """None stands for what could not be read."""

    pci: list[PciNpu] | None = None
    chassis: str | None = None
    baseboard: str | None = None
    # Each npu-smi call's arguments and answer, `info` first. Empty if npu-smi is not installed.
    calls: tuple[tuple[str, Answer], ...] = ()
    info: Info = Info(None, [], False)
    board_id: int | None = None
    product_type: str | None = None

    @property
    def generations(self) -> list[str]:
        named = {chip.generation for chip in self.info.chips} | {npu.generation for npu in self.pci or ()}
        return sorted(filter(None, named))


def collect(sysfs_root: str, npu_smi: Callable[[list[str]], Answer] | None) -> Evidence:
    evidence = Evidence(
        pci=find_npus(sysfs_root),
        chassis=read_attribute(sysfs_root, "class/dmi/id/product_name") or None,
        baseboard=read_attribute(sysfs_root, "class/dmi/id/board_name") or None,
    )
    if npu_smi is None:
        return evidence
    listing = npu_smi(["info"])
    evidence = evidence._replace(calls=(("info", listing),), info=parse_info(listing.text))
    if not evidence.info.chips or len(evidence.generations) != 1:
        return evidence

    # NPU 0 may not exist, and a sick chip may not answer.
    chip = min(evidence.info.chips, key=lambda chip: chip.health != "OK")
    card_board = f"info -t board -i {chip.npu_id}"
    # Without -c, "Board ID" is the card's: another number, which names no product.
    chip_board = f"{card_board} -c {chip.chip_id or 0}"
    query, field = {
        "910-gen1": (chip_board, "Board ID"),
        "A2": (chip_board, "Board ID"),
        "A3": (card_board, "Main Board ID"),
        "A5": (card_board, "Main Board ID"),
        "310P": (f"info -t product -i {chip.npu_id}", "Product Type"),
    }.get(evidence.generations[0], ("", ""))
    if not query:
        return evidence
    answer = npu_smi(query.split())
    evidence = evidence._replace(calls=(*evidence.calls, (query, answer)))
    value = parse_fields(answer.text).get(field)
    if field == "Product Type":
        return evidence._replace(product_type=value)
    return evidence._replace(board_id=parse_board_id(value or ""))
