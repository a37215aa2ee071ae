"""Parsers for what npu-smi prints."""

from __future__ import annotations

import re
from typing import NamedTuple

_BUS_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_BLANKS = ("", "-", "NA", "N/A")
# In this order: a later pattern also matches names of an earlier one. A bare 910B is first generation.
_NAME_RULES = (
    (r"310P|I2", "310P"),
    (r".*310B", "310B"),
    (r".*310", "310"),
    (r"910B\d|A2G\d", "A2"),
    (r"950", "A5"),
)


class Chip(NamedTuple):
    npu_id: int
    chip_id: int | None
    name: str | None
    health: str | None
    bus_address: str | None
    # What the name says, or None if it is not one that we know.
    generation: str | None


class Info(NamedTuple):
    driver_version: str | None
    chips: list[Chip]
    # Only the first generation has DDR memory beside its HBM, which tells it apart whatever its name.
    has_ddr_and_hbm: bool


def parse_info(text: str) -> Info:
    """Return the chip table of `npu-smi info`.

    Two rows a chip, in any of its layouts. With no table there are no chips.
    """
    chips: list[Chip] = []
    health_column = None
    has_phy_id = has_ddr_and_hbm = False
    for first, second in _row_pairs(text):
        if "Health" in first:
            health_column = first.index("Health")
            has_phy_id = "phy-id" in " ".join(second).lower()
        elif health_column is not None and len(first) > health_column:
            chip = _chip(first, second, health_column, has_phy_id)
            chips += [chip] if chip else []
            totals = re.findall(r"/\s*(\d+)", " ".join(second[health_column + 1 :]))
            has_ddr_and_hbm |= len(totals) == 2 and all(map(int, totals))
    version = re.search(r"Version:\s*([^\s|]+)", text)
    return Info(version.group(1) if version else None, chips, has_ddr_and_hbm)


def parse_fields(text: str) -> dict[str, str]:
    """Return the `Name : value` lines of a board or product query.

    Of a name repeated for each chip, the first counts.
    """
    fields: dict[str, str] = {}
    for line in text.splitlines():
        name, colon, value = line.partition(":")
        if colon and value.strip() not in _BLANKS:
            fields.setdefault(name.strip(), value.strip())
    return fields


def parse_board_id(value: str) -> int | None:
    """Read a board ID such as 0x18 or 0x68(1P)."""
    digits = re.match(r"0x[0-9a-f]+", value.lower())
    return int(digits.group(), 16) if digits else None


def generation_of(name: str, has_phy_id: bool) -> str | None:
    model = re.sub(r"^ASCEND[ _]?", "", name.upper())
    for pattern, generation in _NAME_RULES:
        if re.match(pattern, model):
            return generation
    if name.upper() == "ASCEND910":
        # The bare name is A3's, but only beside the Phy-ID column, which no other table has.
        return "A3" if has_phy_id else None
    if model.startswith("910"):
        return "A3" if has_phy_id or model.startswith("910_") else "910-gen1"
    return None


def _row_pairs(text: str) -> list[tuple[list[str], list[str]]]:
    """Yield the chip table's rows in pairs. Stop at the process table, whose rows look like chips."""
    blocks: list[list[list[str]]] = [[]]
    for line in map(str.strip, text.splitlines()):
        if "process id" in line.lower():
            break
        cells = [cell.strip() for cell in line[1:].rstrip("|").split("|")]
        if line.startswith("|") and len(cells) > 1:
            blocks[-1].append(cells)
        elif line.startswith("+"):
            blocks.append([])
    return [pair for rows in blocks for pair in zip(rows[::2], [*rows[1::2], []])]


def _chip(first: list[str], second: list[str], health_column: int, has_phy_id: bool) -> Chip | None:
    heading = re.fullmatch(r"(\d+)(?:\s+(.*))?", " ".join(first[:health_column]).strip())
    if not heading:
        return None
    name = _value(heading.group(2) or "")
    chip_id = re.match(r"\d+", " ".join(second[:health_column]).strip())
    address = _BUS_ADDRESS.search(" ".join(second).lower())
    return Chip(
        npu_id=int(heading.group(1)),
        chip_id=int(chip_id.group()) if chip_id else None,
        name=name,
        health=_value(first[health_column]) or "UNKNOWN",
        bus_address=address.group() if address else None,
        generation=generation_of(name, has_phy_id) if name else None,
    )


def _value(cell: str) -> str | None:
    return None if cell in _BLANKS else cell
