"""etcd_maintenance against real three-member clusters with TLS."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.lab import ansible
from tests.lab.etcd import MIB, Etcd, Writers
from tests.lab.waiting import wait_for

both_versions = pytest.mark.parametrize("version", ["3.4.16", "3.5.16"])


@pytest.fixture
def version():
    """tests/full runs the tests that take this on 3.4 as well."""
    return "3.5.16"


def maintain(etcd, *cli, **options):
    return ansible.module("etcd_maintenance", {**etcd.access, "pause_factor": 0, **options}, *cli)


def populate(etcd):
    etcd.store.load("/registry/", 2)
    etcd.store.fragment(20)
    return etcd.store.contents()


def defrags(etcd):
    return [member.defrags for member in etcd.members]


@both_versions
def test_shrinks_every_member_under_load_and_loses_no_write(version):
    with Etcd(version) as etcd:
        contents = populate(etcd)
        leader, history = etcd.leader, etcd.store.revision

        plan = maintain(etcd, "--check")
        assert (plan["changed"], defrags(etcd), etcd.snapshots, etcd.store.revision) == (True, [0, 0, 0], [], history)

        with Writers(etcd.members) as writers:
            result = maintain(etcd, pause_factor=0.3)

        assert (result["failed"], result["changed"], defrags(etcd)) == (False, True, [1, 1, 1])
        assert result["freed"] == pytest.approx(plan["freed"], rel=0.25)
        order = re.search(r"defragment (.*), and free", plan["report"]).group(1)
        assert order.endswith(leader.name)
        assert f"Defragmented {order}," in result["report"]
        assert etcd.leader is not leader
        assert result["pause_seconds"] >= 0.6
        assert len(writers.acknowledged) > 20
        # A leader that defragments stops the writes of the whole cluster.
        assert [member.roles_at_defrags for member in etcd.members] == [["follower"]] * 3
        for member, reported in zip(etcd.members, result["members"], strict=True):
            assert reported["size_before"] > 20 * MIB > 8 * MIB > reported["size_after"]
            assert member.store.size < 8 * MIB
            assert member.store.contents().items() >= contents.items()
            assert member.store.contents().keys() >= writers.acknowledged
        assert etcd.store.remembers(history)
        assert not [key for key in etcd.store.contents() if key.startswith("/npuops")]

        revision = etcd.store.revision
        again = maintain(etcd)
        assert (again["changed"], len(etcd.snapshots), etcd.store.revision) == (False, 1, revision)


def test_a_quiet_cluster_shows_the_free_pages_of_every_member(version):
    with Etcd(version) as etcd:
        etcd.store.load("/garbage/", 20)
        etcd.store.delete("/garbage/")
        revision = etcd.store.revision
        # Only the member that is asked commits once more afterwards, and so counts the pages.
        etcd.store.call("kv/compaction", revision=revision, physical=True)

        plan = maintain(etcd, "--check")

        assert [member["reclaimable"] > 20 * MIB for member in plan["members"]] == [True] * 3
        assert (etcd.store.revision, etcd.store.call("lease/leases").get("leases")) == (revision, None)
        assert maintain(etcd)["freed"] == pytest.approx(plan["freed"], rel=0.05)


@both_versions
def test_recovers_from_nospace_and_the_snapshot_restores_as_the_docs_say(version):
    with Etcd(version, quota=16 * MIB) as etcd:
        etcd.store.load("/registry/", 2)
        etcd.store.fill()
        contents = etcd.store.contents()

        result = maintain(etcd)

        assert (result["failed"], result["disarmed"], etcd.store.alarms) == (False, True, set())
        for member in etcd.members:
            assert member.store.size < 8 * MIB
            assert member.store.contents() == contents
        etcd.store.put("/later", "x")
        etcd.store.delete("/registry/")

        assert Path(result["snapshot"]["path"]).stat().st_mode & 0o777 == 0o600
        etcd.restore(result["snapshot"]["path"])
        assert [member.store.contents() for member in etcd.members] == [contents] * 3
        assert maintain(etcd)["disarmed"]


def test_refuses_a_member_that_is_cut_off_or_down(version):
    with Etcd(version, relayed=True) as etcd:
        contents = populate(etcd)
        etcd.lead_with(etcd.members[0])
        sick = etcd.members[2]

        etcd.cut_off(sick)
        etcd.store.put("/tick", "")
        result = maintain(etcd)
        assert result["failed"]
        assert "etcd3 is not serving. It is lagging or cut off" in result["msg"]

        sick.kill()
        result = maintain(etcd)
        assert result["failed"]
        assert "etcd3 is down" in result["msg"]
        assert [member["state"] for member in result["members"]] == ["healthy", "healthy", "down"]
        assert (result["changed"], defrags(etcd), etcd.snapshots) == (False, [0, 0, 0], [])
        assert etcd.store.contents() == contents


def test_refuses_a_full_disk_a_truncated_snapshot_and_a_corrupt_alarm(version):
    with Etcd(version, relayed=True) as etcd:
        contents = populate(etcd)

        def refusal(**options):
            result = maintain(etcd, **options)
            assert (result["failed"], result["changed"], defrags(etcd)) == (True, False, [0, 0, 0])
            assert not list(etcd.directory.glob("snapshots/*")) + list(etcd.directory.glob("snapshots/.*"))
            return result["msg"]

        assert "etcd3 lacks room" in refusal(disks=[{"client_urls": [etcd.members[2].url], "free": 100 * MIB}])

        for member in etcd.members:
            member.relay.cut_after = 5 * MIB
        assert re.search("The snapshot of etcd. failed", refusal())

        alarm = {"alarm": "CORRUPT", "memberID": str(etcd.members[1].id)}
        etcd.store.call("maintenance/alarm", action="ACTIVATE", **alarm)
        assert "CORRUPT alarm for etcd2" in refusal()
        assert etcd.store.alarms == {"CORRUPT"}
        etcd.store.call("maintenance/alarm", action="DEACTIVATE", **alarm)
        assert etcd.store.contents() == contents


def test_stops_when_a_member_is_killed_mid_run(version):
    with Etcd(version) as etcd, ThreadPoolExecutor() as pool:
        contents = populate(etcd)
        etcd.lead_with(etcd.members[0])
        run = pool.submit(maintain, etcd, pause_factor=1.5)
        wait_for("the first defrag", lambda: etcd.members[1].defrags, interval=0.01)
        etcd.members[1].kill()

        result = run.result()

        assert (result["failed"], result["changed"], defrags(etcd)) == (True, True, [0, 1, 0])
        assert "no further member was touched" in result["msg"]
        assert result["members"][1]["state"] == "down"
        etcd.members[1].start()
        etcd.members[1].wait_until_serving()
        assert not maintain(etcd)["failed"]
        for member in etcd.members:
            assert member.store.contents() == contents
            assert member.store.size < 8 * MIB


def test_skips_a_learner(version):
    with Etcd(version) as etcd:
        contents = populate(etcd)
        learner = etcd.add_learner()

        assert "Give a voting member's endpoint" in maintain(etcd, endpoints=[learner.url])["msg"]
        result = maintain(etcd, endpoints=[learner.url, etcd.members[0].url])

        assert (result["failed"], defrags(etcd)) == (False, [1, 1, 1, 0])
        assert "learner" in result["members"][3]["reason"]
        assert etcd.store.contents() == contents


@pytest.mark.parametrize("full", [False, True])
def test_two_runs_at_once_defragment_each_member_once(full):
    with Etcd(quota=16 * MIB * full) as etcd, ThreadPoolExecutor() as pool:
        if full:
            etcd.store.fill()
        else:
            populate(etcd)
        results = list(pool.map(lambda _: maintain(etcd, pause_factor=1), range(2)))
        assert [result["failed"] for result in results] == [False, False]
        assert defrags(etcd) == [1, 1, 1]


def test_recovery_outlasts_a_kubelet_that_restarts_members_under_the_alarm(tmp_path):
    with Etcd(quota=16 * MIB, tls=False, relayed=True) as etcd:
        etcd.store.fill()
        contents = etcd.store.contents()
        local, victim = etcd.members[:2]
        first_process = victim.process
        manifest = "".join(f"- {word}\n" for word in local.command) + "path: /health\n"
        (tmp_path / "etcd.yaml").write_text(manifest)

        def restart_at_the_first_defrag(sent):
            if b"defragment" not in sent or not victim.defrags:
                return False
            victim.relay.silence = lambda sent: False
            victim.kill()
            threading.Timer(1, victim.start).start()
            return True

        victim.relay.silence = restart_at_the_first_defrag
        local.kill()
        back_off = threading.Timer(7, local.start)
        back_off.start()
        result = maintain(etcd, manifest_dir=str(tmp_path))
        back_off.join()

        assert (result["failed"], result["disarmed"], len(etcd.snapshots)) == (False, True, 1)
        assert victim.process is not first_process
        # Whose reply was lost is done again, unless it was the last: then every file is seen to be small.
        assert defrags(etcd) in ([1, 2, 1], [1, 1, 1])
        assert all(member.store.size < 4 * MIB for member in etcd.members)
        assert etcd.store.contents() == contents
