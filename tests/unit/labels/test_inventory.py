"""The inventory's groups, the hosts of each play, and which Node a host is."""

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._npu.products import GROUPS
from ansible_collections.npuops.cluster.plugins.plugin_utils._inventory import inventory, selection
from ansible_collections.npuops.cluster.plugins.plugin_utils._inventory.inventory import (
    Identity,
    check_inventory,
    identify,
    match_nodes,
)
from ansible_collections.npuops.cluster.plugins.plugin_utils._inventory.targets import NOBODY, patterns
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("Atlas_800T_A2", "atlas_800t_a2"),
        ("atlas-800t-a2", "atlas_800t_a2"),
        ("atlas800ta2", "atlas_800t_a2"),
        ("altas_800t_a2", "atlas_800t_a2"),
        ("800t_a2", "atlas_800t_a2"),
        ("atlas_800t_a4", "atlas_800t_a3"),
        ("atlas_800", "atlas_800_full"),
        ("atlas_900_a3", "atlas_900_a3_superpod"),
        ("atlas_800t_a3_superpod", "atlas_800t_a3"),
        ("atlas_300i_duo", "atlas_310p"),
        ("atlas_300v_pro", "atlas_310p"),
        ("atlas_200t_a3_box8", "a200t_a3_box8"),
        ("workers", "worker"),
        ("Master", "master"),
    ],
)
def test_a_near_miss_is_an_error(name, meant):
    with pytest.raises(NpuopsError, match=f"the group {name} .*did you mean.* {meant}"):
        check_inventory({name: ["a"]})


@pytest.mark.parametrize(
    "groups",
    [
        {
            name: [name]
            for name in ("npu_node", "hccn", "atlas", "a800", "rack800", "ascend", "htcondor_execute", "all")
        },
        {"atlas_800t_a2": ["a", "b"], "atlas_800t_a2_r1": ["a"], "atlas_800": ["a", "b"]},
        {"atlas_9000_a3": ["a"], "atlas_9000_a3_superpod": ["a"]},
        {"worker": ["a"], "workers": ["a"]},
        {"worker": ["a"], "atlas_800t_a2_rack12": ["a"], "atlas_800t_a2": ["a"]},
    ],
)
def test_the_users_own_groups_are_fine(groups):
    assert check_inventory(groups) is None


def test_an_ascend_deployer_range_is_not_taken_for_one_host():
    with pytest.raises(NpuopsError, match=r"192.0.2.1-192.0.2.9 is a range that only ascend-deployer expands"):
        check_inventory({"worker": ["192.0.2.1-192.0.2.9"]})


def test_a_misspelt_group_cannot_hide_a_second_product():
    with pytest.raises(NpuopsError, match="did you mean atlas_800i_a2"):
        check_inventory({"atlas_800t_a2": ["a"], "atlas_800I_a2": ["a"]})


@given(st.sampled_from(sorted(GROUPS)), st.integers(0, 30), st.sampled_from(["", "x", "X", "9"]))
def test_one_wrong_letter_never_passes_in_silence(group, position, letter):
    name = group[: position % len(group)] + letter + group[position % len(group) + 1 :]
    if name not in GROUPS:
        with pytest.raises(NpuopsError):
            check_inventory({name: ["a"]})


NODES = {
    "npu1": ["192.0.2.1"],
    "npu2.a.example": ["192.0.2.2"],
    "npu3.a.example": ["192.0.2.3"],
    "npu3.b.example": ["192.0.2.4", "2001:db8::4"],
    "stale": ["192.0.2.1"],
}


@pytest.mark.parametrize(
    ("host", "variables", "outcome"),
    [
        ("NPU1.a.example", {}, "npu1"),
        ("npu2", {}, "npu2.a.example"),
        ("192.0.2.2", {}, "npu2.a.example"),
        ("alias", {"ansible_host": "npu1"}, "npu1"),
        ("alias", {"ansible_host": "2001:DB8:0::4"}, "npu3.b.example"),
        ("npu3", {"ansible_host": "192.0.2.3"}, "npu3.a.example"),
        ("npu1", {"ansible_host": "192.0.2.1"}, "npu1"),
        ("npu1", {"npuops_node_name": "STALE"}, "stale"),
        ("npu3", {}, "matches several Nodes (npu3.a.example, npu3.b.example)"),
        ("192.0.2.1", {}, "matches several Nodes (npu1, stale)"),
        ("npu1", {"ansible_host": "192.0.2.2"}, "matches several Nodes (npu1, npu2.a.example)"),
        ("npu2.b.example", {}, "no Node is known as npu2.b.example"),
        ("192", {}, "no Node"),
        ("npu1", {"npuops_node_name": "npu2"}, "no Node is known as npu2"),
    ],
)
def test_matching(host, variables, outcome):
    matches = match_nodes([identify(host, variables)], NODES)
    assert (matches.nodes | matches.problems)[host].startswith(outcome)


def test_a_gateways_address_identifies_nobody():
    hosts = [Identity(name, aliases=("192.0.2.3",)) for name in ("npu1", "npu2", "unregistered")]
    matches = match_nodes(hosts, NODES)
    assert matches.nodes == {"npu1": "npu1", "npu2": "npu2.a.example"}
    assert matches.absent == {"unregistered"}


def test_two_hosts_cannot_share_a_node():
    matches = match_nodes([Identity("npu2"), Identity("192.0.2.2")], NODES)
    assert not matches.nodes
    assert "npu2, 192.0.2.2 all match the Node npu2.a.example" in matches.problems["npu2"]


CLUSTER = {"master": ["m1", "m2"], "worker": ["w1"], "atlas_300t": ["w2", "w3"]}


@pytest.mark.parametrize(
    ("groups", "limit", "term", "hosts"),
    [
        (CLUSTER, "m1 m2 w1", "coordinator", ["m1"]),
        (CLUSTER, "w2 w3", "coordinator", ["w2"]),
        (CLUSTER, "m2 w1", "volcano", ["m2"]),
        (CLUSTER, "w1", "volcano", NOBODY),
        (CLUSTER, "m2 w1", "etcd", ["m2"]),
        (CLUSTER | {"etcd": ["e1"]}, "m1 e1", "control_plane", ["m1", "e1"]),
        (CLUSTER, "m1 w1 w3", "detection", ["m1", "w1", "w3"]),
        (CLUSTER, "m1", "absent", NOBODY),
        ({"worker": ["w1"]}, "w1", "volcano", ["w1"]),
        ({}, "", "coordinator", ["localhost"]),
        ({"htcondor_execute": ["h1"]}, "h1", "coordinator", NOBODY),
    ],
)
def test_targets(groups, limit, term, hosts):
    variables = {"groups": groups, "ansible_play_hosts_all": limit.split()}
    assert patterns([term], variables) == hosts


@pytest.mark.parametrize(
    ("playbook", "tags", "skipped", "hosts"),
    [
        ("npuops.cluster.site", ["worker_labels"], [], NOBODY),
        ("npuops.cluster.site", ["all"], ["volcano_sizing", "mindcluster_sizing"], NOBODY),
        ("npuops.cluster.site", ["all"], ["volcano_sizing"], ["m1"]),
        ("npuops.cluster.revert", ["mindcluster_sizing"], [], ["m1"]),
        ("imports-ours.yml", ["a tag of the import"], [], ["m1"]),
    ],
)
def test_the_deployments_have_no_play_when_the_tags_leave_them_out(monkeypatch, playbook, tags, skipped, hosts):
    monkeypatch.setattr(selection, "command_line_playbooks", lambda: [playbook])
    variables = {"groups": CLUSTER, "ansible_play_hosts_all": ["m1"]}
    assert patterns(["volcano"], variables | {"ansible_run_tags": tags, "ansible_skip_tags": skipped}) == hosts


@pytest.mark.parametrize(
    ("preview", "hosts"), [({"pending": True}, ["m1"]), ({"pending": False}, NOBODY), ({}, NOBODY)]
)
def test_labels_have_a_second_play_only_when_the_preview_found_work(preview, hosts):
    variables = {"groups": CLUSTER, "ansible_play_hosts_all": ["m1"], "hostvars": {"m1": {"__npuops_labels": preview}}}
    assert patterns(["pending_labels"], variables) == hosts


@pytest.mark.parametrize(
    ("groups", "masters", "workers"),
    [
        ({"kube_control_plane": ["m"], "kube_node": ["m", "w"]}, ["m"], ["m", "w"]),
        ({"kube-master": ["m"], "kube-node": ["w", "x"], "atlas_310p": ["x"]}, ["m"], ["x", "w"]),
        ({"kube_master": ["m"], "kube_node": ["w"], "worker": ["x"]}, ["m"], ["x"]),
        ({"master": ["m"], "master_backup": ["n"], "worker": ["w"]}, ["m", "n"], ["w"]),
        ({"master": ["m"], "atlas_310p": ["x"], "kube_master": ["n"], "kube_node": ["w"]}, ["m"], ["x"]),
    ],
)
def test_an_installers_groups_count_where_ours_are_not_used(groups, masters, workers):
    assert (inventory.masters(groups), inventory.workers(groups)) == (masters, workers)


def test_a_range_in_a_product_group_is_named():
    with pytest.raises(NpuopsError, match="only ascend-deployer expands"):
        inventory.check_inventory({"atlas_310p": ["192.0.2.1-192.0.2.9"]})
