import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab.ansible import REPOSITORY
from tests.lab.cluster import LABS, Lab
from tests.lab.host import Host
from tests.lab.node import KERNEL_SETTINGS
from tests.lab.spec import LabError, Spec
from tests.lab.waiting import wait_for


def machine():
    settings = {name: Path("/proc/sys", name).read_text() for name in KERNEL_SETTINGS}
    return settings, sorted(os.listdir("/sys/class/net")), Path("/etc/kubernetes").exists()


def test_a_killed_lab_ends_and_the_next_command_removes_the_rest():
    before = machine()
    with subprocess.Popen([sys.executable, "-m", "tests.lab", "run", "--workers", "--", "true"], cwd=REPOSITORY) as lab:
        try:
            # The first run downloads for minutes.
            master = Host(wait_for("a master", lambda: next(LABS.glob(f"{lab.pid}-*/master1"), None), timeout=900))
            wait_for("its etcd", lambda: master.processes("etcd"), timeout=900)
            assert machine() == before
        finally:
            lab.kill()
    groups = [Path(line) for line in (master.directory / "cgroups").read_text().splitlines()]
    assert all(group.exists() for group in groups)

    wait_for("the master to end by itself", lambda: not Path(f"/proc/{master.pid}").exists(), timeout=30)
    wait_for("the next lab to tidy up", lambda: not Lab.running("none") and not master.directory.parent.exists())
    assert not any(group.exists() for group in groups)


def test_without_root_it_says_so(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(LabError, match="needs root"):
        Lab(Spec()).up()


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: program != "ip")
    with pytest.raises(LabError, match=r"apt-get install iproute2$"):
        Lab(Spec()).up()
