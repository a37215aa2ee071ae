"""Three masters, tuned from a user's own play, and each way in which the way back can be lost.

The tests run in order.
"""

import json
import shutil

import pytest

from tests.full.control_plane import looking
from tests.full.control_plane.looking import MANIFESTS
from tests.lab.cluster import Lab
from tests.lab.spec import Spec, masters

# Each works while its file exists, so a test can make it fail long after it was proven.
POLICY, LOGS = "/etc/kubernetes/pki/audit.yaml", "/var/lib/etcd/logs"
VARIABLES = {
    "npuops_cards": 10000,
    "master_tuning_flags": {"audit-policy-file": POLICY, "event-ttl": "2h"},
    "etcd_tuning_flags": {"log-outputs": f"{LOGS}/etcd.log"},
}
ORIGINALS = "/var/lib/npuops/backups/originals.json"
ROLE = {"role": "npuops.cluster.control_plane", "control_plane_components": [*looking.COMPONENTS, *looking.CLIENTS]}
OWN_PLAY = [{"hosts": "master", "serial": 1, "gather_facts": False, "roles": [ROLE]}]


@pytest.fixture(scope="module")
def lab():
    with Lab(Spec(masters=masters(3))) as lab:
        for master in lab.masters:
            master.path(LOGS).mkdir()
            policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
            master.path(POLICY).write_text(json.dumps(policy))
        lab.kubectl("create", "configmap", "kept")
        lab.original = looking.files(lab), looking.kubeadm_configuration(lab)
        yield lab


def snapshots(lab):
    return [*master.path("/var/lib/npuops").glob("snapshots/*") for master in lab.masters]


def patches(lab):
    return [*master.path("/etc/kubernetes/patches").iterdir() for master in lab.masters]


def test_the_lab_has_etcd_as_kubeadm_leaves_it(lab):
    known = [looking.flags(master, "etcd")["initial-cluster"].count("=") for master in lab.masters]
    assert known == [1, 2, 3]


def test_with_serial_the_last_master_is_checked_before_the_first_changes(lab):
    inventory = lab.inventory()
    inventory["all"]["children"]["master"]["hosts"]["master3"]["etcd_tuning_flags"] = {"snapshot-cont": 1}
    assert (
        "master3: The etcd that runs here has no flag"
        in lab.ansible.playbook(OWN_PLAY, inventory=inventory).failed().text
    )
    assert looking.files(lab) == lab.original[0]


def test_with_serial_the_result_is_that_of_site_yml(lab):
    lab.ansible.playbook(OWN_PLAY, variables=VARIABLES).succeeded()
    assert len(snapshots(lab)) == 1
    tags = "--tags=etcd_tuning,master_tuning"
    assert lab.ansible.playbook("site.yml", tags, variables=VARIABLES).succeeded().changed == 0


def test_retries_leave_the_snapshot_from_before_the_tuning(lab):
    before = snapshots(lab)
    for _retry in range(4):
        lab.ansible.playbook("maintain_etcd.yml", variables={"etcd_maintenance_compact": True}).succeeded()
    assert set(snapshots(lab)) > set(before)


def test_a_revert_without_its_record_fails_and_keeps_what_kubeadm_was_told(lab):
    def state():
        return looking.files(lab), patches(lab), looking.kubeadm_configuration(lab)

    before = state()
    text = lab.ansible.playbook("revert.yml", variables={"npuops_state_dir": "/var/lib/other"}).failed().text
    assert "master2: etcd was not reverted" in text
    assert "Set npuops_state_dir as it was" in text
    record = lab.masters[1].path(ORIGINALS)
    aside = record.rename(record.with_name("aside"))
    try:
        assert "oldest backup" in lab.ansible.playbook("revert.yml", "--limit=master2").failed().text
    finally:
        aside.rename(record)
    assert state() == before


def test_masters_outside_the_inventory_keep_kubeadms_configuration(lab):
    inventory, before = lab.inventory(), looking.kubeadm_configuration(lab)
    hosts = inventory["all"]["children"]["master"]["hosts"]
    del hosts["master2"], hosts["master3"]
    run = lab.ansible.playbook("revert.yml", "--tags=master_tuning", inventory=inventory).succeeded()
    assert "event-ttl" not in looking.flags(lab.masters[0], "kube-apiserver")
    assert looking.kubeadm_configuration(lab) == before
    assert "until master2, master3 is reverted too" in run.text


def test_revert_brings_back_a_cluster_that_is_down_and_keeps_an_edit_by_hand(lab):
    for master in lab.masters:
        shutil.rmtree(master.path(LOGS))
        master.path(POLICY).unlink()
        master.run("kill", "-KILL", *(str(pid) for name in looking.COMPONENTS for pid in master.processes(name)))
    by_hand = lab.masters[2].path(f"{MANIFESTS}/kube-apiserver.yaml")
    by_hand.write_text(by_hand.read_text().replace("event-ttl=2h", "event-ttl=3h"))

    run = lab.ansible.playbook("revert.yml").succeeded()

    assert "master3: kube-apiserver keeps its --event-ttl, which somebody else has changed since" in run.text
    assert looking.flags(lab.masters[2], "kube-apiserver")["event-ttl"] == "3h"
    files = {key: text.replace("    - --event-ttl=3h\n", "") for key, text in looking.files(lab).items()}
    assert (files, looking.kubeadm_configuration(lab)) == lab.original
    assert patches(lab) == []
    assert lab.api.get("/api/v1/namespaces/default/configmaps/kept")
    assert lab.ansible.playbook("revert.yml").succeeded().changed == 0
