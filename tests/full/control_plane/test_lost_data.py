"""A single master, whose etcd starts a new cluster with the same IDs if it finds no data."""

from concurrent.futures import ThreadPoolExecutor

from tests.full.control_plane import looking
from tests.lab.cluster import Lab
from tests.lab.spec import Spec
from tests.lab.waiting import wait_for


def test_an_etcd_that_comes_back_empty_is_not_proven_and_gets_no_api_server():
    with Lab(Spec()) as lab, ThreadPoolExecutor() as pool:
        (master,), before = lab.masters, looking.files(lab)
        lab.kubectl("create", "configmap", "kept")
        change = pool.submit(lab.ansible.playbook, "site.yml", "--tags=etcd_tuning")
        # The data goes out of sight after the last check.
        wait_for("etcd to stop", lambda: not master.processes("etcd"), interval=0.05)
        master.run("mount", "-t", "tmpfs", "empty", "/var/lib/etcd")

        text = change.result().failed().text
        assert "master1: The change failed: etcd has lost data: its revision is 1" in text
        assert "kube-apiserver.yaml is kept out" in text
        assert not master.processes("kube-apiserver")

        master.run("umount", "--lazy", "/var/lib/etcd")
        master.run("kill", "-KILL", *map(str, master.processes("etcd")))
        assert "master1: undid an interrupted change" in lab.ansible.playbook("revert.yml").succeeded().text
        assert looking.files(lab) == before
        lab.kubectl("get", "configmap", "kept")
