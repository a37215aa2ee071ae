"""On a controller that is too old, everything stops at once and says what it needs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.lab import downloads, packaging
from tests.lab.ansible import REPOSITORY, Controller

PYTHON, CORE = (3, 15), (2, 22)
NEEDS = "needs Python 3.15 and ansible-core 2.22"
GROUPS = ("master", "worker", "condor_execute", "condor_central_manager")
INVENTORY = {group: {"hosts": {f"{group}1": {"ansible_connection": "local"}}} for group in GROUPS}
PLAYBOOKS = sorted(path.stem for path in (REPOSITORY / "playbooks").glob("*.yml"))
ENTRY_POINTS = [
    (path.parents[1].name, entry_point)
    for path in sorted(REPOSITORY.glob("roles/*/meta/argument_specs.yml"))
    for entry_point in yaml.safe_load(path.read_text())["argument_specs"]
]


@pytest.fixture(scope="module")
def old_python():
    return downloads.python(downloads.before(PYTHON))


@pytest.fixture(scope="module")
def old(old_python):
    (core,) = (pin for pin in downloads.pins("dev") if pin.startswith("ansible-core=="))
    return Controller(INVENTORY, bin=downloads.virtualenv(core, interpreter=old_python))


def assert_stopped(run):
    assert NEEDS in run.failed().text
    assert not [word for word in ("Traceback", "Unexpected Exception", "changed: ", "ignoring") if word in run.output]


def test_every_playbook_stops_before_its_first_task_even_under_a_limit(old):
    with ThreadPoolExecutor(2) as pool:
        for run in pool.map(lambda name: old.playbook(f"npuops.cluster.{name}", "--limit=worker1"), PLAYBOOKS):
            assert_stopped(run)
            assert "TASK" not in run.output


@pytest.mark.parametrize(("role", "entry_point"), ENTRY_POINTS)
def test_every_role_stops(old, role, entry_point):
    use = {"name": f"npuops.cluster.{role}", "tasks_from": entry_point}
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"import_role": use}]}
    assert_stopped(old.playbook([play], "--check", "--limit=master1", variables={"control_plane_components": ["etcd"]}))


def test_an_older_core_stops_and_every_plugin_reaches_the_check(old_python):
    older = downloads.virtualenv(f"ansible-core=={downloads.before(CORE)}.*", interpreter=old_python)
    assert_stopped(Controller(INVENTORY, bin=older).playbook("site.yml"))
    for path in [*REPOSITORY.glob("plugins/action/*.py"), *REPOSITORY.glob("plugins/lookup/*.py")]:
        assert NEEDS in last_words(older / "python", f"import plugins.{path.parent.name}.{path.stem}"), path


def test_an_older_core_is_reason_enough():
    """No older core starts on our Python, so this one only bears the number."""
    code = f"import ansible.release as r; r.__version__ = '{downloads.before(CORE)}.9'; import plugins.plugin_utils"
    assert NEEDS in last_words(sys.executable, code)


def last_words(python, code):
    return subprocess.run([python, "-Bc", code], cwd=REPOSITORY, capture_output=True, text=True).stderr.splitlines()[-1]


def make(clone, python, *arguments):
    env = {"PATH": f"{python.parent}:{os.defpath}"}
    return subprocess.run(["make", *arguments], cwd=clone, env=env, capture_output=True, text=True)


def test_make_stops(old_python, tmp_path):
    clone = packaging.clone(tmp_path)
    made = make(clone, old_python, "lint")
    assert (made.returncode, made.stdout, (clone / ".venv").exists()) == (2, "", False)
    assert "needs Python 3.15" in made.stderr
    assert len(made.stderr.splitlines()) == 1


def test_make_rebuilds_an_older_pythons_venv_once(old_python, tmp_path):
    clone = packaging.clone(tmp_path)
    (clone / "tests/pins/dev.txt").write_text("")
    subprocess.run([old_python, "-m", "venv", "--without-pip", clone / ".venv"], check=True)
    (clone / ".venv/installed").touch()
    arguments = (".venv/installed", f"PYTHON={sys.executable}")

    assert make(clone, old_python, *arguments).returncode == 0
    assert (clone / ".venv/bin/python").resolve() == downloads.OWN_PYTHON
    assert not (clone / f".venv/lib/python{downloads.before(PYTHON)}").exists()
    assert make(clone, old_python, "--question", *arguments).returncode == 0
