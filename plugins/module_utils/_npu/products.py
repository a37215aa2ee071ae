"""The product table: each inventory group, the hardware that shows it, and its MindCluster labels."""

from __future__ import annotations

from typing import NamedTuple

ARM, X86 = "arm64", "amd64"
ACCELERATORS = {
    "310": "huawei-Ascend310",
    "310P": "huawei-Ascend310P",
    "910-gen1": "huawei-Ascend910",
    "A2": "huawei-Ascend910",
    "A3": "huawei-Ascend910",
    "A5": "huawei-npu",
}
SOC_BOARD = "Atlas 200I SoC A1"


class Product(NamedTuple):
    group: str
    name: str
    generation: str
    accelerator_type: str | None = None
    # What a healthy server holds; None for plug-in cards, which come in any number.
    chips: int | None = None
    # The Main Board ID on A3 and A5, and the chip's Board ID before them.
    boards: tuple[int, ...] = ()
    # PCI subsystem device IDs, where they tell a card from a server.
    subsystems: tuple[int, ...] = ()
    architectures: tuple[str, ...] = (ARM, X86)
    inference: bool = False
    soc: bool = False


_ATLAS_800 = (0x02, 0x21, 0x24, 0x27, 0x28)
_A2_EITHER = (0x30, 0x31, 0x32, 0x34, 0x38, 0x39, 0x3A, 0x3B, 0x3D, 0x3E)
_A2_TRAINING = (*_A2_EITHER, 0x42, 0x43)
_A2_INFERENCE = (*_A2_EITHER, 0x33, 0x37, 0x3C, 0x40, 0x41)
_BOX16 = (0x50, 0x51, 0x52, 0x53, 0x54)
# No board ID is published for the A200I A2 Box, so no server board rules it out.
_A2_ANY = _A2_TRAINING + _A2_INFERENCE + _BOX16
_A2_SERVER = (0x0100, 0x3000, 0x3001, 0x3002, 0x3003, 0x3004, 0x3005, 0x3400, 0x3401, 0x3402, 0x3403)

_ROWS = (
    Product("atlas_800_full", "Atlas 800, fully populated", "910-gen1", "module", 8, _ATLAS_800),
    Product("atlas_800_half", "Atlas 800, half populated", "910-gen1", "half", 4, _ATLAS_800),
    Product("atlas_300t", "Atlas 300T cards", "910-gen1", "card", None, (0x01, 0x03, 0x06)),
    Product("atlas_800t_a2", "Atlas 800T A2", "A2", "module-910b-8", 8, _A2_TRAINING, _A2_SERVER, (ARM,)),
    Product("atlas_900_a2_pod", "Atlas 900 A2 PoD", "A2", "module-910b-8", 8, _A2_TRAINING, _A2_SERVER, (ARM,)),
    Product("atlas_800i_a2", "Atlas 800I A2", "A2", "module-910b-8", 8, _A2_INFERENCE, _A2_SERVER, (ARM,), True),
    Product("a200i_a2_box", "A200I A2 Box", "A2", "module-910b-8", 8, _A2_ANY, _A2_SERVER, (X86,), True),
    Product("atlas_200t_a2_box16", "Atlas 200T A2 Box16", "A2", "module-910b-16", 16, _BOX16, _A2_SERVER, (X86,)),
    Product("atlas_200i_a2_box16", "Atlas 200I A2 Box16", "A2", "module-910b-16", 16, _BOX16, _A2_SERVER, (X86,)),
    Product("atlas_300t_a2", "Atlas 300T A2 cards", "A2", "card-910b-2", None, (0x10, 0x11, 0x12, 0x13), (0x6000,)),
    Product("atlas_300i_a2", "Atlas 300I A2 cards", "A2", "card-910b-infer", None, (0x28, 0x29), (0x4000,)),
    Product("atlas_900_a3_superpod", "Atlas 900 A3 SuperPoD", "A3", "module-a3-16-super-pod", 16, (0x18, 0x19)),
    Product("atlas_9000_a3_superpod", "Atlas 9000 A3 SuperPoD", "A3", "module-a3-8-super-pod", 8, (0x1C, 0x1D)),
    Product("atlas_800t_a3", "Atlas 800T A3", "A3", "module-a3-16-super-pod", 16, (0x14,)),
    Product("atlas_800i_a3", "Atlas 800I A3", "A3", "module-a3-16", 16, (0x14,), inference=True),
    Product("a200t_a3_box8", "A200T A3 Box8", "A3", "module-a3-16", 16, (0x15,)),
    Product("atlas_350", "Atlas 350 cards", "A5", boards=(0x68, 0x6B, 0x6C), subsystems=(0x4003, 0x4004, 0x4005)),
    Product("atlas_850", "Atlas 850", "A5", boards=(0x23, 0x25, 0x27)),
    Product("atlas_950", "Atlas 950", "A5", boards=(0x03, 0x07)),
    Product("atlas_300i", "Atlas 300I cards", "310"),
    Product("atlas_310p", "Atlas inference products (310P)", "310P"),
    Product("atlas_200i_soc_a1", SOC_BOARD, "310P", chips=1, soc=True),
)
PRODUCTS = {product.group: product for product in _ROWS}

# Every group name that declares a product. The vendor writes the Atlas 9000 A3 with and without "SuperPoD".
GROUPS = {**PRODUCTS, "atlas_9000_a3": PRODUCTS["atlas_9000_a3_superpod"]}

# The same products in each MindCluster label table.
TABLES = {
    "7.x": PRODUCTS,
    "26": {
        **PRODUCTS,
        "atlas_800t_a3": PRODUCTS["atlas_800t_a3"]._replace(accelerator_type="module-a3-16"),
    },
}

# With no driver, only DMI's product name tells first-generation modules from cards. No other name is relied on.
_FIRST_GENERATION_CHASSIS = {
    "Atlas 800 (Model 9000)": ("atlas_800_full", "atlas_800_half"),
    "Atlas 800 (Model 9010)": ("atlas_800_full", "atlas_800_half"),
    "Atlas 800 (Model 3000)": ("atlas_300t",),
    "Atlas 800 (Model 3010)": ("atlas_300t",),
}
# An A2 host with this many chips is a Box16: no chassis takes as many plug-in cards.
_TOO_MANY_A2_CARDS = 16


def is_known_board(generation: str | None, board: int) -> bool:
    return any(board in product.boards for product in _ROWS if product.generation == generation)


def fitting_products(
    generation: str, chip_count: int, board: int | None, subsystems: set[int], chassis: str | None, soc: bool | None
) -> list[Product]:
    """Return the products that the evidence does not rule out. Too few chips rule out nothing, because chips die."""
    family = [product for product in _ROWS if product.generation == generation]
    by_board = [product for product in family if board in product.boards]
    by_subsystem = [product for product in family if subsystems.intersection(product.subsystems)]
    # A card's own subsystem ID is as telling as a board ID; the ones that servers share are weaker.
    by_card = [product for product in by_subsystem if product.chips is None and product not in by_board]
    by_chassis = [product for product in family if product.group in _FIRST_GENERATION_CHASSIS.get(chassis or "", ())]
    fitting = by_board + by_card if by_board else by_subsystem or by_chassis or family
    if generation == "A2" and chip_count >= _TOO_MANY_A2_CARDS and not by_board:
        fitting = [product for product in fitting if product.chips]
    return [
        product for product in fitting if chip_count <= (product.chips or chip_count) and soc in (None, product.soc)
    ]
