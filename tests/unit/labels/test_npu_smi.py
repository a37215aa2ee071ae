"""npu-smi's output, from the text to the `npu` fact."""

import json
from pathlib import Path

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._npu.evidence import collect
from ansible_collections.npuops.cluster.plugins.module_utils._npu.facts import npu_facts
from ansible_collections.npuops.cluster.plugins.module_utils._npu.smi import Answer
from ansible_collections.npuops.cluster.plugins.module_utils._npu.smi_output import (
    generation_of,
    parse_board_id,
    parse_fields,
    parse_info,
)
from hypothesis import given
from hypothesis import strategies as st

# Public captures, which are not ours to ship. Their tests run where they lie beside the repository.
PUBLIC = Path(__file__).resolve().parents[4] / "shared/npu-smi"
SAMPLES = json.loads((PUBLIC / "expected.json").read_text())["samples"] if PUBLIC.exists() else {}


def facts_from(answers):
    return npu_facts(collect("/nonexistent", lambda arguments: Answer(0, answers.get(" ".join(arguments), ""))))


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if sample["command"] == "npu-smi info"])
def test_public_tables(name):
    expected, facts = SAMPLES[name], facts_from({"info": (PUBLIC / name).read_text()})
    for field in ("generation", "chip_name", "driver_version"):
        assert facts[field] == expected.get(field)
    for field in ("card_count", "chip_count"):
        assert facts[field] == (expected[field] or 0)
    assert [chip["health"] for chip in facts["chips"]] == (expected["health"] or [])
    assert list(dict.fromkeys(chip["npu_id"] for chip in facts["chips"])) == expected.get("npu_ids", [])
    if "error_code" in expected:
        assert facts["status"] == "npu_smi_failed"
        assert str(expected["error_code"]) in facts["findings"][0]["message"]


@pytest.mark.parametrize("name", [name for name, sample in SAMPLES.items() if "fields" in sample])
def test_public_board_and_product_queries(name):
    assert parse_fields((PUBLIC / name).read_text()).items() >= SAMPLES[name]["fields"].items()


@pytest.mark.parametrize(
    ("name", "generation"),
    [
        *[(name, "910-gen1") for name in ("910", "910A", "910B", "910ProB", "910PremiumA", "Ascend 910A")],
        *[(name, "A2") for name in ("910B1", "910B2C", "910B4-1", "A2G3", "Ascend910B3")],
        ("Ascend910_9392", "A3"),
        *[(name, "310P") for name in ("310P3", "I2", "Ascend310P1")],
        ("310B4", "310B"),
        ("310", "310"),
        ("Ascend950PR", "A5"),
        *[(name, None) for name in ("xxx", "920A", "Ascend960", "Ascend910")],
    ],
)
def test_names(name, generation):
    assert generation_of(name, has_phy_id=False) == generation


@pytest.mark.parametrize(("text", "board"), [("0x18", 0x18), ("0X1C", 0x1C), ("0x68(1P)", 0x68), ("NA", None)])
def test_board_ids(text, board):
    assert parse_board_id(text) == board


CHIPS = st.lists(
    st.tuples(
        st.integers(0, 65535),
        st.sampled_from(["310P3", "910B4-1", "910PremiumA", "Ascend950PR", "Ascend 910A"]),
        st.sampled_from(["OK", "Warning", "Alarm", "Critical", "UNKNOWN"]),
        st.sampled_from(["0000:C1:00.0", "0001:0a:00.1", "NA"]),
    ),
    min_size=1,
    max_size=16,
)


@given(
    chips=CHIPS,
    layout=st.sampled_from(["Chip", "Chip Device", "Chip Phy-ID", "|"]),
    gap=st.sampled_from([" ", "       ", "\t"]),
    end=st.sampled_from(["\n", " \n", "\r\n"]),
    ruled=st.booleans(),
    before=st.sampled_from(["", "DrvMngGetConsoleLogLevel failed. (g_conLogLevel=3)"]),
    after=st.sampled_from(
        [
            "",
            "[WARNING] The driver package may not be completely installed",
            "| No running processes found in NPU 0 |",
            "\n| NPU Chip | Process id | Process name | Memory(MB) |\n| 0 0 | 55 | | 3 |\n| 1 0 | 56 | a|b | 3 |",
        ]
    ),
)
def test_any_layout_gives_its_chips(chips, layout, gap, end, ruled, before, after):
    split = layout == "|"
    lines = [before, "+---+", "| npu-smi 1.0  Version: 25.0.rc1|", "+---+"]
    lines += [
        f"| NPU {'ID |' if split else ''} Name | Health | Power(W) |",
        f"| {layout} | Bus-Id | AICore(%) |",
        "+=+",
    ]
    for npu_id, name, health, address in chips:
        lines.append(gap.join(["|", str(npu_id), "|" * split, name, "|", health, "|", "NA", "-", "0 / 0|"]))
        lines.append(gap.join(["|", "|" if split else "0 7", "|", address, "|", "0 / 0", "20701/ 65536|"]))
        lines += ["+===+"] * ruled
    info = parse_info(end.join([*lines, after]))
    assert info.driver_version == "25.0.rc1"
    assert [(chip.npu_id, chip.name, chip.health, chip.bus_address) for chip in info.chips] == [
        (npu_id, name, health, None if address == "NA" else address.lower()) for npu_id, name, health, address in chips
    ]


@given(st.lists(st.sampled_from(["|", "\n", "\n|", "\n+", " ", "Health", "0", "7 910B3", "/", "NA", "²"]), max_size=60))
def test_any_garbage_is_a_failure_or_chips_but_never_a_crash(pieces):
    facts = facts_from({"info": "".join(pieces)})
    assert (facts["status"] == "npu_smi_failed") == (facts["chip_count"] == 0)
