"""Stand-in NPUs: a sysfs tree and an npu-smi that prints the real formats."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Driver = Literal["working", "absent", "failing", "hanging"]


@dataclass(frozen=True)
class Hardware:
    """One server, written from the vendor's figures rather than from the collection's own table."""

    device: int
    chip_name: str
    cards: int
    chips_per_card: int = 1
    subsystem: int = 0x0100
    chip_board: int | None = None
    main_board: int | None = None
    product_type: str | None = None
    architecture: str = "arm64"
    on_pci: bool = True
    # Chips at the end of the list that PCI shows and npu-smi does not.
    lost: int = 0
    # The first chips' health; the rest are OK.
    health: tuple[str, ...] = ()
    driver: Driver = "working"


def _a2(name: str, cards: int, subsystem: int, board: int, architecture: str = "arm64") -> Hardware:
    return Hardware(0xD802, name, cards, subsystem=subsystem, chip_board=board, architecture=architecture)


def _a3(cards: int, main_board: int, architecture: str = "arm64") -> Hardware:
    return Hardware(0xD803, "Ascend910", cards, 2, 0x3000, 0xB1, main_board, architecture=architecture)


HARDWARE = {
    "atlas_800_full": Hardware(0xD801, "910ProB", 8, chip_board=0x02),
    "atlas_800_half": Hardware(0xD801, "910A", 4, chip_board=0x02),
    "atlas_300t": Hardware(0xD801, "910B", 2, chip_board=0x01),
    "atlas_800t_a2": _a2("910B3", 8, 0x3003, 0x30),
    "atlas_900_a2_pod": _a2("910B1", 8, 0x3000, 0x42),
    "atlas_800i_a2": _a2("910B4", 8, 0x3002, 0x33),
    "a200i_a2_box": _a2("910B4", 8, 0x3001, 0x38, "amd64"),
    "atlas_200t_a2_box16": _a2("910B2C", 16, 0x3400, 0x50, "amd64"),
    "atlas_200i_a2_box16": _a2("910B2C", 16, 0x3401, 0x53, "amd64"),
    "atlas_300t_a2": _a2("910B4", 2, 0x6000, 0x12),
    "atlas_300i_a2": _a2("910B4-1", 8, 0x4000, 0x28),
    "atlas_900_a3_superpod": _a3(8, 0x18),
    "atlas_9000_a3_superpod": _a3(4, 0x1C),
    "atlas_800t_a3": _a3(8, 0x14),
    "atlas_800i_a3": _a3(8, 0x14),
    "a200t_a3_box8": _a3(8, 0x15, "amd64"),
    "atlas_350": Hardware(0xD806, "Ascend950PR", 4, subsystem=0x4003, main_board=0x68),
    "atlas_850": Hardware(0xD806, "Ascend950DT", 8, main_board=0x23),
    "atlas_950": Hardware(0xD806, "Ascend950DT", 8, main_board=0x03),
    "atlas_300i": Hardware(0xD100, "310", 2, 4),
    "atlas_310p": Hardware(0xD500, "310P3", 2, 2, 0x0110, product_type="Atlas 300I Duo"),
    "atlas_200i_soc_a1": Hardware(0xD500, "310P1", 1, product_type="Atlas 200I SoC A1", on_pci=False),
}
DRIVER_VERSION = "25.2.0"


@dataclass(frozen=True)
class _Chip:
    card: int
    chip: int
    index: int
    address: str


def install(product: str | Hardware, sysfs_root: Path, bin_dir: Path, numa_nodes: int = 2) -> None:
    """Give a host the NPUs of a product group, spread over its NUMA nodes. npu-smi needs /bin/sh alone."""
    hardware = HARDWARE[product] if isinstance(product, str) else product
    chips = _chips(hardware)
    # What every Kunpeng server has beside its NPUs: a network card, a compression engine and a bridge.
    add_pci_device(sysfs_root, "0000:01:00.0", 0x1822, pci_class=0x020000)
    add_pci_device(sysfs_root, "0000:02:00.0", 0xA250)
    add_pci_device(sysfs_root, "0000:03:00.0", hardware.device, pci_class=0x060400)
    for chip in chips if hardware.on_pci else ():
        numa_node = chip.card * numa_nodes // hardware.cards
        add_pci_device(sysfs_root, chip.address.lower(), hardware.device, hardware.subsystem, numa_node=numa_node)
    if hardware.driver == "working":
        write_npu_smi(bin_dir, _answers(hardware, chips[: len(chips) - hardware.lost]))
    elif hardware.driver == "failing":
        write_npu_smi(bin_dir, {}, otherwise="echo 'dcmi module initialize failed. ret is -8005'; exit 187")
    elif hardware.driver == "hanging":
        write_npu_smi(bin_dir, {}, otherwise="sleep 600")


def add_pci_device(
    sysfs_root: Path,
    address: str,
    device: int,
    subsystem: int = 0x0100,
    pci_class: int = 0x120000,
    vendor: int = 0x19E5,
    numa_node: int = -1,
) -> None:
    folder = sysfs_root / "bus/pci/devices" / address
    folder.mkdir(parents=True, exist_ok=True)
    attributes = {
        "vendor": f"{vendor:#06x}",
        "device": f"{device:#06x}",
        "subsystem_device": f"{subsystem:#06x}",
        "class": f"{pci_class:#08x}",
        "numa_node": str(numa_node),
    }
    for name, value in attributes.items():
        (folder / name).write_text(value + "\n")


def write_npu_smi(bin_dir: Path, answers: dict[str, str], otherwise: str = "echo 'Error parameter'; exit 215") -> Path:
    """An npu-smi that prints the answer for its arguments, and runs the shell command `otherwise` for any others."""
    cases = "".join(f"{shlex.quote(asked)}) printf %s {shlex.quote(text)};;\n" for asked, text in answers.items())
    bin_dir.mkdir(parents=True, exist_ok=True)
    path = bin_dir / "npu-smi"
    path.write_text(f'#!/bin/sh\ncase "$*" in\n{cases}*) {otherwise};;\nesac\n')
    path.chmod(0o755)
    return path


def _chips(hardware: Hardware) -> list[_Chip]:
    chips = []
    for index in range(hardware.cards * hardware.chips_per_card):
        card, chip = divmod(index, hardware.chips_per_card)
        function = card if hardware.device == 0xD500 else index  # a Duo's chips share one address
        chips.append(_Chip(card, chip, index, f"0000:{0x81 + 2 * function:02X}:00.0" if hardware.on_pci else "NA"))
    return chips


def _npu_id(hardware: Hardware, chip: _Chip) -> int:
    """Inference cards are numbered by slot, so NPU 0 seldom exists."""
    return 32 * (chip.card + 1) if hardware.device in (0xD100, 0xD500) else chip.card


def _answers(hardware: Hardware, chips: list[_Chip]) -> dict[str, str]:
    answers = {"info": _info(hardware, chips)}
    for chip in chips:
        npu = _npu_id(hardware, chip)
        card: dict[str, object] = {"NPU ID": npu, "Software Version": DRIVER_VERSION, "Board ID": "0x60"}
        if hardware.main_board is not None:
            card["Main Board ID"] = f"{hardware.main_board:#04x}" + ("(1P)" if hardware.device == 0xD806 else "")
        answers[f"info -t board -i {npu}"] = _fields({**card, "PCI Device ID": f"0x{hardware.device:X}"})
        if hardware.device != 0xD806:
            board = "NA" if hardware.chip_board is None else f"{hardware.chip_board:#04x}"
            answers[f"info -t board -i {npu} -c {chip.chip}"] = _fields(
                {"NPU ID": npu, "Chip ID": chip.chip, "Chip Name": hardware.chip_name, "Board ID": board}
            )
        if hardware.product_type:
            answers[f"info -t product -i {npu}"] = _fields({"NPU ID": npu, "Product Type": hardware.product_type})
    return answers


def _fields(fields: dict[str, object]) -> str:
    return "".join(f"\t{name:<31}: {value}\n" for name, value in fields.items())


def _info(hardware: Hardware, chips: list[_Chip]) -> str:
    split_name = hardware.device == 0xD806
    second_column = {0xD100: "Device", 0xD500: "Device", 0xD803: "Phy-ID"}.get(hardware.device)
    has_hbm = second_column != "Device"
    ddr = {0xD100: "2703 / 8192", 0xD500: "1255 / 44278", 0xD801: "1867 / 15077"}.get(hardware.device, "0    / 0")
    rule = "+" + "=" * 27 + "+" + "=" * 15 + "+" + "=" * 52 + "+"

    def row(first: object, second: object, middle: str, last: str) -> str:
        return f"| {first!s:<7}{'| ' if split_name else '  '}{second!s:<17}| {middle:<14}| {last:<51}|"

    lines = [
        "+" + "-" * 96 + "+",
        f"| npu-smi {DRIVER_VERSION:<24} Version: {DRIVER_VERSION:<53}|",
        rule.replace("=", "-"),
        row("NPU ID" if split_name else "NPU", "Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"),
        row(
            "" if split_name else "Chip",
            second_column or "",
            "Bus-Id",
            "AICore(%)   Memory-Usage(MB)" + "  HBM-Usage(MB)" * has_hbm,
        ),
        rule,
    ]
    for chip in chips:
        health = hardware.health[chip.index] if chip.index < len(hardware.health) else "OK"
        lines += [
            row(_npu_id(hardware, chip), hardware.chip_name, health, "96.5        36                0    / 0"),
            row(
                "" if split_name else chip.chip,
                chip.index if second_column else "",
                chip.address,
                f"0           {ddr:<18}" + "20701/ 65536" * has_hbm,
            ),
            rule,
        ]
    lines += [
        row("NPU", "Chip", "Process id", "Process name             | Process memory(MB)"),
        rule,
        row(0, 0, "124528", "python3                  | 17400"),
        rule,
    ]
    return "\n".join(lines) + "\n"
