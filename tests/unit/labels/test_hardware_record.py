"""When a Node's record may stand in for a probe."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._npu.host import result
from ansible_collections.npuops.cluster.plugins.plugin_utils._inventory.inventory import Identity
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels import hardware_record
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.mindcluster import MindCluster
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.model import HARDWARE, Host, Node
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.proof import wrong_machines
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.recall import recall
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.status import Status
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.wanted import plan_node
from hypothesis import given, seed
from hypothesis import strategies as st

from tests.lab import npus

A2 = npus.HARDWARE["atlas_800t_a2"]
STATUS = Status("boot", "machine", "uuid", True, "v1.34.3", "huawei.com/Ascend910", 8, 8)
HOST = Host(Identity("alias"), route="route")
NODE = Node("npu1", {}, "arm64", status=STATUS)


def probed(folder, hardware=A2):
    npus.install(hardware, folder / "sys", folder)
    npu = result(str(folder / "npu-smi"), str(folder / "sys"), 30, brief=True)["npu"] | {"host_name": "npu1"}
    return replace(HOST, npu=npu, probed=True, machine_ids={"bootID": "boot"})


def after_a_run(host, node=NODE):
    change = plan_node(host, node, MindCluster()).hardware_change
    return replace(node, hardware=change.get(HARDWARE, node.hardware))


def recalled(node, host=HOST):
    return recall([host], {node.name: node}).hosts[0]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    return after_a_run(probed(tmp_path_factory.mktemp("host")))


@pytest.mark.parametrize("product", npus.HARDWARE)
def test_a_record_gives_the_plan_that_the_probe_gave(tmp_path, product):
    host = probed(tmp_path, npus.HARDWARE[product])
    node = after_a_run(host, replace(NODE, architecture=npus.HARDWARE[product].architecture))
    first, second = (plan_node(one, node, MindCluster()) for one in (host, recalled(node)))
    assert second.host.is_recalled
    assert replace(second, host=host) == first
    assert len(node.hardware) < 500


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({"kubelet": "v1.35.0"}, True),
        ({"resources": "", "chips": 0, "healthy_chips": 0}, True),
        ({"chips": 0, "healthy_chips": 0}, False),
        ({"chips": 7, "healthy_chips": 7}, False),
        ({"healthy_chips": 7}, False),
        ({"boot_id": "restarted"}, False),
        ({"machine_id": "reinstalled"}, False),
        ({"system_uuid": "swapped"}, False),
        ({"ready": False}, False),
    ],
)
def test_it_counts_while_the_node_shows_no_change(node, change, counts):
    assert recalled(replace(node, status=STATUS._replace(**change))).is_recalled == counts


@pytest.mark.parametrize(
    "change", [{"route": "another"}, {"route": None}, {"force_probe": True}, {"identity": Identity("alias", "npu2")}]
)
def test_it_counts_for_no_other_host_or_route(node, change):
    assert recalled(node, replace(HOST, **change)).npu is None


def test_it_does_not_count_for_other_detection_code(node, monkeypatch):
    monkeypatch.setattr(hardware_record, "_CODE", "the next release's")
    assert recalled(node).npu is None


def test_it_leads_to_the_node_by_the_name_that_the_host_gave(node):
    assert recall([HOST], {"npu1": node}).matches.nodes == {"alias": "npu1"}


@seed(19)
@given(st.integers(0, 400), st.integers(0, 400), st.text('{}[]":,01an', max_size=6))
def test_a_damaged_one_costs_a_probe_and_nothing_more(node, start, length, text):
    damaged = node.hardware[:start] + text + node.hardware[start + length :]
    assert recalled(replace(node, hardware=damaged)).is_recalled == (damaged == node.hardware)


@pytest.mark.parametrize(
    "trouble",
    [
        {"lost": 1},
        {"health": ("Warning",)},
        {"driver": "absent"},
        {"driver": "failing"},
        {"cards": 0, "driver": "absent"},
    ],
)
def test_a_host_with_trouble_loses_its_record(node, tmp_path, trouble):
    assert after_a_run(probed(tmp_path, replace(A2, **trouble)), node).hardware is None


def test_nothing_is_recorded_for_another_boot_or_a_conflict(tmp_path):
    host = probed(tmp_path)
    assert after_a_run(replace(host, machine_ids={"bootID": "later"})).hardware is None
    assert after_a_run(replace(host, declared="atlas_310p")).hardware is None


@pytest.mark.parametrize(("on_record", "kind"), [({"alias", "b"}, "other_cluster"), ({"b"}, "other_machine")])
def test_a_probe_that_contradicts_a_current_record_reveals_a_twin_cluster(node, on_record, kind):
    hosts = [replace(HOST, machine_ids={"bootID": "elsewhere"}), Host(Identity("b"))]
    assert wrong_machines(hosts, {"alias": node}, on_record, "server")["alias"].kind == kind
