"""site.yml, verify.yml and revert.yml on a cluster of each installer, with an inventory in its style."""

import json
import os
import signal

import pytest
import yaml

from tests.full.control_plane import looking
from tests.lab import traffic
from tests.lab.etcd import store_of
from tests.lab.installers import Kubeasz, KubeKey, Kubespray, Sealos
from tests.lab.spec import Machine, Spec, masters
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.cluster
WORKERS = (Machine("worker1", "atlas_310p", declared=False), Machine("storage1"))
LARGE = {"npuops_cards": 10000}
QUOTA = 8 << 30
BACKUPS = "/var/lib/npuops/backups"
UNAVOIDABLE = (
    "leader changed",
    # A stopping etcd drops the requests that it holds, and here every API server uses every member.
    "missing HTTP content-type",
    "server closed the stream without sending trailers",
    # A connection can reach a starting API server in the millisecond after it begins to listen.
    "Error 403",
)


def files(lab):
    folders = ("/etc/systemd/system", looking.MANIFESTS)
    paths = (path for master in lab.masters for folder in folders for path in master.path(folder).rglob("*"))
    texts = {path: path.is_file() and path.read_text() for path in paths if not path.is_symlink()}
    return texts | {m.name: m.run("cat", "/etc/etcd.env", check=False) for m in lab.masters}


def quota(master):
    metrics = store_of(master).api.text("GET", "/metrics")
    return float(metrics.partition("\netcd_server_quota_backend_bytes ")[2].split()[0])


def tune(lab, folder, **variables):
    """Return the run's output, once the cluster is seen to be tuned."""
    before = files(lab)
    assert lab.ansible.playbook("site.yml", "--check", "--diff", variables=LARGE).succeeded().changed
    assert files(lab) == before
    with traffic.reading_and_writing(lab) as requests:
        run = lab.ansible.playbook("site.yml", variables=LARGE | variables).succeeded()
    if len(lab.masters) > 1:
        print(f"{requests.succeeded} requests succeeded, and these failed: {requests.failed}")
        assert all(any(cause in failure for cause in UNAVOIDABLE) for failure in requests.failed), requests.failed
        assert len(requests.failed) <= len(lab.masters)
    for master in lab.masters:
        assert looking.flags(master, "kube-apiserver")["max-requests-inflight"] == "20000"
        assert looking.flags(master, "kube-controller-manager")["kube-api-qps"] == "500"
        assert quota(master) == QUOTA
        assert [looking.cpu_request(master, name) for name in looking.COMPONENTS] == ["20000m", "35000m"]
    labels = {name: lab.api.get(f"/api/v1/nodes/{name}")["metadata"]["labels"] for name in lab.nodes}
    assert [name for name in labels if "workerselector" in labels[name]] == ["worker1"]
    assert [name for name in labels if "masterselector" in labels[name]] == [master.name for master in lab.masters]
    pids = looking.pids(lab)
    assert lab.ansible.playbook("site.yml", variables=LARGE).succeeded().changed == 0
    assert looking.pids(lab) == pids
    assert "could not be read" not in verify(lab, folder).succeeded().text
    for master in json.loads((folder / "verify.json").read_text())["masters"]:
        for component in master["components"]:
            is_unit = lab.masters[0].path(f"/etc/systemd/system/{component['name']}.service").exists()
            assert (component["share"] is None) == is_unit, component
    return run


def verify(lab, folder):
    return lab.ansible.playbook("verify.yml", variables={**LARGE, "verify_report_dir": folder})


def revert(lab, before):
    lab.ansible.playbook("revert.yml").succeeded()
    assert files(lab) == before
    assert "max-requests-inflight" not in looking.flags(lab.masters[0], "kube-apiserver")
    assert looking.serving(lab)


def advice(run, heading):
    """Return the YAML that the summary has under a heading."""
    lines = run.output.rpartition(heading)[2].splitlines()[1:]
    return yaml.safe_load("\n".join(lines[: next(at for at, line in enumerate(lines) if not line.startswith("    "))]))


def test_kubespray(tmp_path):
    with Kubespray(Spec(masters=masters(3), workers=WORKERS)) as lab, lab.network():
        before = files(lab)
        # Of its three nodes, a master and a storage server have no NPU.
        assert "Plan for 8 cards" in lab.ansible.playbook("site.yml", "--check").succeeded().text
        kept = advice(tune(lab, tmp_path), "Merge this into its group_vars:")
        assert kept["etcd_quota_backend_bytes"] == str(QUOTA)
        assert kept["kube_kubeadm_apiserver_extra_args"]["max-requests-inflight"] == "20000"
        assert [patch["target"] for patch in kept["kubeadm_patches"]] == ["kube-apiserver", *looking.CLIENTS]
        assert "etcd" not in str(list(lab.masters[0].path("/etc/kubernetes/patches").iterdir()))
        assert "Plan for 8 cards" in lab.ansible.playbook("site.yml", "--check", "--tags=etcd_tuning").succeeded().text
        roll_a_bad_value_back(lab)
        revert(lab, before)
        assert quota(lab.masters[0]) == 2 << 30


def roll_a_bad_value_back(lab):
    # etcd's parser takes it, and its start does not.
    tuned, bad = files(lab), {**LARGE, "etcd_tuning_flags": {"heartbeat-interval": 900}}
    run = lab.ansible.playbook("site.yml", "--tags=etcd_tuning", variables=bad).failed()
    assert "etcd exited" in run.text
    assert "restored, and serving again" in run.text
    assert files(lab) == tuned

    def changing():
        return [master for master in lab.masters if master.path(f"{BACKUPS}/journal.json").exists()]

    arguments = ("site.yml", "--tags=etcd_tuning", "-i", str(lab.inventory_file), "-e", json.dumps(bad))
    with lab.ansible.start("ansible-playbook", *arguments) as controller:
        (master,) = wait_for("a change to begin", changing, interval=0.02)
        pids = master.processes("etcd").keys()
        os.killpg(controller.pid, signal.SIGKILL)
        master.run("pkill", "-KILL", "-f", "^sshd: ")
    wait_for("the host to roll back", lambda: not changing())
    assert files(lab) == tuned
    assert master.processes("etcd").keys() not in (pids, set())
    assert [quota(master) for master in lab.masters] == [QUOTA] * 3
    lab.etcdctl("endpoint", "health", "--cluster")


def test_kubekey_behind_a_slow_haproxy(tmp_path):
    with KubeKey(Spec(masters=masters(3), workers=WORKERS[:1])) as lab, lab.network():
        before, names = files(lab), {master.name for master in lab.masters}
        with traffic.beliefs(lab) as samples:
            wait_for("haproxy", lambda: samples[-1:] == [(names, names)])
            samples.clear()
            # The lab's inventory shortens the pause. This is its default.
            run = tune(lab, tmp_path, npuops_settle_seconds=60)
        assert set().union(*(names - serving for _believed, serving in samples)) == names
        short = [(number, *sample) for number, sample in enumerate(samples) if len(sample[0] & sample[1]) < 2]
        assert not short, f"of {len(samples)} samples"
        kept = advice(run, "Merge this into its configuration file:")["spec"]
        assert kept["etcd"] == {"quotaBackendBytes": QUOTA, "autoCompactionRetention": 8}
        assert "kube-api-qps=500" in kept["kubernetes"]["schedulerArgs"]
        assert "KubeKey cannot keep the static pods' requests" in run.text
        revert(lab, before)


def test_sealos(tmp_path):
    with Sealos(Spec(workers=WORKERS[:1])) as lab, lab.network():
        before = files(lab)
        assert "sealos cannot keep the static pods' requests" in tune(lab, tmp_path).text
        assert "max-requests-inflight" in str(looking.kubeadm_configuration(lab)["apiServer"])
        revert(lab, before)


def test_kubeasz(tmp_path):
    with Kubeasz(Spec(masters=masters(3), workers=WORKERS)) as lab, lab.network():
        before, (first, *others) = files(lab), lab.masters
        kept = advice(tune(lab, tmp_path), "put the flags in its templates:")
        assert "--kube-api-qps=500" in kept["roles/kube-master/templates/kube-scheduler.service.j2"]

        change = {**LARGE, "master_tuning_flags": {"v": 3}}
        unit = first.path("/etc/systemd/system/kube-apiserver.service")
        tuned = unit.read_text()
        unit.write_text(tuned.replace("--allow-privileged=true", "--allow-privileged=false"))
        assert "The process does not reflect its unit: --allow-privileged" in verify(lab, tmp_path).failed().text
        assert "differ in --allow-privileged" in lab.ansible.playbook("site.yml", variables=change).failed().text
        unit.write_text(tuned)

        for master in others:
            master.run("systemctl", "stop", "kube-apiserver")
        run = lab.ansible.playbook("site.yml", "--tags=master_tuning", f"--limit={first.address}", variables=change)
        assert "This is the last healthy API server of 3" in run.failed().text
        for master in others:
            master.run("systemctl", "start", "kube-apiserver")
        revert(lab, before)
