from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd import generations
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.services import find_services
from ansible_collections.npuops.cluster.plugins.module_utils._host import systemd
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup import record
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.catalogue import Backup
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.contents import Contents, Kubernetes
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.course import STEPS, Course
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.plan import Snapshot, make_plan
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

GIB = 1 << 30
NOW = datetime(2026, 5, 1, tzinfo=UTC)
MEMBERS = {f"m{number}": [f"https://192.0.2.{number}:2380"] for number in (1, 2, 3)}
RECORD = record.Record("c", "ab", ["etcd-ca"], MEMBERS, "3.5.16", 50, "", GIB, "digest", "")
SNAPSHOT = Snapshot("it", NOW, Contents("digest", GIB, 50, 50, "3.5", MEMBERS), Kubernetes(["ca"], ["key1"]), RECORD)


def host(name, journal=(), held=False, revision=60, api=None, **member):
    live = {"cluster_id": "cd", "revision": revision, "serves": True, "members": MEMBERS, "answering": []}
    return {
        "journal": list(journal),
        "held": held,
        "api": {"serves": not held, "authorities": ["ca"], "encryption_keys": ["key1"], **(api or {})},
        "member": {
            "name": name,
            "peer_urls": MEMBERS[name],
            "is_pod": True,
            "version": "3.5.16",
            "data_dir": "/data",
            "has_data": {"": True},
            "authorities": ["etcd-ca"],
            "disks": {path: {"device": 1, "free": 50 * GIB, "total": 100 * GIB} for path in ("/data", "/home")},
            "live": None if held else live,
            **member,
        },
    }


def plan(snapshot=SNAPSHOT, leave_out=(), now=NOW, **hosts):
    hosts = {**{name: host(name) for name in MEMBERS}, **hosts}
    return make_plan({name: read for name, read in hosts.items() if read}, snapshot, leave_out, "new", now)


def disks(free):
    return {path: {"device": 1, "free": free * GIB, "total": 100 * GIB} for path in ("/data", "/home")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"m2": host("m2", authorities=["other"])}, "another cluster: etcd on m2"),
        ({"m2": host("m2", api={"authorities": ["other"]})}, "another cluster: the API server on m2"),
        ({"m2": host("m2", api={"encryption_keys": ["key2"]})}, "m2: its API server lacks the encryption key key1"),
        ({"m2": host("m2", version="3.4.16")}, "newer than m2's 3.4.16"),
        ({"m2": host("m2", disks=disks(2))}, "m2: the disk of /data has 2.0 GiB free"),
        ({"m2": host("m2", disks=disks(11))}, "needs 12.1 GiB"),
        ({"m2": host("m1")}, "m2: its member m1 has no name and peer address of its own"),
        ({"m3": None}, "m3 is on no host of the inventory"),
        ({"snapshot": replace(SNAPSHOT, record=replace(RECORD, sha256="other"))}, "not the snapshot that its record"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(NpuopsError, match=message):
        plan(**change)


def test_a_member_is_left_out_only_when_named_and_silent():
    assert list(plan(m3=None, leave_out=["m3"]).members) == ["m1", "m2"]
    witness = host("m1")
    witness["member"]["live"]["answering"] = ["m3"]
    with pytest.raises(NpuopsError, match="stop it for good"):
        plan(m1=witness, m3=None, leave_out=["m3"])


def test_the_members_and_the_name_outlast_the_data():
    alone = host("m1")
    alone["member"]["live"]["members"] = {"m1": MEMBERS["m1"]}
    lost = plan(m1=alone, m2=host("m2", live=None), m3=host("m3", live=None, peer_urls=[]))
    assert (lost.members, lost.names[0]) == (MEMBERS, plan().names[0])


def test_each_restore_has_a_higher_revision_though_the_data_is_lost():
    down = {name: host(name, live=None) for name in MEMBERS}
    assert plan(now=NOW + timedelta(minutes=1), **down).revision > plan(**down).revision + 1_000_000
    second = plan(now=NOW + timedelta(minutes=1), m1=host("m1", revision=plan().revision))
    assert plan(now=NOW + timedelta(minutes=2), **down).revision > second.revision > plan().revision + 1_000_000
    assert plan(m1=host("m1", revision=1 << 60)).revision > 1 << 60


def test_an_interrupted_restore_is_a_way_back_until_it_serves_everywhere():
    entry = {"id": "old", "sha256": "another", "revision": 55}
    assert plan(**{name: host(name, [entry], held=True) for name in MEMBERS}).pending == [entry]
    assert plan(**{name: host(name, [entry]) for name in MEMBERS}).pending == []
    # One host has finished it, so the others must not go back past it.
    assert plan(m2=host("m2", [entry], held=True), m3=host("m3", [entry], held=True)).pending == []
    late = plan(m3=host("m3", [{**entry, "sha256": "digest"}], held=True))
    assert (late.resumes, late.id, late.has_old_data) == (True, "old", False)


@examples(max_examples=500)
@given(st.sets(st.tuples(st.sampled_from(STEPS), st.sampled_from(list(MEMBERS))), max_size=4), st.data())
def test_members_with_different_data_never_run_together(failures, data):
    """A step that fails may or may not have had its effect."""
    planned = replace(plan(), has_old_data=data.draw(st.booleans()), api_served=data.draw(st.booleans()))
    holds, running, results = dict.fromkeys(MEMBERS, "old"), set(MEMBERS), {}
    for step in STEPS:
        hosts, results[step] = Course(planned, dict(results)).hosts(step), {}
        for name in hosts:
            fails = (step, name) in failures
            results[step][name] = {"error": "it failed"} if fails else {}
            if fails and data.draw(st.booleans()):
                continue
            if step in ("stop", "halt"):
                running.discard(name)
            elif step in ("start", "start_old"):
                running.add(name)
            elif step in ("swap", "put_back"):
                after = "new" if step == "swap" else "old"
                assert name not in running or holds[name] == after
                holds[name] = after
            assert len({holds[one] for one in running}) <= 1
    course = Course(planned, results)
    assert course.serves or course.errors
    assert course.outcome.startswith("The snapshot is restored") == course.serves
    if len(failures) <= 1 and planned.has_old_data:
        assert running == set(MEMBERS) or {step for step, _name in failures} == {"start"}


@pytest.mark.parametrize("had_data", [True, False])
@pytest.mark.parametrize("renames", range(5))
def test_the_old_data_comes_back_after_a_crash_at_any_rename(renames, had_data, tmp_path, monkeypatch):
    generation = generations.Generation.of(tmp_path / "member", "1")
    (generation.new / "new").mkdir(parents=True)
    if had_data:
        (generation.live / "old").mkdir(parents=True)
    allowed = iter(range(renames))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(generations, "rename", lambda source, target: (next(allowed), source.rename(target)))
        generation.swap()
        generation.put_back()
        next(allowed)
    generation.put_back()
    generation.discard()
    assert [path.name for path in tmp_path.glob("*/*")] == ["old"] * had_data


def test_a_pods_data_is_found_through_its_volumes(tmp_path):
    container = {
        "command": ["/usr/local/bin/etcd", "--data-dir=/var/lib/etcd/$(DIR)"],
        "env": [{"name": "DIR", "value": "main"}, {"name": "ETCD_NAME", "value": "m1"}],
        "image": "registry.example:5000/etcd:3.5.9-0@sha256:1.2.3",
        "volumeMounts": [{"name": "all", "mountPath": "/var"}, {"name": "data", "mountPath": "/var/lib/etcd"}],
    }
    volumes = [{"name": "all", "hostPath": {"path": "/var"}}, {"name": "data", "hostPath": {"path": "/srv/restored"}}]
    pod = {"metadata": {"name": "etcd"}, "spec": {"containers": [container], "volumes": volumes}}
    etcd = find_services(tmp_path, {"etcd.yaml": pod}, "etcd")["etcd"]
    assert (etcd.locate(etcd.flags["data-dir"]), etcd.flags["name"], etcd.version) == (
        "/srv/restored/main",
        "m1",
        "3.5.9",
    )
    with pytest.raises(NpuopsError, match="Move the spare one away"):
        find_services(tmp_path, {"etcd.yaml": pod, "etcd.yaml.bak": pod}, "etcd")


def test_an_environment_file_is_read_as_systemd_reads_it():
    text = '# A=0\n; A=0\nA="1 2"\n B = x=y\nC=a,\\\nb\nD=\n'
    assert systemd.variables(text) == {"A": "1 2", "B": "x=y", "C": "a,b", "D": ""}


KINDS = {
    "ours": RECORD,
    "before a member left": replace(RECORD, members={"m1": MEMBERS["m1"]}),
    "installed anew": replace(RECORD, authorities=["other"]),
    "elsewhere": replace(RECORD, members={"m1": ["https://192.0.2.9:2380"]}),
    "damaged": None,
}


@examples(max_examples=30)
@given(st.lists(st.sampled_from(list(KINDS)), max_size=8), st.integers(1, 4), st.integers(-1, 9))
def test_pruning_keeps_the_newest_and_what_is_not_ours(tmp_path_factory, kinds, keep, day):
    directory, ours = tmp_path_factory.mktemp("backups"), []
    newest = Backup.named(directory, "ab", NOW + timedelta(day, 1))
    for backup, kind in [
        *((Backup.named(directory, "ab", NOW + timedelta(n)), k) for n, k in enumerate(kinds)),
        (newest, "ours"),
    ]:
        backup.path.touch()
        KINDS[kind].write(backup.record) if KINDS[kind] else backup.record.write_text("{")
        ours += [backup] * (kind in ("ours", "before a member left"))
    assert record.surplus(newest, RECORD, keep) == ours[:-keep]


def test_keys_open_for_their_own_host_and_only_if_whole(tmp_path):
    backup = Backup.named(tmp_path, "ab", NOW)
    keys = {"/pki/ca.key": {"content": "a2V5", "mode": 0o640, "uid": 1, "gid": 2}}
    digest = record.write_keys(backup.keys, {"m1": keys, "m10": {"/other": keys["/pki/ca.key"]}})
    replace(RECORD, keys_sha256=digest).write(backup.record)
    assert record.read_keys(backup.path, "m1") == keys
    backup.keys.write_bytes(backup.keys.read_bytes()[:1000])
    with pytest.raises(NpuopsError, match="is damaged"):
        record.read_keys(backup.path, "m1")
    backup.record.write_text('{"format": 2}')
    with pytest.raises(NpuopsError, match="later release"):
        record.read_record(backup.path)
