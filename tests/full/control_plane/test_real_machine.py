"""What needs a kernel of its own: cgroup v2 under systemd, a power cut, and two NUMA nodes."""

import json
import os
import signal

import pytest

from tests.lab import images
from tests.lab.guest import NAME, Guest
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.cluster
MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
KUBECTL = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf")
TUNING = {
    "npuops_cards": 8,
    "etcd_tuning_flags": {"quota-backend-bytes": 4 << 30},
    "etcd_tuning_resources": {"requests": {"cpu": "1500m"}},
    "master_tuning_resources": {"requests": {"cpu": "1000m"}},
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("guest")) as started:
        yield started


def weight(guest, program):
    script = f"cat /sys/fs/cgroup$(cut -d: -f3 $(dirname $(grep -lx {program} /proc/*/comm))/cgroup)/cpu.weight"
    return int(guest.run("sh", "-c", script))


def test_numa_facts(guest):
    numa = guest.ansible.module("numa_facts", host=NAME)["ansible_facts"]["numa"]
    assert [(node["id"], node["cpus"]) for node in numa["nodes"]] == [(0, [0]), (1, [1])]


def test_weights_and_throttling(guest, tmp_path):
    guest.ansible.playbook("site.yml", variables=TUNING).succeeded()
    assert (weight(guest, "etcd"), weight(guest, "kube-apiserver")) == (150, 39)

    container = {"name": "spin", "image": images.BUSYBOX, "command": ["sh", "-c", "while :; do :; done"]}
    spec = {"hostNetwork": True, "containers": [{**container, "resources": {"limits": {"cpu": "20m"}}}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "spin", "namespace": "kube-system"}, "spec": spec}
    guest.run("tee", "/etc/kubernetes/manifests/spin.yaml", stdin=json.dumps(pod))
    look = (*KUBECTL, "get", "pod", "-nkube-system", f"spin-{NAME}")
    wait_for("the pod", lambda: "Running" in guest.run(*look, check=False), timeout=300, interval=5)
    guest.ansible.playbook("verify.yml", variables={**TUNING, "verify_report_dir": tmp_path, "verify_fail_on": "never"})
    findings = json.loads((tmp_path / "verify.json").read_text())["findings"]
    assert [one["subject"] for one in findings if "Throttled by its CPU limit of 0.02 cores" in str(one)] == [
        f"spin-{NAME}"
    ]
    assert [one for one in findings if one["level"] == "drift"] == []
    guest.run("rm", "/etc/kubernetes/manifests/spin.yaml")


def test_a_unit_that_does_not_start_is_rolled_back_and_shows_its_log(guest):
    flags = {**TUNING["etcd_tuning_flags"], "heartbeat-interval": 900}
    run = guest.ansible.playbook("site.yml", "--tags=etcd_tuning", variables={**TUNING, "etcd_tuning_flags": flags})
    assert "restored, and serving again" in run.failed().text
    assert "should be at least as 5 times as --heartbeat-interval" in run.text


def test_a_power_cut_while_a_manifest_is_out(guest):
    before, change = guest.run("cat", MANIFEST), {**TUNING, "master_tuning_flags": {"event-ttl": "2h"}}
    arguments = ("site.yml", "--tags=master_tuning", "-i", str(guest.ansible.inventory), "-e", json.dumps(change))
    with guest.ansible.start("ansible-playbook", *arguments) as controller:
        guest.run("timeout", "600", "sh", "-c", f"while [ -e {MANIFEST} ]; do sleep 0.2; done; sleep 1")
        guest.cut_power()
        os.killpg(controller.pid, signal.SIGKILL)
    guest.power_on()
    assert guest.run("cat", MANIFEST) == before
    wait_for("the API", lambda: guest.run(*KUBECTL, "get", "--raw=/readyz", check=False) == "ok", 600, interval=5)
    run = guest.ansible.playbook("revert.yml").succeeded()
    assert "undid an interrupted change of kube-apiserver" in run.text
    assert (weight(guest, "etcd"), weight(guest, "kube-apiserver")) == (100, 10)
    assert (
        guest.run("ls", "-A", "/etc/tmpfiles.d")
        == guest.run("sh", "-c", "ls -d /etc/systemd/system/etcd.service.d || :")
        == ""
    )
