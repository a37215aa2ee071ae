"""Snapshots come whole by either way, and no number of runs prunes away the way back."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd import etcdctl
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.cluster import connect
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.snapshot import save_snapshot

from tests.lab import ansible
from tests.lab.etcd import Etcd


@pytest.fixture
def etcd():
    with Etcd(members=1) as started:
        started.store.put("/registry/job", "precious")
        yield started


def save(etcd):
    """Take the snapshot as a master's turn does."""
    access = etcd.access
    directory = access.pop("snapshot_dir")
    cluster = connect(**access)
    return save_snapshot(cluster, cluster.survey(), directory)


def tune(etcd):
    return Path(save(etcd).path)


def maintain(etcd):
    return Path(ansible.module("etcd_maintenance", {**etcd.access, "compact": True})["snapshot"]["path"])


def backdate(snapshot, year, purpose=True):
    cluster, rest = snapshot.name.split("-", 3)[2:]
    ending = rest.partition("Z")[2] if purpose else ".db"
    return snapshot.rename(snapshot.with_name(f"npuops-etcd-{cluster}-{year}0101T000000.000000Z{ending}"))


def save_with(etcd, monkeypatch, tools):
    monkeypatch.setattr(etcdctl, "directory_of", lambda _process: str(tools))
    return save(etcd)


def assert_alone_and_whole(etcd, snapshot):
    contents, path = etcd.store.contents(), Path(snapshot.path)
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600
    assert snapshot.sha256 == hashlib.sha256(path.read_bytes()[:-32]).hexdigest()
    etcd.store.delete("/registry/")
    etcd.restore(snapshot.path)
    assert etcd.store.contents() == contents


@pytest.mark.parametrize("version", ["3.4.3", "3.5.16"])
def test_the_members_own_etcdctl_takes_it(version):
    with Etcd(version, members=1) as etcd:
        etcd.store.put("/registry/job", "precious")
        etcd.store.fragment(20)
        snapshot = save(etcd)
        assert snapshot.through == "etcdctl"
        assert_alone_and_whole(etcd, snapshot)


@pytest.mark.parametrize(
    "program",
    [
        None,
        "not a program",
        "#!/bin/sh\nexit 1",
        # It reports success, with a file that is cut short.
        '#!/bin/sh\nfor last; do :; done; head -c 4128 /dev/zero > "$last.part"; mv "$last.part" "$last"',
        "#!/bin/sh\nexec sleep 600",
    ],
)
def test_without_an_etcdctl_that_works_the_gateway_takes_it(etcd, monkeypatch, tmp_path, program):
    monkeypatch.setattr(etcdctl, "SILENCE_TIMEOUT", 1)
    if program:
        (tmp_path / "etcdctl").write_text(program)
        (tmp_path / "etcdctl").chmod(0o755)
    snapshot = save_with(etcd, monkeypatch, tmp_path)
    assert snapshot.through == "gateway"
    assert_alone_and_whole(etcd, snapshot)


def test_another_users_etcdctl_is_not_run(etcd, monkeypatch, tmp_path):
    tool = shutil.copy(etcd.bin / "etcdctl", tmp_path)
    assert save_with(etcd, monkeypatch, tmp_path).through == "etcdctl"
    os.chown(tool, 1000, 1000)
    assert save_with(etcd, monkeypatch, tmp_path).through == "gateway"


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
