"""What is decided for a Node, and how it is told."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._npu.products import PRODUCTS
from ansible_collections.npuops.cluster.plugins.plugin_utils._inventory.inventory import Identity
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels import summary
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.mindcluster import MindCluster
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.model import Finding, Host, Node, NodePlan
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.pods import Pod, respect_pods
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.wanted import plan_node
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.labels import BY_PRODUCT, INFER, MASTER, worker
from tests.lab.npus import HARDWARE

A2 = HARDWARE["atlas_800t_a2"]


def plan(labels=None, architecture="arm64", name="a", **host):
    return plan_node(Host(Identity(name), **host), Node(name, labels or {}, architecture), MindCluster())


def kinds(plan):
    return [finding.kind for finding in plan.findings]


def test_every_product_has_a_stand_in_and_expected_labels():
    assert set(PRODUCTS) == set(HARDWARE) == set(BY_PRODUCT)


@pytest.mark.parametrize("product", HARDWARE)
def test_no_state_of_the_hardware_changes_a_right_label(detect, product):
    whole = HARDWARE[product]
    right = worker(product, whole.architecture)
    states = [
        *(replace(whole, cards=cards) for cards in range(whole.cards + 1)),
        replace(whole, lost=1),
        replace(whole, chip_board=None, main_board=None, product_type=None),
        replace(whole, chip_board=0xEE, main_board=0xEE),
    ]
    for state in states:
        for driver in ("working", "failing", "absent"):
            npu = detect(replace(state, driver=driver))
            gone = npu["status"] == "no_npu" and "servertype" not in right
            assert plan(right, whole.architecture, npu=npu).changes == ({"workerselector": None} if gone else {}), state
            assert plan(right, whole.architecture, npu=npu, declared=product).changes == {}, state


@pytest.mark.parametrize("hardware", [replace(A2, cards=7), replace(A2, chip_board=0x69)])
def test_an_odd_count_or_a_new_board_gets_no_type(detect, hardware):
    planned = plan(npu=detect(hardware))
    assert planned.after == worker() | {"accelerator": "huawei-Ascend910"}
    assert kinds(planned) == ["unsettled"]


@pytest.mark.parametrize(
    ("declared", "hardware", "outcome"),
    [
        ("atlas_800_half", HARDWARE["atlas_800_full"], ["conflict"]),
        ("atlas_800_full", HARDWARE["atlas_800_half"], ["hardware"]),
        ("atlas_800t_a2", HARDWARE["atlas_800i_a2"], ["conflict"]),
        ("atlas_800i_a2", A2, []),
        ("atlas_800i_a3", HARDWARE["atlas_900_a3_superpod"], ["conflict"]),
        ("atlas_800t_a2", replace(A2, cards=0, driver="absent"), ["conflict"]),
        ("atlas_800t_a2", replace(A2, cards=0, driver="failing"), ["unverified"]),
        ("atlas_800t_a2", replace(A2, driver="absent"), []),
        ("atlas_200i_soc_a1", replace(A2, cards=0, driver="absent"), ["unverified"]),
        ("atlas_200i_soc_a1", HARDWARE["atlas_310p"], ["conflict"]),
        ("atlas_310p", HARDWARE["atlas_200i_soc_a1"], ["conflict"]),
    ],
)
def test_a_declaration_against_the_hardware(detect, declared, hardware, outcome):
    planned = plan(npu=detect(hardware), declared=declared)
    assert kinds(planned) == outcome
    assert planned.after == ({} if outcome == ["conflict"] else worker(declared))


OWNED = sorted({pair for product in BY_PRODUCT for pair in (MASTER | worker(product, "amd64")).items()})
FOREIGN = [
    ("team", "a"),
    ("servertype", "Ascend310P-8"),
    ("accelerator-type", "card-910b-infer"),
    ("nodeDEnable", "on"),
]


@given(
    st.lists(st.sampled_from(OWNED)).map(dict),
    st.lists(st.sampled_from(FOREIGN)).map(dict),
    st.sampled_from(sorted(HARDWARE)),
    st.booleans(),
)
def test_any_start_ends_at_the_table_plus_what_is_not_ours(stale, foreign, product, master):
    foreign |= dict(pair for pair in stale.items() if pair in FOREIGN)
    host = {"declared": product, "master": master, "architecture": HARDWARE[product].architecture}
    after = plan(stale | foreign, **host).after
    assert after == worker(product, host["architecture"]) | (MASTER if master else {}) | foreign
    assert plan(after, **host).changes == {}


OTHERS = {
    "accelerator": "nvidia-tesla-t4",
    "accelerator-type": "card-a100",
    "host-arch": "aarch64",
    "masterselector": "mine",
    "node-role.kubernetes.io/worker": "",
    "nodeDEnable": "later",
    "server-usage": "database",
    "servertype": "blade",
    "workerselector": "",
}


@given(
    st.lists(st.sampled_from(OWNED)).map(dict),
    st.lists(st.sampled_from(sorted(OTHERS.items())), min_size=1).map(dict),
    st.sampled_from([None, *sorted(HARDWARE)]),
    st.booleans(),
)
def test_a_foreign_value_stays_and_is_a_conflict_only_where_ours_is_needed(stale, foreign, product, force):
    architecture = HARDWARE[product].architecture if product else "arm64"
    host = {"declared": product, "worker": bool(product), "master": not product, "noded": True, "force": force}
    needed = worker(product, architecture) | {"nodeDEnable": "on"} if product else MASTER
    stale = dict(pair for pair in stale.items() if pair not in FOREIGN)
    planned = plan(stale | foreign, architecture, **host)
    assert foreign.items() <= planned.after.items()
    blocked = (needed.keys() & foreign.keys()) - {"node-role.kubernetes.io/worker"}
    conflicts = [finding.message.split("needs ")[1].split("=")[0] for finding in planned.findings if finding.fails]
    assert sorted(conflicts) == sorted(blocked)
    assert all(planned.after[key] == value for key, value in needed.items() if key not in foreign)


@pytest.mark.parametrize("driver", ["absent", "failing"])
def test_only_proof_of_an_npu_gives_workerselector_and_only_proof_of_none_takes_it(detect, driver):
    npu, daemons = (
        detect(replace(A2, cards=0, driver=driver)),
        {"workerselector": "dls-worker-node", "nodeDEnable": "on"},
    )
    assert daemons.keys().isdisjoint(plan(npu=npu, noded=True).after)
    kept = daemons.keys() & plan(daemons, npu=npu, noded=True).after.keys()
    assert kept == (set() if driver == "absent" else set(daemons))


def test_an_inventory_without_masters_or_workers_takes_neither_role_away():
    control_plane = {"node-role.kubernetes.io/control-plane": ""} | MASTER | worker("atlas_310p")
    assert plan(control_plane, master=None, declared="atlas_310p").changes == {}
    assert plan(control_plane, master=True, worker=None).changes == {}
    assert plan(MASTER, master=None, declared="atlas_310p").after == worker("atlas_310p")


def test_values_that_others_own_stay():
    by_new_plugin = worker("atlas_300t") | {"huawei.com/driver.version": "26.1.0"}
    assert plan(by_new_plugin, declared="atlas_310p").after["accelerator"] == "huawei-Ascend910"
    assert plan(worker("atlas_350") | {"accelerator-type": "350-Atlas-8"}, declared="atlas_350").changes == {}


@pytest.mark.parametrize(
    ("daemon_sets", "noded", "tables"),
    [
        ({"nodedns": "node-dns:1", "nvidia-device-plugin": "k8s-device-plugin:v26.0.0"}, False, ("7.x",)),
        ({"agent": "r.example/noded@sha256:0", "plugin": "ascend-k8sdeviceplugin:v6.0.RC3"}, True, ("7.x",)),
        ({"plugin": "r.example:5000/a/ascend-k8sdeviceplugin:v26.1.0-arm64@sha256:0"}, False, ("26",)),
        ({"ascend-device-plugin-daemonset": "renamed:20260101"}, False, ("7.x", "26")),
        ({"a": "ascend-k8sdeviceplugin:v7.3.0", "b": "ascend-k8sdeviceplugin:v26.0.0"}, False, ("7.x", "26")),
    ],
)
def test_what_is_deployed(daemon_sets, noded, tables):
    found = MindCluster.of(
        {"metadata": {"name": name}, "spec": {"template": {"spec": {"containers": [{"image": image}]}}}}
        for name, image in daemon_sets.items()
    )
    assert (found.has_noded, found.tables) == (noded, tables)


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


@pytest.mark.parametrize(
    ("terms", "kept"),
    [
        ([term("accelerator-type", "In", "module")], {"accelerator-type"}),
        ([term("accelerator-type", "In", "module"), {}], {"accelerator-type"}),
        ([term("accelerator-type", "In", "module", "module-910b-8")], set()),
        ([term("accelerator-type", "NotIn", "module-910b-8")], {"accelerator-type"}),
        ([term("accelerator-type", "In", "module"), term("rack", "Gt", "3")], set()),
        ([term("accelerator-type", "In", "module"), term("rack", "Lt", "3")], {"accelerator-type"}),
        ([term("accelerator-type", "In", "module"), term("server-usage", "Exists")], {"server-usage"}),
    ],
)
def test_affinity_keeps_only_what_it_needs(terms, kept):
    planned = plan(worker("atlas_800_full") | INFER | {"rack": "7"}, declared="atlas_800t_a2")
    respect_pods(planned, planned.node, [Pod("default/job", {}, terms)])
    assert {"accelerator-type", "server-usage"} - set(planned.changes) == kept


def test_a_large_fleet_reads_short_and_still_names_every_bad_host():
    plans = [plan(name=f"npu{number}", declared="atlas_300i") for number in range(1250)]
    plans += [
        plan({"accelerator": f"huawei-Ascend9{number}"}, name=f"odd{number}", declared="atlas_300i")
        for number in range(99)
    ]
    plans += [NodePlan(Host(Identity(f"bad{n}")), findings=[Finding("no_node", str(n), True)]) for n in range(99)]
    assert len(summary.diff(summary.changes(plans))) == 31
    assert len(summary.report(plans, check_mode=False)) == 3
    problems = summary.problems(plans)
    assert len(problems) == 11
    assert {host for line in problems for host in line.split(":")[0].split(", ")} == {f"bad{n}" for n in range(99)}
