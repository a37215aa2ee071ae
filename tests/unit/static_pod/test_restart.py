"""The proof, on real processes that come and go as a kubelet's would."""

import os
import subprocess
import threading
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._change import restart, store
from ansible_collections.npuops.cluster.plugins.module_utils._change.change import Change
from ansible_collections.npuops.cluster.plugins.module_utils._change.edit import Edit, Revision
from ansible_collections.npuops.cluster.plugins.module_utils._host.cgroup import Cgroup
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError

PORT = str(os.getpid())
OLD, NEW = (Revision("", {"secure-port": PORT, "v": level}, 0) for level in "12")
EDIT = Edit("/nowhere", "kube-scheduler", OLD, NEW, logs="none/*.log", grace_seconds=0, probes=[])


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setattr(restart, "read_cgroup", lambda _process: Cgroup(cpu_shares=2))
    with ExitStack() as running:

        def scheduler(level):
            argv = ["kube-scheduler", "-c", "read line", f"--secure-port={PORT}", f"--v={level}"]
            return running.enter_context(subprocess.Popen(argv, executable="/bin/sh", stdin=subprocess.PIPE))

        yield scheduler


def test_a_last_start_of_the_old_pod_is_outwaited(start):
    old = start(1)
    successor = threading.Timer(0.3, lambda: (old.kill(), start(2)))
    successor.start()
    assert restart.prove(EDIT, [], time.time(), 10).process.flags["v"] == "2"
    successor.join()


def test_an_old_pod_that_stays_fails(start, monkeypatch):
    monkeypatch.setattr(restart, "_KUBELET_SECONDS", 0.3)
    start(1)
    with pytest.raises(restart.NotProven, match="still runs from the old manifest"):
        restart.prove(EDIT, [], time.time(), 10)


def test_a_process_of_neither_manifest_fails(start):
    start(3)
    with pytest.raises(restart.NotProven, match="does not run with the manifest's --v"):
        restart.prove(EDIT, [], time.time(), 10)


def test_no_manifest_goes_in_before_the_kubelets_next_look_at_its_containers(start, tmp_path, monkeypatch):
    """A change and its rollback, where the old pod's folder is gone at once. Any sooner costs a 10 s back-off."""
    monkeypatch.setattr(store, "BOOT_RULES", tmp_path / "npuops.conf")
    manifest = tmp_path / "kube-scheduler.yaml"
    manifest.write_text("1")
    edit = replace(EDIT, path=str(manifest), before=replace(OLD, text="1"), after=replace(NEW, text="3"))
    seconds_out = []

    def wait_until(present):
        while manifest.exists() != present:
            time.sleep(0.01)

    def kubelet(process):
        for _restart in range(2):
            wait_until(present=False)
            stopped = time.monotonic()
            process.kill()
            wait_until(present=True)
            seconds_out.append(time.monotonic() - stopped)
            process = start(manifest.read_text())

    threading.Thread(target=kubelet, args=[start(1)], daemon=True).start()
    change = Change([edit], store.Store(tmp_path / "backups"), 10)
    change.prepare(restarts=True)
    with pytest.raises(NpuopsError, match="restored, and serving again"):
        change.apply(hold_seconds=0)
    assert len(seconds_out) == 2
    assert min(seconds_out) > 1
