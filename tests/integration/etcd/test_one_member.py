"""What needs no second member: quotas, refusals, snapshots and bad input."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.lab import ansible, downloads, node
from tests.lab.apiserver import free_port
from tests.lab.etcd import MIB, Etcd

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounts a small disk")


def maintain(etcd, *cli, **options):
    return ansible.module("etcd_maintenance", {**etcd.access, **options}, *cli)


def assert_refused(etcd, words, **options):
    contents, size = etcd.store.contents(), etcd.store.size
    result = maintain(etcd, **options)
    assert (result["failed"], result["changed"]) == (True, False)
    assert words in result["msg"]
    assert (etcd.members[0].defrags, etcd.store.contents(), etcd.store.size) == (0, contents, size)
    assert not list(etcd.directory.glob("snapshots/*")) + list(etcd.directory.glob("snapshots/.*"))


@pytest.fixture(scope="module")
def fragmented():
    """Shared by the tests that change nothing."""
    with Etcd(members=1) as etcd:
        etcd.store.fragment(20)
        yield etcd


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def leave_free(disk, megabytes):
    ballast = disk / "ballast"
    ballast.write_bytes(b"")
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, os.statvfs(disk).f_bavail * os.statvfs(disk).f_frsize - megabytes * MIB)


def break_the_gateway(etcd, *flags):
    member = etcd.members[0]
    member.kill()
    member.command += flags
    member.start()
    etcd.etcdctl("get", "/ready")


def test_an_idle_3_4_shrinks_over_http_with_the_oldest_python():
    with Etcd("3.4.16", members=1, tls=False) as etcd:
        etcd.store.load("/garbage/", 20)
        etcd.store.delete("/garbage/")
        etcd.store.call("kv/compaction", revision=etcd.store.revision, physical=True)
        oldest = {"ansible_python_interpreter": downloads.python(node.PYTHON)}
        result = ansible.module("etcd_maintenance", etcd.access, variables=oldest)
        assert etcd.store.size < MIB
        assert "With one member, etcd answers nothing" in result["report"]


@pytest.mark.parametrize(
    "options", [{"min_reclaim_size": "1Gi"}, {"min_reclaim_percent": 100}, {"defrag": "near_quota"}]
)
def test_below_a_threshold_nothing_is_written(fragmented, options):
    revision = fragmented.store.revision
    result = maintain(fragmented, **options)
    assert (result["failed"], result["changed"], fragmented.store.revision) == (False, False, revision)
    assert result["members"][0]["reclaimable"] > 20 * MIB
    assert result["members"][0]["quota"] == 2 << 30


def test_compacts_when_asked_and_prunes_only_its_own_snapshots():
    with Etcd("3.4.16", members=1) as etcd:
        etcd.store.load("/garbage/", 20)
        history = etcd.store.revision
        etcd.store.delete("/garbage/")

        first = Path(maintain(etcd, compact=True)["snapshot"]["path"])
        assert etcd.store.size < MIB
        assert not etcd.store.remembers(history)
        assert first.parent.stat().st_mode & 0o777 == 0o700

        others = [first.with_name(name) for name in ("a.db", f"{first.name}.keep", first.name.replace("d-", "d-0", 1))]
        prefix = first.name.rsplit("-", 2)[0]
        dated = [first.with_name(f"{prefix}-{year}0101T000000.000000Z-maintenance.db") for year in (2001, 2002, 2999)]
        for path in [*others, *dated, first.with_name(".npuops-etcd-partial-killed")]:
            path.touch()
        second = maintain(etcd, compact=True, keep_snapshots=2)["snapshot"]
        assert second["pruned"] == [str(dated[0])]
        assert set(first.parent.iterdir()) == {*others, *dated[1:], first, Path(second["path"])}


def test_live_data_over_the_quota_is_said_and_a_raised_quota_needs_only_the_disarming():
    with Etcd(members=1) as etcd:
        etcd.store.load("/registry/", 20)
        etcd.set_quota(16 * MIB)
        etcd.store.fill()
        contents = etcd.store.contents()

        result = maintain(etcd)
        assert (result["failed"], result["alarms"]) == (True, ["NOSPACE"])
        assert "live data alone exceeds the quota" in result["msg"]

        etcd.set_quota(64 * MIB)
        result = maintain(etcd)
        assert (result["disarmed"], result["compacted_to"], etcd.members[0].defrags) == (True, None, 1)
        assert etcd.store.contents() == contents
        etcd.store.put("/later", "x")


def test_an_alarm_that_comes_in_the_middle_of_a_run_is_dealt_with():
    with Etcd(members=1, quota=48 * MIB, tls=False, relayed=True) as etcd:
        etcd.store.fragment(20)
        relay = etcd.members[0].relay

        def fill_after_the_defrag(sent):
            if b"defragment" in sent and etcd.members[0].defrags:
                relay.silence = lambda sent: False
                etcd.store.fill()
            return False

        relay.silence = fill_after_the_defrag
        assert maintain(etcd)["disarmed"]
        assert (etcd.store.alarms, etcd.members[0].defrags) == (set(), 2)


def test_refuses_an_unsafe_version_or_skips_only_the_defrag():
    with Etcd("3.4.3", members=1) as etcd:
        etcd.store.fragment(20)
        assert_refused(etcd, "A defrag can corrupt data on etcd 3.4.3")

        etcd.store.call("maintenance/alarm", action="ACTIVATE", alarm="NOSPACE", memberID=str(etcd.members[0].id))
        result = maintain(etcd, fail_on_refusal=False)
        assert (result["failed"], etcd.store.alarms, etcd.members[0].defrags) == (False, set(), 0)
        assert "3.4.3" in result["problems"][0]


@as_root
def test_never_fills_the_disk_that_it_shares_with_etcd(small_disk):
    with Etcd(members=1, data_root=small_disk) as etcd:
        etcd.store.fragment(20)
        snapshots = small_disk / "snapshots"

        leave_free(small_disk, 100)
        assert_refused(etcd, "etcd1 lacks room for a defrag")
        leave_free(small_disk, 140)
        assert_refused(etcd, "lacks room for a snapshot", snapshot_dir=str(snapshots))
        assert not list(snapshots.iterdir())
        leave_free(small_disk, 200)
        assert maintain(etcd, snapshot_dir=str(snapshots))["freed"] > 20 * MIB


def test_a_defrag_that_times_out_is_not_sent_again():
    with Etcd(members=1, tls=False, relayed=True) as etcd:
        etcd.store.fragment(20)
        etcd.members[0].relay.silence = lambda sent: b"defragment" in sent
        result = maintain(etcd, timeout=1)
        assert (result["failed"], result["changed"], etcd.members[0].defrags) == (True, True, 1)
        assert "may still be running" in result["msg"]


def test_says_how_to_turn_the_gateway_on():
    with Etcd(members=1) as etcd:
        break_the_gateway(etcd, "--enable-grpc-gateway=false")
        assert "Set 'enable-grpc-gateway: true'" in maintain(etcd)["msg"]


def test_names_a_server_certificate_that_the_gateway_cannot_use():
    with Etcd("3.4.16", members=1) as etcd:
        cert, key = etcd.certificate("server-only", "serverAuth")
        break_the_gateway(etcd, f"--cert-file={cert}", f"--key-file={key}")
        assert "clientAuth" in maintain(etcd)["msg"]


def test_certificates_that_are_left_out_come_from_the_local_member():
    with Etcd(members=1) as etcd:
        result = ansible.module("etcd_maintenance", {"endpoints": etcd.access["endpoints"]})
        assert [member["state"] for member in result["members"]] == ["healthy"]


def test_tls_is_verified(fragmented):
    stranger, _key = fragmented.certificate("stranger")
    assert_refused(fragmented, "certificate verify failed", ca_cert=str(stranger))
    unnamed = fragmented.members[0].url.replace("127.0.0.1", "localhost")
    assert_refused(fragmented, "Hostname mismatch", endpoints=[unnamed])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"endpoints": ["https://127.0.0.1:port"]}, "is not an etcd endpoint"),
        ({"ca_cert": "/nonexistent/ca.crt"}, "Cannot load the certificate /nonexistent/ca.crt"),
        ({"keep_snapshots": 0}, "keep_snapshots is 0"),
        ({"snapshot_dir": "backup"}, "absolute path"),
        ({"snapshot_dir": __file__}, "Cannot store a snapshot"),
    ],
)
def test_bad_input_changes_nothing(fragmented, options, words):
    assert_refused(fragmented, words, **options)


def test_check_mode_can_report_instead_of_failing(fragmented):
    nobody = [f"http://127.0.0.1:{free_port()}"]
    result = maintain(fragmented, "--check", endpoints=nobody, fail_on_refusal=False)
    assert (result["failed"], result["members"]) == (False, [])
    assert "Cannot reach etcd" in result["problems"][0]
