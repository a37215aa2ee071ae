"""What each kind of host is reported as."""

import shutil
from dataclasses import replace

import pytest

from tests.lab.npus import HARDWARE, add_pci_device

A2, A3 = HARDWARE["atlas_800t_a2"], HARDWARE["atlas_900_a3_superpod"]


@pytest.mark.parametrize("product", HARDWARE)
def test_either_source_alone_never_rules_out_the_true_product(detect, product):
    hardware = HARDWARE[product]
    both, npu_smi_alone = detect(hardware), detect(hardware, shutil.rmtree)
    pci_alone = [detect(replace(hardware, driver="absent"))] if hardware.on_pci else []
    assert both["status"] == npu_smi_alone["status"] == "ok"
    assert len(both["evidence"]["npu_smi_calls"]) <= 2
    for facts in (both, npu_smi_alone, *pci_alone):
        assert product in facts["products"]
        assert facts["generation"] == both["generation"]
        assert (facts["card_count"], facts["chip_count"]) == (hardware.cards, hardware.cards * hardware.chips_per_card)


@pytest.mark.parametrize(
    ("hardware", "products"),
    [
        (A2, "atlas_800t_a2 atlas_900_a2_pod atlas_800i_a2 a200i_a2_box"),
        (replace(A2, subsystem=0x3002), "atlas_800t_a2 atlas_900_a2_pod atlas_800i_a2 a200i_a2_box"),
        (replace(A2, chip_board=0x3C), "atlas_800i_a2 a200i_a2_box"),
        (replace(A2, cards=16, chip_board=None, on_pci=False), "atlas_200t_a2_box16 atlas_200i_a2_box16"),
        (replace(A2, subsystem=0x4000, driver="absent"), "atlas_300i_a2"),
        (replace(A2, subsystem=0x0100, chip_board=0x28), "atlas_300i_a2"),
        (replace(HARDWARE["atlas_800_full"], chip_board=0x28), "atlas_800_full"),
        (replace(HARDWARE["atlas_800_full"], driver="absent"), "atlas_800_full atlas_300t"),
        (replace(A3, main_board=None), "atlas_900_a3_superpod atlas_800t_a3 atlas_800i_a3 a200t_a3_box8"),
        (replace(HARDWARE["atlas_310p"], cards=1, chips_per_card=1, subsystem=0x0100), "atlas_310p"),
    ],
)
def test_the_products_that_fit(detect, hardware, products):
    assert detect(hardware)["products"] == products.split()


def test_chips_have_their_address_numa_node_and_health(detect):
    facts = detect(replace(HARDWARE["atlas_310p"], health=("OK", "Warning", "Critical")))
    assert [(chip["bus_address"], chip["numa_node"], chip["health"]) for chip in facts["chips"]] == [
        ("0000:81:00.0", 0, "OK"),
        ("0000:81:00.0", 0, "Warning"),
        ("0000:83:00.0", 1, "Critical"),
        ("0000:83:00.0", 1, "OK"),
    ]
    assert (facts["status"], facts["health"]) == ("unhealthy", "Critical")


def test_a_healthy_chip_is_the_one_asked(detect):
    assert "info -t board -i 1 -c 0" in detect(replace(A2, health=("Critical",)))["evidence"]["npu_smi_calls"]


def test_lost_chips_are_named_and_still_counted(detect):
    facts = detect(replace(HARDWARE["atlas_800_full"], lost=4))
    assert (facts["status"], facts["products"], facts["chip_count"]) == ("lost_chips", ["atlas_800_full"], 8)
    lost = [chip["bus_address"] for chip in facts["chips"] if chip["health"] == "Lost"]
    assert lost == ["0000:89:00.0", "0000:8b:00.0", "0000:8d:00.0", "0000:8f:00.0"]


@pytest.mark.parametrize(("functions", "lost"), [(4, 0), (5, 1)])
def test_without_addresses_chips_are_compared_by_count(detect, functions, lost):
    def on_pci(sysfs):
        for number in range(functions):
            add_pci_device(sysfs, f"0000:a{number}:00.0", 0xD806)

    chips = detect(replace(HARDWARE["atlas_350"], on_pci=False), on_pci)["chips"]
    assert [chip["health"] for chip in chips] == ["OK"] * 4 + ["Lost"] * lost


@pytest.mark.parametrize(
    ("hardware", "status", "generation"),
    [
        (None, "no_evidence", None),
        (replace(A2, cards=0, driver="absent"), "no_npu", None),
        (replace(A2, cards=0, driver="failing"), "npu_smi_failed", None),
        (replace(A2, driver="absent"), "no_driver", "A2"),
        (replace(A2, driver="failing"), "npu_smi_failed", "A2"),
        (replace(A2, driver="hanging"), "npu_smi_timeout", "A2"),
        (replace(A2, chip_board=0x69), "unknown_board", "A2"),
        (replace(A2, chip_name="920X", on_pci=False), "unknown_chip", None),
        (replace(A2, device=0xD807, driver="absent"), "unknown_chip", None),
        (replace(A2, chip_name="310P3"), "mixed_families", None),
    ],
)
def test_trouble_is_reported_as_what_it_is(detect, hardware, status, generation):
    facts = detect(hardware, timeout=0.2 if status == "npu_smi_timeout" else 30)
    assert (facts["status"], facts["generation"]) == (status, generation)
    assert bool(facts["products"]) == bool(generation)


def test_virtual_functions_are_not_chips_and_partners_cards_are(detect):
    def more(sysfs):
        add_pci_device(sysfs, "0000:81:00.1", 0xD805)
        add_pci_device(sysfs, "0000:f0:00.0", 0xD802, vendor=0x20C6)
        add_pci_device(sysfs, "0000:f1:00.0", 0xD802, vendor=0x8086)

    assert detect(replace(A2, cards=1, driver="absent"), more)["chip_count"] == 2


@pytest.mark.parametrize(
    ("hardware", "dmi", "products"),
    [
        (None, {"board_name": "Atlas 200I SoC A1"}, ["atlas_200i_soc_a1"]),
        (HARDWARE["atlas_800_full"], {"product_name": "Atlas 800 (Model 9000)"}, ["atlas_800_full"]),
        (HARDWARE["atlas_800_full"], {"product_name": "Atlas 800 (Model 3010)"}, ["atlas_300t"]),
        (HARDWARE["atlas_300i_a2"], {"product_name": "Atlas 800I A2 2UP"}, ["atlas_300i_a2"]),
    ],
)
def test_dmi_helps_without_a_driver(detect, hardware, dmi, products):
    assert detect(hardware and replace(hardware, driver="absent"), **dmi)["products"] == products
