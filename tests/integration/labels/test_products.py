"""From hardware evidence to labels on a real API server."""

from dataclasses import replace

from tests.lab.labels import ANY_WORKER, INFER, MASTER, worker
from tests.lab.npus import HARDWARE, add_pci_device

OLD = "3.6"
ASCEND_910 = {"accelerator": "huawei-Ascend910"}
DECLARED = {product: worker(product, hardware.architecture) for product, hardware in HARDWARE.items()}


def host(product):
    return product.replace("_", "-")


def test_declared_products_are_previewed_then_labelled_then_left_alone(fleet):
    for product in HARDWARE:
        fleet.add(host(product), product, hardware=product)
    fleet.add("master1", "master")
    bare, writes = fleet.labels(), fleet.writes()

    preview = fleet.run("--check", "--diff", worker_labels_detect=False).succeeded()
    assert preview.changed == 1
    assert "+accelerator-type=module-a3-8-super-pod" in preview.output
    assert (fleet.labels(), fleet.writes()) == (bare, writes)

    run = fleet.run().succeeded()
    assert fleet.labels() == {"master1": MASTER} | {host(product): labels for product, labels in DECLARED.items()}
    assert "unverified" not in run.output
    assert "atlas_800t_a2 1 {accelerator-type: module-910b-8, host-arch: huawei-arm}" in run.text
    assert fleet.writes() == writes + len(bare)

    assert fleet.run(worker_labels_detect=False).succeeded().changed == 0
    assert fleet.writes() == writes + len(bare)


def test_undeclared_products_get_what_their_hardware_settles(fleet):
    for product in HARDWARE:
        fleet.add(host(product), hardware=product)
    run = fleet.run().succeeded()

    unsettled = dict.fromkeys(["atlas_800_half", "atlas_800t_a3", "atlas_800i_a3"], worker() | ASCEND_910)
    assert fleet.labels() == {host(product): labels for product, labels in (DECLARED | unsettled).items()}
    assert "atlas-800-half: the hardware does not settle accelerator-type" in run.text
    assert "groups: atlas_800_full, atlas_800_half." in run.text
    assert "atlas-800t-a2: the hardware does not settle server-usage" in run.text
    assert "groups: atlas_800t_a2, atlas_900_a2_pod, atlas_800i_a2." in run.text
    assert "groups: atlas_800t_a3, atlas_800i_a3." in run.text


def test_the_inputs_that_ascend_deployer_mislabels(fleet):
    """Its other faults are a second run and check mode (above), and phantom Nodes and stale labels (test_nodes)."""
    a2, a3 = HARDWARE["atlas_900_a2_pod"], HARDWARE["atlas_900_a3_superpod"]
    cases = {
        "superpod-on-board-b1": (a3, "atlas_900_a3_superpod"),
        "superpod-on-main-board-19": (replace(a3, main_board=0x19), "atlas_900_a3_superpod"),
        "four-300i-a2": (replace(HARDWARE["atlas_300i_a2"], cards=4), "atlas_300i_a2"),
        "a2-board-37": (replace(a2, chip_board=0x37), "atlas_800i_a2"),
        "a2-board-43": (replace(a2, chip_board=0x43), "atlas_800t_a2"),
        "a2-board-54": (replace(HARDWARE["atlas_200t_a2_box16"], chip_board=0x54), "atlas_200t_a2_box16"),
        "a3-board-d1": (replace(a3, chip_board=0xD1), "atlas_900_a3_superpod"),
        "atlas-9000": (replace(HARDWARE["atlas_9000_a3_superpod"], main_board=0x1D), "atlas_9000_a3_superpod"),
        "soc": (HARDWARE["atlas_200i_soc_a1"], "atlas_200i_soc_a1"),
        "atlas-350": (HARDWARE["atlas_350"], "atlas_350"),
        "sysfs-alone": (replace(a2, driver="absent"), "atlas_800t_a2"),
    }
    for name, (hardware, _product) in cases.items():
        fleet.add(name, hardware=hardware, labels={"accelerator-type": "300I-A5-8"})
    fleet.add("atlas-800i-a3", "atlas_800i_a3", hardware="atlas_800i_a3")
    fleet.add("failing", hardware=replace(a3, driver="failing"), labels=worker("atlas_900_a3_superpod"))
    fleet.add("mixed", hardware="atlas_310p")
    add_pci_device(fleet.folder / "mixed/sys", "0000:f1:00.0", 0xD802)
    fleet.add("power", hardware="atlas_310p", arch="ppc64le")

    run = fleet.run().failed()
    assert fleet.labels() == {
        **{name: DECLARED[product] for name, (_hardware, product) in cases.items()},
        "atlas-800i-a3": worker("a200t_a3_box8") | INFER,
        "failing": worker("atlas_900_a3_superpod"),
        "mixed": worker(),
        "power": {},
    }
    assert "failing: `npu-smi info` failed (exit status 187): dcmi module initialize failed. ret is -8005" in run.text
    assert "mixed: the host has mixed NPU families: 310P and A2" in run.text
    assert "power: its Node's architecture is ppc64le" in run.text


def test_bad_hosts_are_listed_and_hold_up_nobody(fleet, tmp_path):
    old_python = tmp_path / "python2"
    old_python.write_text(
        f"#!/bin/sh\n[ $1 = --version ] && echo Python {OLD}.5 && exit\necho SyntaxError >&2; exit 1\n"
    )
    old_python.chmod(0o755)
    full = HARDWARE["atlas_800_full"]
    stale = {"accelerator": "huawei-Ascend310", "team": "a"}
    fleet.add("away", "atlas_800t_a2")
    fleet.add("away-undeclared", labels=stale)
    fleet.add("good", "atlas_310p", hardware="atlas_310p")
    fleet.add("other-chip", "atlas_800t_a2", hardware="atlas_310p", labels=stale)
    fleet.add("other-arch", "atlas_800t_a2", hardware="atlas_800t_a2", arch="amd64")
    fleet.add("trusted", "atlas_800t_a2", hardware="atlas_310p", worker_labels_detect=False)
    fleet.add("old", hardware="atlas_310p", ansible_python_interpreter=str(old_python))
    fleet.add("hanging", "atlas_800_full", hardware=replace(full, driver="hanging"), worker_labels_npu_smi_timeout=1)
    fleet.add("lost-four", hardware=replace(full, lost=4))
    fleet.add("four-left", hardware=replace(full, cards=4), labels=worker("atlas_800_full"))

    run = fleet.run().failed()
    assert fleet.labels() == {
        "away": worker("atlas_800t_a2"),
        "away-undeclared": ANY_WORKER | stale,
        "good": worker("atlas_310p"),
        "other-chip": stale,
        "other-arch": {},
        "trusted": worker("atlas_800t_a2"),
        "old": ANY_WORKER,
        **dict.fromkeys(["hanging", "lost-four", "four-left"], worker("atlas_800_full")),
    }
    assert "trusted" not in run.recap
    assert f"old: Its {old_python} is Python {OLD}, which is too old" in run.text.partition("PLAY [Label the")[0]
    for said in (
        "away: taken as declared, but unverified: the host is unreachable",
        "away-undeclared: its product is unknown, because the host is unreachable",
        "other-chip: conflict: it is declared as atlas_800t_a2, but its 4 310P chips fit atlas_310p",
        "other-arch: conflict: it is declared as atlas_800t_a2, but its Node is amd64",
        f"old: its product is unknown, because the probe cannot run on it (Its {old_python} is Python {OLD}",
        "hanging: taken as declared, but unverified: `npu-smi info` hung",
        "lost-four: the driver has lost 4 of the 8 chips",
    ):
        assert said in run.text


def test_the_table_and_noded_follow_what_is_deployed(fleet):
    fleet.variables["worker_labels_detect"] = False
    fleet.add("a3", "atlas_800t_a3", labels=worker("atlas_800i_a3"))
    fleet.add("a2", "atlas_800t_a2", worker_labels_noded=False, labels={"nodeDEnable": "on"})
    fleet.add_daemon_set("noded", "noded:v26.0.0")
    fleet.add_daemon_set("ascend-device-plugin-daemonset", "registry.example:5000/ascend-k8sdeviceplugin:v26.0.1")
    fleet.run().succeeded()
    as_of_26 = {"a3": worker("a200t_a3_box8") | {"nodeDEnable": "on"}, "a2": worker("atlas_800t_a2")}
    assert fleet.labels() == as_of_26

    fleet.add_daemon_set("ascend310p-device-plugin-daemonset", "ascend-k8sdeviceplugin:latest")
    assert "Set npuops_mindcluster_version" in fleet.run().failed().text
    assert fleet.labels() == as_of_26

    fleet.run(npuops_mindcluster_version=7.1).succeeded()
    assert fleet.labels()["a3"] == worker("atlas_800t_a3") | {"nodeDEnable": "on"}
