import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd import lock
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.cluster import connect
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.lock import KEY, Lock, Locked

from tests.lab.etcd import MIB, Etcd
from tests.lab.waiting import wait_for

TTL = 3


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setattr(lock, "TTL", TTL)


@pytest.fixture
def etcd():
    with Etcd(members=1, quota=4 * MIB) as etcd:
        yield etcd


def lock_for(etcd, owner, holder, **options):
    cluster = connect(**{name: value for name, value in etcd.access.items() if name != "snapshot_dir"})
    cluster.survey()
    return Lock(cluster, owner, holder, **options)


def test_another_run_waits_for_the_holder_or_gives_up_naming_it(etcd):
    with ThreadPoolExecutor() as pool:
        with lock_for(etcd, "first", "master1: restarting etcd"):
            with pytest.raises(Locked, match="master1: restarting etcd"), lock_for(etcd, "hasty", "b", wait=0.5):
                pass
            waiting = pool.submit(lock_for(etcd, "second", "c").wait_for_turn)
            time.sleep(1)
            assert not waiting.done()
        assert waiting.result(timeout=TTL) is None
    assert etcd.store.contents() == {}


def test_it_lingers_for_the_next_host_and_a_waiting_run_is_then_refused(etcd):
    with lock_for(etcd, "first", "master1", linger=True):
        pass
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(lock_for(etcd, "second", "c").wait_for_turn)
        time.sleep(0.7)
        with lock_for(etcd, "first", "master2", wait=0, linger=True), pytest.raises(Locked, match="master2"):
            waiting.result()
    assert KEY in etcd.store.contents()
    wait_for("the lease to run out", lambda: not etcd.store.contents(), timeout=TTL * 3)


def test_under_nospace_it_is_respected_but_not_needed(etcd):
    with lock_for(etcd, "first", "master1"):
        etcd.store.fill()
        with pytest.raises(Locked), lock_for(etcd, "second", "b", wait=0):
            pass
    with lock_for(etcd, "second", "b", wait=0) as unlocked:
        unlocked.check()
        assert KEY not in etcd.store.contents()


def test_a_lost_lease_is_taken_again_unless_another_run_was_quicker(etcd):
    def lose_the_lease():
        etcd.store.call("lease/revoke", ID=etcd.store.call("kv/lease/leases")["leases"][0]["ID"])

    with lock_for(etcd, "first", "a") as held:
        lose_the_lease()
        wait_for("the lock", lambda: KEY in etcd.store.contents(), timeout=TTL * 3)
        etcd.store.put(KEY, '{"format": 1, "owner": "second", "holder": "master3"}')
        with pytest.raises(Locked, match="master3"):
            held.check()


def test_it_outlives_the_member_that_it_was_taken_through():
    with Etcd() as etcd:
        etcd.lead_with(etcd.members[1])
        with lock_for(etcd, "first", "a"):
            revision = etcd.store.revision
            etcd.members[0].kill()
            time.sleep(TTL + 1.5)
            assert KEY in etcd.members[1].store.contents()
            assert etcd.members[1].store.revision == revision
        assert etcd.members[1].store.contents() == {}
