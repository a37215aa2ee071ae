"""Bad input, killed controllers and members that do not start, on three members that run as units."""

import gzip
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.lab.etcd import MIB, Etcd
from tests.lab.recovery import back_up, kill_restore, name_in, restore
from tests.lab.systemd import DATA_DIR, PKI, EtcdHosts

# Saved by the module etcd_maintenance of version 1.0.0, from one member at the lab's first address.
STORED_BY_1_0_0 = Path(__file__).with_name("stored-by-1.0.0.db.gz")
FORWARD = [
    "Build the new data beside the old",
    "Stop the control plane",
    "Put the new data in place",
    "Start etcd",
    "Wait for each member to serve the snapshot",
    "Prove a write",
    "Start the API servers and controllers",
    "Clean up",
]
BACK = [
    "Stop the restored cluster",
    "Put the old data back",
    "Start etcd on the old data",
    "Wait for each member to serve the old data",
    "Start the API servers and controllers on the old data",
]


@pytest.fixture(scope="module")
def running():
    with EtcdHosts() as hosts:
        yield hosts


@pytest.fixture(scope="module")
def backup(running, tmp_path_factory):
    with running.network():
        running.store().put("/backed-up", "x")
    return back_up(running, tmp_path_factory.mktemp("backups"))


@pytest.fixture
def hosts(running, backup):
    """Each test starts with a key that the backup lacks."""
    with running.network():
        running.store().put("/later", "x")
        for host in running.masters:
            host.path(f"{DATA_DIR}/member/was-here-before").touch()
        yield running
        for host in running.masters:
            host.run("sh", "-c", f"rm -rf {DATA_DIR}/npuops-restore-*")


def keys(hosts, among=None):
    (same,) = {frozenset(hosts.store(host).contents()) for host in among or hosts.masters}
    return same


def processes(hosts):
    return [host.processes("etcd") for host in hosts.masters]


def assert_nothing_is_left(hosts):
    for host in hosts.masters:
        places = ["/var/lib/npuops", "/home", "/etc/systemd", DATA_DIR]
        patterns = ["restore.json", "npuops-restore.conf", "new", "*.db"]
        assert [path for place in places for one in patterns for path in host.path(place).rglob(one)] == []


def assert_one_data_serves(hosts):
    """Even after somebody has started every unit, as a reboot does."""
    generations = set()
    for host in hosts.masters:
        host.run("systemctl", "start", "--no-block", "etcd", check=False)
    for host in hosts.masters:
        if host.run("systemctl", "show", "--value", "--property=MainPID", "etcd").strip() != "0":
            generations.add(host.path(f"{DATA_DIR}/member/was-here-before").exists())
    assert len(generations) <= 1


@contextmanager
def failing_on_restored_data(hosts):
    for host in hosts:
        host.path("/etc/systemd/system/etcd.service.d").mkdir()
        check = f"[Service]\nExecStartPre=/usr/bin/test -e {DATA_DIR}/member/was-here-before\n"
        host.path("/etc/systemd/system/etcd.service.d/fault.conf").write_text(check)
    try:
        yield
    finally:
        for host in hosts:
            host.run("sh", "-c", "rm -r /etc/systemd/system/etcd.service.d; systemctl daemon-reload")


@pytest.mark.parametrize("task", FORWARD)
def test_a_killed_restore_is_finished_by_the_next_run(hosts, backup, task):
    kill_restore(hosts, backup, task)
    assert_one_data_serves(hosts)
    run = restore(hosts, backup).succeeded()
    assert keys(hosts) == {"/backed-up"}
    assert ("only finishes it" in run.text) == (FORWARD.index(task) > FORWARD.index("Start etcd"))
    assert_nothing_is_left(hosts)
    for host in hosts.masters:
        assert any(host.path(DATA_DIR).glob("npuops-*/old/was-here-before"))


@pytest.mark.parametrize("task", [None, *BACK])
def test_the_old_data_comes_back_when_no_quorum_starts(hosts, backup, task):
    with failing_on_restored_data(hosts.masters[1:]):
        if task:
            kill_restore(hosts, backup, task)
            assert_one_data_serves(hosts)
        run = restore(hosts, backup).failed()
    assert "the old data is back. It serves again" in run.text
    assert "master3, at start: etcd exited" in run.text
    assert keys(hosts) == {"/backed-up", "/later"}
    assert_nothing_is_left(hosts)


def test_one_member_that_fails_to_start_fails_the_run_and_joins_later(hosts, backup):
    with failing_on_restored_data(hosts.masters[:1]):
        run = restore(hosts, backup).failed()
        assert "the cluster serves it" in run.text
        assert "master1, at start: etcd exited" in run.text
        assert keys(hosts, hosts.masters[1:]) == {"/backed-up"}
    hosts.masters[0].run("sh", "-c", "systemctl reset-failed etcd; systemctl start etcd")
    assert keys(hosts) == {"/backed-up"}


def test_new_disks_get_their_keys_and_data(hosts, backup):
    for host in hosts.masters:
        host.run("sh", "-c", f"systemctl stop etcd; rm -r {DATA_DIR} {PKI}")
    run = restore(hosts, backup, "-vvv").succeeded()
    assert keys(hosts) == {"/backed-up"}
    assert f"{PKI}/ca.key" in run.text
    assert hosts.masters[2].run("stat", "--format=%U %a", f"{PKI}/ca.key", DATA_DIR).split() == [
        "etcd",
        "600",
        "etcd",
        "700",
    ]
    assert (hosts.directory / "ca.key").read_text().splitlines()[1] not in run.output
    assert "LS0tLS1CRUdJTi" not in run.output  # the same in base64


def test_bad_input_stops_nothing(hosts, backup, tmp_path):
    def refusal(snapshot, *arguments, confirm=None):
        return (
            restore(hosts, snapshot, *arguments, confirm=name_in(backup) if confirm is None else confirm).failed().text
        )

    def file(content):
        (tmp_path / "plain.db").write_bytes(content)
        return tmp_path / "plain.db"

    before, content = processes(hosts), backup.read_bytes()
    assert f"-e etcd_restore_confirm={name_in(backup)}" in refusal(backup, confirm="")
    assert "which is not this cluster" in refusal(backup, confirm="yes")
    assert "master3 is left out" in refusal(backup, "--limit=master1,master2")
    assert "Neither the controller nor a host has" in refusal(tmp_path / "missing.db")
    assert "is cut short" in refusal(file(content[:-4000]))
    assert "is damaged" in refusal(file(content.replace(b"backed-up", b"backed-on")))
    with Etcd(members=1) as other:
        other.etcdctl("snapshot", "save", str(tmp_path / "other.db"))
    assert "is from another cluster" in refusal(tmp_path / "other.db")

    upload_dir = "/home/ansible/.ansible/tmp"
    hosts.masters[1].run("mount", "-t", "tmpfs", "-o", "size=4k,uid=1000", "tmpfs", upload_dir)
    try:
        assert f"master2: the disk of {upload_dir}/npuops-etcd_restore has 4.0 KiB free" in refusal(backup)
    finally:
        hosts.masters[1].run("umount", upload_dir)
    assert processes(hosts) == before
    assert keys(hosts) == {"/backed-up", "/later"}
    assert not any(list(host.path(DATA_DIR).glob("npuops*")) for host in hosts.masters)


def test_a_backup_needs_a_quorum_and_not_every_host(hosts, tmp_path):
    inventory = hosts.inventory()
    inventory["all"]["children"]["master"]["hosts"]["master1"]["ansible_port"] = 23
    variables = {"etcd_backup_dir": tmp_path, "etcd_backup_keep": 1}
    run = hosts.ansible.playbook("backup_etcd.yml", inventory=inventory, variables=variables).succeeded()
    assert "The backup lacks the keys of master1. It cannot be reached" in run.text
    files = sorted(tmp_path.iterdir())
    assert len(json.loads(files[1].read_text())["members"]) == 3

    for host in hosts.masters[1:]:
        host.run("systemctl", "stop", "etcd")
    assert "etcd has no quorum" in hosts.ansible.playbook("backup_etcd.yml", variables=variables).failed().text
    assert sorted(tmp_path.iterdir()) == files
    for host in hosts.masters[1:]:
        host.run("systemctl", "start", "etcd")


def test_a_full_etcd_with_its_own_log_disk_and_no_etcdctl(tmp_path):
    settings = {"QUOTA_BACKEND_BYTES": str(16 * MIB), "WAL_DIR": f"{DATA_DIR}/log"}
    with EtcdHosts(count=1, settings=settings) as hosts, hosts.network():
        hosts.store().fill()
        host = hosts.masters[0]
        host.run(
            "sh",
            "-ec",
            "cp /opt/etcd/etcd /usr/local/bin; sed -i s,/opt/etcd,/usr/local/bin, /etc/systemd/system/etcd.service",
        )
        host.run("sh", "-ec", "systemctl daemon-reload; systemctl restart etcd")
        backup = back_up(hosts, tmp_path)
        assert "There is no etcdutl or etcdctl beside" in restore(hosts, backup).failed().text
        host.run("cp", "/opt/etcd/etcdutl", "/usr/local/bin")
        restore(hosts, backup).succeeded()
        assert hosts.store().alarms == set()
        assert set(hosts.store().contents()) == {"/filler/0"}


def test_3_4_refuses_a_newer_snapshot_and_restores_its_own(tmp_path):
    with EtcdHosts("3.4.3") as hosts, hosts.network():
        hosts.store().load("/written/", 2)
        written = hosts.store().contents()
        backup = back_up(hosts, tmp_path)
        hosts.store().put("/later", "x")
        revision, before = hosts.store().revision, processes(hosts)
        (tmp_path / "newer.db").write_bytes(gzip.decompress(STORED_BY_1_0_0.read_bytes()))
        run = restore(hosts, tmp_path / "newer.db", confirm=name_in(backup)).failed()
        assert "is from etcd 3.5, newer than master1's 3.4.3" in run.text
        assert processes(hosts) == before

        for host in hosts.masters:
            host.run("sh", "-c", f"systemctl stop etcd; rm -r {DATA_DIR}/member")
        restore(hosts, backup).succeeded()
        for store in map(hosts.store, hosts.masters):
            assert store.contents() == written
            assert store.revision > revision
            assert not store.remembers(revision)


def test_a_snapshot_that_1_0_0_left_on_the_master_restores(hosts, backup):
    path = "/var/lib/npuops/snapshots/npuops-etcd-1a2b-20260102T030405.000000Z.db"
    hosts.masters[0].run("install", "-d", "-m700", Path(path).parent)
    hosts.masters[0].path(path).write_bytes(gzip.decompress(STORED_BY_1_0_0.read_bytes()))
    run = restore(hosts, path, confirm=name_in(backup)).succeeded()
    assert "from 2026-01-02 03:04 UTC" in run.text
    assert keys(hosts) == {"/stored-by-1.0.0"}
    shutil.rmtree(hosts.masters[0].path(path).parent)
    restore(hosts, backup).succeeded()
