import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.layout import ranges
from ansible_collections.npuops.cluster.plugins.module_utils._npu.smi_output import Chip
from ansible_collections.npuops.cluster.plugins.module_utils._numa.devices import logical_ids
from ansible_collections.npuops.cluster.plugins.module_utils._numa.facts import numa_facts
from ansible_collections.npuops.cluster.plugins.module_utils._numa.topology import parse_cpulist
from hypothesis import given
from hypothesis import strategies as st

from tests.lab import npus, numa


def facts(root):
    program = root / "bin/npu-smi"
    return numa_facts(str(root), str(program) if program.exists() else None)


def npu_ids(devices):
    return [device["ids"] for device in devices]


@given(st.sets(st.integers(0, 400)))
def test_a_cpulist_reads_back(cpus):
    assert parse_cpulist(ranges(sorted(cpus)) + "\n") == sorted(cpus)


@pytest.mark.parametrize("cpulist", ["3-1", "all", "0-", "0-99999999999"])
def test_a_bad_cpulist_is_named(tmp_path, cpulist):
    numa.add_nodes(tmp_path, {0: (cpulist, 1)})
    with pytest.raises(NpuopsError, match="node0/cpulist"):
        facts(tmp_path)


def test_an_empty_tree_is_unknown(tmp_path):
    assert facts(tmp_path / "absent") == {"nodes": [], "unplaced_devices": []}


def test_sparse_nodes_offline_cpus_and_distances(tmp_path):
    numa.add_nodes(tmp_path, {0: ("0-3,8-11", 1024), 2: ("4-7", 2048), 10: ("", 512)})
    numa.write(tmp_path, "cpu/online", "0-9")
    numa.write(tmp_path, "cpu/cpu5/online", "0")
    numa.write(tmp_path, "node/node10/distance", "14 24 10")
    numa.write(tmp_path, "node/online", "0,2,10")
    nodes = facts(tmp_path)["nodes"]
    assert [(node["id"], node["cpus"], node["memory_mb"]) for node in nodes] == [
        (0, [0, 1, 2, 3, 8, 9], 1024),
        (2, [4, 6, 7], 2048),
        (10, [], 512),
    ]
    assert nodes[2]["nearest"] == [0, 2]


def test_gpus_are_told_from_the_servers_video_chip(tmp_path):
    numa.add_nodes(tmp_path, {0: ("0", 1)})
    npus.add_pci_device(tmp_path, "0000:3b:00.0", 0x20B0, pci_class=0x030200, vendor=0x10DE, numa_node=0)
    npus.add_pci_device(tmp_path, "0000:3b:00.1", 0x1AEF, pci_class=0x040300, vendor=0x10DE, numa_node=0)
    npus.add_pci_device(tmp_path, "0000:05:00.0", 0x2000, pci_class=0x030000, vendor=0x1A03, numa_node=0)
    npus.add_pci_device(tmp_path, "0000:af:00.0", 0x74A1, vendor=0x1002)
    found = facts(tmp_path)
    assert [device["address"] for device in found["nodes"][0]["devices"]] == ["0000:3b:00.0"]
    assert [device["address"] for device in found["unplaced_devices"]] == ["0000:af:00.0"]


def test_logical_ids_follow_npu_smi_and_not_the_bus(tmp_path):
    numa.add_nodes(tmp_path, {0: ("0", 1), 1: ("1", 1)})
    npus.install("atlas_300t", tmp_path, tmp_path / "bin")
    program = tmp_path / "bin/npu-smi"
    program.write_text(program.read_text().replace("0000:81:", "0000:XX:").replace("0000:83:", "0000:81:"))
    program.write_text(program.read_text().replace("0000:XX:", "0000:83:"))
    assert [npu_ids(node["devices"]) for node in facts(tmp_path)["nodes"]] == [[[1]], [[0]]]


@pytest.mark.parametrize(
    ("hardware", "placed", "unplaced"),
    [
        ("atlas_310p", [[0, 1], [2, 3]], []),
        ("atlas_200i_soc_a1", [], [[0]]),
        (npus.Hardware(0xD802, "910B3", 2, lost=1), [[0], []], []),
        (npus.Hardware(0xD802, "910B3", 2, driver="failing"), [[], []], []),
    ],
)
def test_npu_ids(tmp_path, hardware, placed, unplaced):
    numa.add_nodes(tmp_path, {0: ("0", 1)})
    npus.install(hardware, tmp_path, tmp_path / "bin", numa_nodes=1)
    found = facts(tmp_path)
    assert (npu_ids(found["nodes"][0]["devices"]), npu_ids(found["unplaced_devices"])) == (placed, unplaced)


def test_the_drivers_own_mapping_outranks_the_tables_order():
    chips = [Chip(npu, 0, "910B3", "OK", None, "A2") for npu in (0, 1, 2)]
    mapping = "\tNPU ID  Chip ID  Chip Logic ID  Chip Name\n\t0 0 0 910B3\n\t0 1 - Mcu\n\t1 0 - -\n\t2 0 1 910B3"
    assert logical_ids(chips, mapping) == {0: chips[0], 1: chips[2]}
