"""Which Nodes and which labels a run touches."""

import threading

import pytest

from tests.lab.apiserver import node
from tests.lab.labels import INFER, MASTER, worker

PLUGIN = "ascend-k8sdeviceplugin:v7.1.RC1"


@pytest.fixture
def fleet(fleet):
    fleet.variables["worker_labels_detect"] = False
    return fleet


def test_stale_labels_go_and_foreign_ones_stay(fleet):
    foreign = {"team": "a", "servertype": "Ascend910B-20", "huawei.com/Ascend910-Recover": ""}
    fleet.add("former-master", "atlas_800t_a2", labels=MASTER | worker("atlas_800i_a3", "amd64") | foreign)
    fleet.add("former-soc", "atlas_310p", labels=worker("atlas_200i_soc_a1") | {"accelerator-type": "card"})
    fleet.add("former-worker", "master", labels=worker("atlas_800i_a2") | {"nodeDEnable": "on", "team": "b"})
    fleet.add("both", "master", "atlas_300i")
    fleet.add("plugins-own", "atlas_800t_a2", labels={"accelerator-type": "card-910b-infer"})
    fleet.add("beyond-limit", "atlas_300i", labels=MASTER)
    fleet.server.add_nodes([node("stranger", labels=MASTER | INFER)])

    run = fleet.run("--limit", "!beyond-limit").succeeded()
    assert fleet.labels() == {
        "former-master": worker("atlas_800t_a2") | foreign,
        "former-soc": worker("atlas_310p"),
        "former-worker": MASTER | {"team": "b"},
        "both": MASTER | worker("atlas_300i"),
        "plugins-own": worker("atlas_300i_a2"),
        "beyond-limit": MASTER,
        "stranger": MASTER | INFER,
    }
    assert "plugins-own: accelerator-type=card-910b-infer is the device plugin's and is kept" in run.text


def test_a_label_that_a_pod_needs_is_kept_unless_forced(fleet):
    wrong = worker("atlas_800_full") | INFER
    for name in ("selector", "affinity", "finished"):
        fleet.add(name, "atlas_800t_a2", labels=wrong)
    needs_infer = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "server-usage", "operator": "Exists"}]}]}
    fleet.add_pod("train", "selector", nodeSelector={"accelerator-type": "module"})
    fleet.add_pod("plugin", "selector", PLUGIN, nodeSelector={"accelerator": "huawei-Ascend910"})
    fleet.add_pod("done", "finished", phase="Succeeded", nodeSelector={"accelerator-type": "module"})
    fleet.add_pod(
        "serve", "affinity", affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": needs_infer}}
    )

    run = fleet.run().succeeded()
    right = worker("atlas_800t_a2")
    assert fleet.labels() == {"selector": worker("atlas_800_full"), "affinity": right | INFER, "finished": right}
    assert "selector: accelerator-type=module is kept, though it should be module-910b-8: default/train" in run.text
    assert "Restart the device plugin, which reads server-usage only when it starts: default/plugin." in run.text

    fleet.run(worker_labels_force=True).succeeded()
    assert fleet.labels() == dict.fromkeys(["selector", "affinity", "finished"], right)


def test_pods_are_respected_when_many_nodes_change(fleet):
    for number in range(12):
        fleet.add(f"npu{number}", "atlas_800t_a2", labels=worker("atlas_800_full"))
    fleet.add_pod("train", "npu7", nodeSelector={"accelerator-type": "module"})
    fleet.run().succeeded()
    assert [name for name, labels in fleet.labels().items() if labels != worker("atlas_800t_a2")] == ["npu7"]


def test_a_late_node_is_waited_for_and_a_missing_one_is_not_created(fleet):
    fleet.add("early", "atlas_300i")
    fleet.add("late", "atlas_300i", registered=False)
    fleet.add("never", "atlas_300i", registered=False)
    over = threading.Event()

    def register_after_the_first_patch():
        while not over.wait(0.3):
            if fleet.labels()["early"]:
                return fleet.server.add_nodes([node("late")])
        return None

    threading.Thread(target=register_after_the_first_patch).start()
    run = fleet.run()
    over.set()
    assert "never: no Node is known as" in run.failed().text
    assert fleet.labels() == dict.fromkeys(["early", "late"], worker("atlas_300i"))


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        (["atlas_800t_a2", "atlas_800i_a2"], "atlas_800i_a2 and atlas_800t_a2 both list odd"),
        (["worker", "atlas_800T_a2"], "the group atlas_800T_a2 is not a product group (did you mean atlas_800t_a2?)"),
    ],
)
def test_an_ambiguous_inventory_changes_nothing(fleet, groups, said):
    fleet.add("sound", "atlas_300i")
    fleet.add("odd", *groups)
    assert said in fleet.run().failed().text
    assert fleet.labels() == {"sound": {}, "odd": {}}


@pytest.mark.parametrize(
    ("play", "labelled"),
    [
        ({"hosts": "all", "serial": 2}, {"master1", "declared", "detected"}),
        ({"hosts": "localhost"}, {"master1", "declared", "detected"}),
        ({"hosts": "worker"}, {"detected"}),
    ],
    ids=["all", "localhost", "worker"],
)
def test_the_role_works_in_the_users_own_play(fleet, play, labelled):
    del fleet.variables["worker_labels_detect"]
    fleet.add("master1", "master")
    fleet.add("declared", "atlas_310p", hardware="atlas_310p")
    fleet.add("detected", hardware="atlas_300i")
    fleet.add("mistaken", "worker", "atlas_300t", hardware="atlas_300i")
    roles = [{"role": "npuops.cluster.worker_labels", "worker_labels_noded": True}]

    run = fleet.run(playbook=[{**play, "gather_facts": False, "roles": roles}]).failed()
    noded = {"nodeDEnable": "on"}
    wanted = {"master1": MASTER, "declared": worker("atlas_310p") | noded, "detected": worker("atlas_300i") | noded}
    assert fleet.labels() == {name: wanted[name] if name in labelled else {} for name in [*wanted, "mistaken"]}
    assert "mistaken: conflict" in run.text


def test_a_host_that_dropped_out_of_the_users_play_is_still_labelled(fleet):
    del fleet.variables["worker_labels_detect"]
    fleet.add("away", "atlas_300i")
    fleet.add("here", "atlas_300i", hardware="atlas_300i")
    play = {"hosts": "all", "gather_facts": False, "pre_tasks": [{"ansible.builtin.ping": {}}]}
    run = fleet.run(playbook=[{**play, "roles": ["npuops.cluster.worker_labels"]}])
    assert fleet.labels() == dict.fromkeys(["away", "here"], worker("atlas_300i"))
    assert "away: taken as declared, but unverified" in run.text
