"""A Kubernetes cluster whose etcd is full, with the real kubelet and its probes."""

import pytest

from tests.lab.cluster import Lab
from tests.lab.etcd import MIB, store_of
from tests.lab.recovery import restore_by_hand
from tests.lab.spec import LabError, Spec, masters
from tests.lab.waiting import wait_for

SMALL_QUOTA = {"quota-backend-bytes": str(48 * MIB)}


def assert_takes_no_write(lab):
    with pytest.raises(LabError, match="database space exceeded"):
        lab.kubectl("create", "configmap", "refused")


def assert_takes_a_write(lab):
    wait_for("a write", lambda: lab.masters[0].run("kubectl", "create", "configmap", "later", check=False), 400, 2)


def test_three_masters_are_shrunk_recovered_and_restored():
    with Lab(Spec(masters=masters(3), etcd_args=SMALL_QUOTA)) as lab, lab.network():
        store = store_of(lab.masters[0])
        lab.kubectl("create", "configmap", "kept")
        store.fragment(20)
        assert lab.ansible.playbook("maintain_etcd.yml").succeeded().changed == 1
        assert all(store_of(master).size < 10 * MIB for master in lab.masters)

        store.fill()
        assert_takes_no_write(lab)
        objects = {key for key in store.contents() if "/masterleases/" not in key}
        lab.ansible.playbook("maintain_etcd.yml").succeeded()
        assert_takes_a_write(lab)
        assert store.contents().keys() >= objects

        restore_by_hand(lab, min(lab.masters[0].path("/var/lib/npuops/snapshots").iterdir()))
        wait_for("the API server", lab.api.ready, 200)
        names = lab.kubectl("get", "configmaps", "--output=name").split()
        assert "configmap/kept" in names
        assert "configmap/later" not in names


@pytest.mark.parametrize("version", ["1.20", "1.25"])
def test_recovers_while_the_probes_kill_etcd(version):
    with Lab(Spec(version, etcd_args=SMALL_QUOTA)) as lab, lab.network():
        master = lab.masters[0]
        store = store_of(master)
        lab.kubectl("create", "configmap", "kept")
        store.fill()
        assert_takes_no_write(lab)

        def next_etcd(old):
            return wait_for("a new etcd", lambda: master.processes("etcd").keys() - old, 200)

        # 1.20's liveness probe fails under the alarm. In 1.25 only the startup probe does, after any restart.
        first = master.processes("etcd").keys()
        if version == "1.25":
            master.run("kill", *map(str, first))
        # From its second end on the kubelet backs off, so the run meets no etcd at all.
        master.run("kill", "-KILL", *map(str, next_etcd(first)))

        assert "Disarmed NOSPACE" in lab.ansible.playbook("maintain_etcd.yml").succeeded().text
        assert_takes_a_write(lab)
        lab.kubectl("get", "configmap", "kept")


@pytest.mark.parametrize("version", ["1.20", "1.34"])
def test_site_raises_a_quota_that_live_data_exceeds(version):
    with Lab(Spec(version, etcd_args=SMALL_QUOTA)) as lab, lab.network():
        store = store_of(lab.masters[0])
        # Each round fills what the one before has freed by packing the file.
        for _round in range(8):
            store.fill(live=True)
            if lab.ansible.playbook("maintain_etcd.yml").returncode:
                break
        filler = store.revisions("/filler/")
        assert_takes_no_write(lab)

        run = lab.ansible.playbook("site.yml").succeeded()

        assert "live data alone exceeds the quota" in run.text
        assert store.alarms == set()
        assert_takes_a_write(lab)
        assert store.revisions("/filler/") == filler
