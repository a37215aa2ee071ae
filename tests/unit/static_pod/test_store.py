import json
import os
import time
from itertools import pairwise

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._change import store
from ansible_collections.npuops.cluster.plugins.module_utils._change.change import Change
from ansible_collections.npuops.cluster.plugins.module_utils._change.edit import Edit, Revision
from ansible_collections.npuops.cluster.plugins.module_utils._change.store import Store, merge_originals
from ansible_collections.npuops.cluster.plugins.module_utils._host import files
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from hypothesis import given
from hypothesis import strategies as st

# As release 1.0.0 writes them. Every later release must read these.
ORIGINALS_1 = """{"format": 1, "manifests": {"/m/etcd.yaml":
    {"flags": {"quota-backend-bytes": [], "snapshot-count": ["10000"]},
    "requests": {"cpu": "100m", "memory": null}}}}"""
JOURNAL_1 = """{"format": 1, "edits": [{"path": "PATH", "component": "etcd", "logs": "x", "grace_seconds": 30,
    "probes": [], "originals": {}, "before": {"text": "old", "flags": {}, "cpu_request": 100},
    "after": {"text": "new", "flags": {}, "cpu_request": 200}}]}"""


@pytest.fixture
def change(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BOOT_RULES", tmp_path / "npuops.conf")
    manifest = tmp_path / "manifests/etcd.yaml"
    manifest.parent.mkdir()
    manifest.write_text("old")
    revisions = Revision("old", {}, 0), Revision("new", {}, 0)
    edit = Edit(str(manifest), "etcd", *revisions, "x", 30, [], {"flags": {"v": [[], ["1"]]}})
    return Change([edit], Store(tmp_path / "backups"), 1)


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=8))
def test_the_first_value_is_the_original_until_it_returns(history):
    recorded = {}
    for old, new in pairwise(history):
        recorded = merge_originals(recorded, {"flags": {"v": [old, new]}})
    assert recorded == ({} if history[-1] == history[0] else {"flags": {"v": history[0]}})


def test_records_of_format_1_open(change):
    (edit,) = change.edits
    change.store.directory.mkdir()
    (change.store.directory / "originals.json").write_text(ORIGINALS_1)
    (change.store.directory / "journal.json").write_text(JOURNAL_1.replace("PATH", edit.path))
    assert change.store.originals() == json.loads(ORIGINALS_1)["manifests"]
    edit.file.unlink()
    assert Change(change.store.unfinished(), change.store, 1).resume(restarts=False).startswith("undid")
    assert edit.file.read_text() == "old"


def test_a_change_keeps_the_originals_of_format_1_and_adds_what_it_applied(change):
    (edit,) = change.edits
    change.store.directory.mkdir()
    (change.store.directory / "originals.json").write_text(ORIGINALS_1)
    change.prepare(restarts=False)
    change.write_only()
    assert change.store.originals() == {**json.loads(ORIGINALS_1)["manifests"], edit.path: {"flags": {"v": []}}}
    assert change.store.applied()[edit.path] == {"flags": {"v": ["1"]}}
    assert change.store.last_change(edit.file)["ours"]
    os.utime(edit.file, (0, time.time() + 5))
    assert not change.store.last_change(edit.file)["ours"]


@pytest.mark.parametrize(("content", "message"), [('{"format": 3}', "later release"), ("{", "damaged")])
def test_other_records_are_refused(tmp_path, content, message):
    (tmp_path / "originals.json").write_text(content)
    with pytest.raises(NpuopsError, match=message):
        Store(tmp_path).originals()


@pytest.mark.parametrize(("steps", "outcome"), [(0, "old"), (1, "old"), (2, "new")])
def test_a_change_cut_at_any_step_ends_whole(change, steps, outcome):
    (edit,) = change.edits
    backup = change.prepare(restarts=True)[edit.path]
    assert store.BOOT_RULES.read_text() == f'C "{edit.path}" 0600 root root - {backup}\n'
    for step in [lambda: files.take_out(edit.file), lambda: files.put_in(edit.file, "new")][:steps]:
        step()
    Change(change.store.unfinished(), change.store, 1).resume(restarts=False)
    assert [path.read_text() for path in edit.file.parent.iterdir()] == [outcome]
    assert change.store.originals() == ({edit.path: {"flags": {"v": []}}} if outcome == "new" else {})
    assert not change.store.unfinished()
    assert not store.BOOT_RULES.exists()


def test_a_hand_edit_after_the_cut_is_kept(change):
    (edit,) = change.edits
    change.prepare(restarts=True)
    edit.file.write_text("repaired by hand")
    with pytest.raises(NpuopsError, match="edited by someone else"):
        change.resume(restarts=False)
    assert [path.read_text() for path in edit.file.parent.iterdir()] == ["repaired by hand"]


def test_the_lock_excludes_and_leaves_no_file(tmp_path):
    with files.locked(tmp_path, 0), pytest.raises(NpuopsError, match="Another run"), files.locked(tmp_path, 0):
        pass
    assert not list(tmp_path.iterdir())
