"""A site's own labels and taints, and retiring a worker, on a real API server."""

import pytest

from tests.lab.labels import worker

PRODUCT = "atlas_310p"
THEIRS = {"key": "theirs", "effect": "NoSchedule"}
SITE = {"worker_labels_extra": {"example.org/rack": 7, "pool": "a"}, "worker_labels_taints": ["pool=a:NoSchedule"]}


@pytest.fixture(autouse=True)
def one_worker(fleet):
    fleet.variables["worker_labels_detect"] = False
    fleet.add("npu1", PRODUCT, labels={"room": "1"})
    fleet.server.api.request("PATCH", "/api/v1/nodes/npu1", {"spec": {"taints": [THEIRS]}})


def taints(fleet):
    return fleet.nodes()["npu1"]["spec"]["taints"]


def test_they_go_in_one_patch_and_leave_when_no_longer_declared(fleet):
    writes = fleet.writes()
    preview = fleet.run("--check", "--diff", **SITE).succeeded().output
    assert "+pool=a" in preview
    assert "+taint pool:NoSchedule=a" in preview
    assert any("The taint pool:NoSchedule should be" in text for _level, _hosts, text in fleet.verify(**SITE))

    fleet.run(**SITE).succeeded()
    assert fleet.labels()["npu1"] == worker(PRODUCT) | {"room": "1", "example.org/rack": "7", "pool": "a"}
    assert taints(fleet) == [THEIRS, {"key": "pool", "value": "a", "effect": "NoSchedule"}]
    assert fleet.run(**SITE).succeeded().changed == 0
    assert fleet.writes() == writes + 1

    fleet.run(worker_labels_extra={"pool": "b", "room": "1"}).succeeded()
    assert (fleet.labels()["npu1"], taints(fleet)) == (worker(PRODUCT) | {"room": "1", "pool": "b"}, [THEIRS])
    fleet.run().succeeded()
    assert fleet.labels()["npu1"] == worker(PRODUCT) | {"room": "1"}
    assert "annotations" not in fleet.nodes()["npu1"]["metadata"]


def test_they_are_set_by_group_and_a_hosts_own_replace_its_groups(fleet):
    fleet.groups[PRODUCT]["vars"] = SITE
    fleet.add("npu2", PRODUCT, worker_labels_extra={"pool": "{{ inventory_hostname }}"}, worker_labels_taints=[])
    fleet.run().succeeded()
    assert {name: labels["pool"] for name, labels in fleet.labels().items()} == {"npu1": "a", "npu2": "npu2"}
    tainted = [name for name, node in fleet.nodes().items() if "'pool'" in str(node["spec"].get("taints"))]
    assert (tainted, "example.org/rack" in fleet.labels()["npu2"]) == (["npu1"], False)


def test_another_value_from_somebody_else_is_a_conflict(fleet):
    text = fleet.run(worker_labels_extra={"room": "2"}, worker_labels_taints=["theirs=x:NoSchedule"]).failed().text
    assert "npu1: conflict: its label room should be '2'" in text
    assert "npu1: conflict: its taint theirs:NoSchedule should be 'x'" in text
    assert (fleet.labels()["npu1"], taints(fleet)) == (worker(PRODUCT) | {"room": "1"}, [THEIRS])


def test_bad_syntax_names_the_host_and_changes_nothing(fleet):
    fleet.add("npu2", PRODUCT, worker_labels_extra={"rack": "row 7"})
    writes = fleet.writes()
    assert "npu2: worker_labels_extra gives rack the value 'row 7'" in fleet.run().failed().text
    assert fleet.writes() == writes


@pytest.mark.parametrize(("toleration", "is_set"), [({}, True), ({"tolerationSeconds": 60}, False), (None, False)])
def test_a_taint_that_would_evict_is_refused(fleet, toleration, is_set):
    tolerations = (
        [] if toleration is None else [{"key": "repair", "operator": "Exists", "effect": "NoExecute", **toleration}]
    )
    fleet.add_pod("job", "npu1", tolerations=tolerations)
    run = fleet.run(worker_labels_taints=["repair:NoExecute"], worker_labels_force=True)
    assert (run.returncode == 0, len(taints(fleet)) == 2, "would evict default/job" not in run.text) == (is_set,) * 3


def test_a_retired_worker_loses_what_we_set_once_its_job_has_ended(fleet):
    fleet.run(**SITE).succeeded()
    selector = {"accelerator": "huawei-Ascend310P"}
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "plugin", "uid": "1"}
    fleet.add_pod("plugin", "npu1", nodeSelector=selector)
    fleet.server.api.request(
        "PATCH", "/api/v1/namespaces/default/pods/plugin", {"metadata": {"ownerReferences": [owner]}}
    )
    fleet.add_pod("job", "npu1", nodeSelector={"pool": "a"})
    fleet.add("gone", registered=False)
    retire = {**SITE, "worker_labels_state": "absent", "worker_labels_detect": True}

    run = fleet.run(**retire).succeeded()
    assert "pool=a is kept" in run.text
    assert "UNREACHABLE" not in run.text
    assert fleet.labels()["npu1"] == {"room": "1", "pool": "a", **selector}

    fleet.server.api.request("PATCH", "/api/v1/namespaces/default/pods/job/status", {"status": {"phase": "Succeeded"}})
    fleet.run(**retire).succeeded()
    assert (fleet.labels()["npu1"], taints(fleet)) == ({"room": "1"}, [THEIRS])
