"""A Kubernetes cluster loses etcd's data, and gets it back from a backup."""

import json
import tarfile

import pytest

from tests.lab import images
from tests.lab.cluster import Lab
from tests.lab.etcd import store_of
from tests.lab.recovery import back_up, kill_restore, restore
from tests.lab.spec import Spec, masters
from tests.lab.systemd import SystemdLab
from tests.lab.waiting import wait_for

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
WIPE = "rm -rf /var/lib/etcd/*"
# etcd then cannot start, so no running container has its tools.
DAMAGE = "cd /var/lib/etcd/member; rm snap/db wal/*; echo x | tee snap/db wal/0000000000000000-0000000000000000.wal"


class Watcher:
    """A cache as client-go keeps it: it lists only when its watch is told that its version is gone."""

    def __init__(self, api):
        self._api = api
        self._list()

    def _list(self):
        listing = self._api.get(CONFIG_MAPS)
        self.version = listing["metadata"]["resourceVersion"]
        self.names = {item["metadata"]["name"] for item in listing["items"]}

    def catch_up(self):
        events = self._api.text("GET", f"{CONFIG_MAPS}?watch=1&timeoutSeconds=1&resourceVersion={self.version}")
        if any(json.loads(line)["object"].get("code") == 410 for line in events.splitlines()):
            self._list()
        return self.names


def deploy(lab, name):
    lab.kubectl("create", "deployment", name, f"--image={images.BUSYBOX}")
    lab.kubectl("rollout", "status", f"deployment/{name}", "--timeout=180s")


def lose_and_restore(lab, directory, loss):
    stores = [store_of(master) for master in lab.masters]
    lab.kubectl("create", "configmap", "before")
    stores[0].load("/written/", 2)
    written, objects = stores[0].revisions("/written/"), stores[0].revisions("/registry/clusterroles/")
    backup = back_up(lab, directory)
    with tarfile.open(backup.with_suffix(".tar")) as keys:
        assert {f"master1/etc/kubernetes/pki/{name}" for name in ("ca.key", "sa.key", "etcd/ca.key")} <= {
            *keys.getnames()
        }
    lab.kubectl("delete", "configmap", "before")
    lab.kubectl("create", "configmap", "after")
    watcher = Watcher(lab.api)
    assert watcher.names & {"before", "after"} == {"after"}
    kubelets = [master.processes("kubelet") for master in lab.masters]
    for master in lab.masters:
        master.run("sh", "-ec", f"{loss}; kill -KILL {' '.join(map(str, master.processes('etcd')))}")

    restore(lab, backup).succeeded()

    for master, store in zip(lab.masters, stores, strict=True):
        assert (store.revisions("/written/"), store.revisions("/registry/clusterroles/")) == (written, objects)
        assert lab.api_at(f"{master.address}:6443").ready()
        assert not list(master.path("/etc/kubernetes/manifests").glob("*npuops*"))
    wait_for("the watcher", lambda: watcher.catch_up() & {"before", "after"} == {"before"}, 60)
    # The kubelets are watchers from before too.
    deploy(lab, "web")
    assert [master.processes("kubelet") for master in lab.masters] == kubelets
    return backup


def test_three_masters(tmp_path):
    with Lab(Spec(masters=masters(3))) as lab, lab.network():
        lose_and_restore(lab, tmp_path, WIPE)


def fail_and_go_back(lab, directory, backup):
    # No API server gets ready on this.
    store = store_of(lab.masters[0])
    store.put("/registry/secrets/default/broken", "not an object")
    broken = back_up(lab, directory)
    store.delete("/registry/secrets/default/broken")
    # The way back leads past the interrupted restore, to the data that has the Deployment.
    kill_restore(lab, backup, "Put the new data in place")
    run = restore(lab, broken, npuops_start_timeout=40).failed()
    assert "the old data is back. It serves again" in run.text
    assert "could not be raised" not in run.text
    assert lab.api.ready()
    # The kubelet has read from the API server that did not get ready, and must still see what happens next.
    lab.kubectl("delete", "deployment", "web")
    deploy(lab, "after-going-back")


@pytest.mark.parametrize("version", ["1.20", "1.34"])
def test_one_master_with_etcd_in_a_pod_and_as_a_unit(version, tmp_path):
    with SystemdLab(Spec(version)) as lab, lab.network():
        fail_and_go_back(lab, tmp_path, lose_and_restore(lab, tmp_path, DAMAGE))
        lab.kubectl("delete", "configmap", "before")
        lab.move_etcd_to_units()
        lose_and_restore(lab, tmp_path, WIPE)
