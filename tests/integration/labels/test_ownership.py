"""Labels that are not ours stay, and so do Nodes that are not our hosts."""

from dataclasses import replace

from tests.lab.labels import ANY_WORKER, MASTER, THIS_BOOT, worker
from tests.lab.npus import HARDWARE

KUBEKEY = {"node-role.kubernetes.io/worker": ""}
GPU = {"accelerator": "nvidia-tesla-t4"}


def test_foreign_values_stay_and_only_a_blocked_label_is_a_conflict(fleet):
    fleet.variables["worker_labels_detect"] = False
    fleet.add("master1", "master", labels=GPU | KUBEKEY)
    fleet.add("kubekey", "atlas_310p", labels=KUBEKEY)
    fleet.run().succeeded()
    labelled = {"master1": MASTER | GPU | KUBEKEY, "kubekey": worker("atlas_310p") | KUBEKEY}
    assert fleet.labels() == labelled

    fleet.add("both", "atlas_310p", labels=GPU)
    said = "it needs accelerator=huawei-Ascend310P, but has accelerator=nvidia-tesla-t4"
    assert f"both: conflict: {said}" in fleet.run(worker_labels_force=True).failed().text
    assert fleet.labels() == labelled | {"both": worker("atlas_310p") | GPU}
    about_labels = [finding for finding in fleet.verify() if "label" in finding[2]]
    assert [(level, hosts, said in text) for level, hosts, text in about_labels] == [("drift", ["both"], True)]


def test_a_worker_with_no_npu_has_no_workerselector(fleet):
    empty = replace(HARDWARE["atlas_800t_a2"], cards=0, driver="absent")
    fleet.add("new", hardware=empty)
    fleet.add("labelled", hardware=empty, labels=worker() | {"nodeDEnable": "on"})
    fleet.add("busy", hardware=empty, labels=worker())
    fleet.add_pod("job", "busy", nodeSelector={"workerselector": "dls-worker-node"})
    fleet.add_daemon_set("noded", "noded:v7.1.RC1")

    assert "busy: workerselector=dls-worker-node is kept" in fleet.run().succeeded().text
    assert fleet.labels() == {"new": ANY_WORKER, "labelled": ANY_WORKER, "busy": worker()}
    assert [hosts for level, hosts, text in fleet.verify() if level == "drift" and "selector" in text] == [["busy"]]


def test_no_label_changes_in_another_cluster_with_the_same_names(fleet):
    fleet.add("probed", "atlas_310p", hardware="atlas_310p", boot_id="another", labels=MASTER)
    fleet.add("trusted", "atlas_310p", boot_id="another-too", worker_labels_detect=False)
    before = fleet.labels()
    assert "seems to be another cluster: its Nodes for probed are other machines" in fleet.run().failed().text
    assert "Volcano" not in fleet.run("--tags=worker_labels,volcano_sizing", playbook="site.yml").failed().text
    assert fleet.labels() == before
    assert [level for level, _hosts, text in fleet.verify() if "another cluster" in text] == ["fault"]


def test_in_the_right_cluster_only_the_wrong_machine_is_left_out(fleet):
    fleet.add("right", hardware="atlas_310p", boot_id=THIS_BOOT)
    fleet.add("silent", hardware="atlas_310p")
    fleet.add("wrong", hardware="atlas_310p", boot_id="another")
    assert "wrong: not labelled, because its Node is another machine" in fleet.run().failed().text
    assert fleet.labels() == {"right": worker("atlas_310p"), "silent": worker("atlas_310p"), "wrong": {}}
