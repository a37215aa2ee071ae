"""No number of runs prunes away the way back."""

from pathlib import Path

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.cluster import connect
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.snapshot import save_snapshot

from tests.lab import ansible
from tests.lab.etcd import Etcd


@pytest.fixture
def etcd():
    with Etcd(members=1) as started:
        started.store.put("/registry/job", "precious")
        yield started


def tune(etcd):
    """Take the snapshot as a master's turn does."""
    access = etcd.access
    directory = access.pop("snapshot_dir")
    cluster = connect(**access)
    return Path(save_snapshot(cluster, cluster.survey(), directory).path)


def maintain(etcd):
    return Path(ansible.module("etcd_maintenance", {**etcd.access, "compact": True})["snapshot"]["path"])


def backdate(snapshot, year, purpose=True):
    cluster, rest = snapshot.name.split("-", 3)[2:]
    ending = rest.partition("Z")[2] if purpose else ".db"
    return snapshot.rename(snapshot.with_name(f"npuops-etcd-{cluster}-{year}0101T000000.000000Z{ending}"))


def test_retries_after_an_accident_leave_the_last_good_snapshot_and_it_restores(etcd):
    backdate(tune(etcd), 2001)
    etcd.store.put("/registry/later", "precious too")
    contents = etcd.store.contents()
    good = maintain(etcd)
    etcd.store.delete("/registry/")

    for _retry in range(30):
        tune(etcd)

    assert good in etcd.snapshots
    assert len(etcd.snapshots) == 11
    etcd.restore(str(good))
    assert etcd.store.contents() == contents


def test_the_one_from_before_the_first_tuning_outlasts_years(etcd):
    backdate(maintain(etcd), 2001)
    first, *later = (backdate(tune(etcd), year) for year in range(2002, 2009))
    newest = maintain(etcd)
    assert etcd.snapshots == [first, *later[-2:], newest]


def test_what_version_1_stored_stays_and_restores(etcd):
    contents = etcd.store.contents()
    stored = [backdate(tune(etcd), year, purpose=False) for year in (2001, 2002, 2003)]
    etcd.store.delete("/registry/")
    for year in range(2004, 2010):
        backdate(tune(etcd), year)

    assert etcd.snapshots[:3] == stored
    etcd.restore(str(stored[0]))
    assert etcd.store.contents() == contents
