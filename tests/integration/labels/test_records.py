"""A routine run probes only what has changed, and stays true."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from tests.lab import npus
from tests.lab.labels import THIS_BOOT, worker

PRODUCT = "atlas_900_a2_pod"
RECORD = "npuops.cluster/hardware"
CHIPS = "huawei.com/Ascend910"


def add(fleet, *names):
    for name in names:
        fleet.add(name, hardware=PRODUCT, boot_id=THIS_BOOT)


def probed(run):
    output = run.output.partition("Read the NPUs]")[2].split("\n\n")[0]
    return set(re.findall(r"^(?:ok|fatal): \[(?:\S+ -> )?([\w-]+)", output, re.MULTILINE))


def recorded(fleet):
    return {name for name, node in fleet.nodes().items() if RECORD in node["metadata"].get("annotations", {})}


def report(fleet, name, **status):
    fleet.server.api.request("PATCH", f"/api/v1/nodes/{name}/status", {"status": status})


def plugin_reports(fleet, name, chips=8, healthy=8):
    report(fleet, name, capacity={CHIPS: str(chips)}, allocatable={CHIPS: str(healthy)})


def refit(fleet, name, hardware):
    shutil.rmtree(fleet.folder / name)
    npus.install(hardware, fleet.folder / name / "sys", fleet.folder / name / "bin")


def test_unchanged_hardware_is_probed_once(fleet):
    add(fleet, "npu1")
    fleet.add("npu2", PRODUCT, hardware=PRODUCT, boot_id=THIS_BOOT, labels=worker(PRODUCT))
    writes = fleet.writes()
    assert "The record of the hardware would change on 2 Node(s)" in fleet.run("--check").succeeded().text
    assert (fleet.writes(), recorded(fleet)) == (writes, set())

    assert probed(fleet.run().succeeded()) == recorded(fleet) == {"npu1", "npu2"}
    plugin_reports(fleet, "npu1")  # it starts once the labels are there
    writes = fleet.writes()
    again = fleet.run().succeeded()
    assert (probed(again), again.changed) == (set(), 0)
    assert "2 unchanged worker(s) were not probed" in again.text
    assert "unverified" not in again.text

    forced = fleet.run(worker_labels_force_probe=True).succeeded()
    assert (probed(forced), forced.changed, fleet.writes()) == ({"npu1", "npu2"}, 0, writes)
    assert fleet.labels() == dict.fromkeys(["npu1", "npu2"], worker(PRODUCT))
    survey = fleet.run(playbook="survey.yml", npuops_survey_file=str(fleet.folder / "survey.yml"))
    assert probed(survey.succeeded()) == {"npu1", "npu2"}


def test_what_has_changed_is_probed_and_found(fleet):
    changing = {"swapped", "lost", "down", "moved", "damaged"}
    add(fleet, "same", "retired", *changing)
    fleet.run().succeeded()

    refit(fleet, "swapped", "atlas_310p")
    report(fleet, "swapped", nodeInfo={"systemUUID": "another"})
    refit(fleet, "lost", replace(npus.HARDWARE[PRODUCT], lost=1))
    plugin_reports(fleet, "lost", 7, 7)
    report(fleet, "down", conditions=[{"type": "Ready", "status": "Unknown"}])
    fleet.groups["worker"]["hosts"]["moved"]["ansible_host"] = "192.0.2.7"
    fleet.groups["worker"]["hosts"]["retired"]["worker_labels_state"] = "absent"
    fleet.server.api.request("PATCH", "/api/v1/nodes/damaged", {"metadata": {"annotations": {RECORD: "[1"}}})

    run = fleet.run().succeeded()
    assert probed(run) == changing
    assert "lost: the driver has lost 1 of the 8 chips" in run.text
    assert fleet.labels()["swapped"] == worker("atlas_310p")
    assert recorded(fleet) == changing - {"lost"} | {"same"}

    again = fleet.run().succeeded()
    assert (probed(again), again.changed) == ({"lost", "down"}, 0)
    assert "lost: the driver has lost 1 of the 8 chips" in again.text


def test_one_wrong_machine_is_not_taken_for_another_cluster(fleet):
    add(fleet, "same", "wrong")
    fleet.run().succeeded()
    report(fleet, "wrong", nodeInfo={"bootID": "another"})
    run = fleet.run().failed()
    assert probed(run) == {"wrong"}
    assert "wrong: not labelled, because its Node is another machine" in run.text


def test_a_few_hosts_are_probed_before_labels_change_on_the_strength_of_records(fleet):
    names = [f"npu{number}" for number in range(5)]
    add(fleet, *names)
    fleet.run().succeeded()
    assert len(probed(fleet.run(worker_labels_extra={"pool": "a"}).succeeded())) == 3
    assert fleet.labels() == dict.fromkeys(names, worker(PRODUCT) | {"pool": "a"})


@pytest.mark.parametrize("hosts", ["all", "localhost"])
def test_the_role_uses_the_records_in_the_users_own_play(fleet, hosts):
    play = [{"hosts": hosts, "gather_facts": False, "roles": ["npuops.cluster.worker_labels"]}]
    add(fleet, "old")
    fleet.run(playbook=play).succeeded()
    add(fleet, "new")
    assert probed(fleet.run(playbook=play).succeeded()) == {"new"}
    assert recorded(fleet) == {"old", "new"}


def test_verify_probes_unless_the_device_plugin_watches_the_chips(fleet):
    add(fleet, "watched", "unwatched", "sick")
    fleet.run().succeeded()
    plugin_reports(fleet, "watched")
    plugin_reports(fleet, "sick", healthy=6)
    refit(fleet, "unwatched", replace(npus.HARDWARE[PRODUCT], health=("Alarm",)))
    writes = fleet.writes()

    run = fleet.run(playbook="verify.yml", verify_report_dir=str(fleet.folder)).succeeded()
    assert (probed(run), fleet.writes()) == ({"unwatched", "sick"}, writes)
    assert "on unwatched: Unhealthy chips: NPU 0 Alarm" in run.text
    assert "on sick: The device plugin reports 2 of 8 chips unhealthy" in run.text
    assert "1 unchanged worker(s) were not probed" in run.text
    workers = json.loads((fleet.folder / "verify.json").read_text())["workers"]
    assert {one["name"]: (one["chips"], one["unhealthy_chips"], one["driver"]) for one in workers} == {
        name: (8, unhealthy, npus.DRIVER_VERSION) for name, unhealthy in (("watched", 0), ("unwatched", 1), ("sick", 2))
    }
