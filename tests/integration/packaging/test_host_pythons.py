"""The code for managed hosts runs on the oldest and the newest Python, and any other host is told what it needs."""

import subprocess
from pathlib import Path

import ansible as ansible_core
import pytest

from tests.lab import ansible, downloads, node, npus
from tests.lab.etcd import MIB, Etcd
from tests.lab.packaging import PLUGINS
from tests.unit.static_pod.manifests import KUBEADM

ON_HOSTS = {name for name, path in PLUGINS.items() if "AnsibleModule(" in path.read_text()}
# The first two reach the host through static_pod_host, which has no action of its own.
TASKS = sorted(ON_HOSTS - {"static_pod_host"} | {"static_pod_info", "static_pod_patch", "npu_detect"})
INSTALL = "Install Python 3.9 or later there and name it in ansible_python_interpreter."


@pytest.fixture(params=["oldest", "newest"])
def python(request):
    return downloads.python(node.PYTHON) if request.param == "oldest" else downloads.OWN_PYTHON


def run(python, name, args):
    result = ansible.module(name, args, variables={"ansible_python_interpreter": python})
    assert not result["failed"], result["output"]
    return result


def test_every_file_imports_with_the_standard_library_alone(python, tmp_path):
    (tmp_path / "ansible").symlink_to(Path(ansible_core.__file__).parent)
    files = [*ansible.REPOSITORY.glob("plugins/modules/*.py"), *ansible.REPOSITORY.glob("plugins/module_utils/**/*.py")]
    names = [".".join(path.relative_to(ansible.REPOSITORY).with_suffix("").parts) for path in files]
    assert len(names) > len(PLUGINS)
    command = [python, "-BS", "-Werror", "-c", f"import {', '.join(names)}"]
    subprocess.run(command, cwd=ansible.REPOSITORY, env={"PYTHONPATH": str(tmp_path)}, check=True)


def test_npus_and_numa_are_read(python, tmp_path):
    npus.install("atlas_800t_a2", tmp_path / "sys", tmp_path)
    npu_smi = {"npu_smi": str(tmp_path / "npu-smi")}
    npu = run(python, "npu_detect", {**npu_smi, "sysfs_root": str(tmp_path / "sys")})["ansible_facts"]["npu"]
    assert (npu["chip_count"], npu["driver_version"]) == (8, npus.DRIVER_VERSION)
    assert run(python, "numa_facts", npu_smi)["ansible_facts"]["numa"]["nodes"]


def test_etcd_is_maintained(python):
    with Etcd(members=1) as etcd:
        etcd.store.fragment(20)
        assert run(python, "etcd_maintenance", etcd.access)["freed"] > 20 * MIB
        assert etcd.store.size < MIB


def patch_of(directory):
    manifest = directory / "manifests/kube-apiserver.yaml"
    manifest.parent.mkdir()
    manifest.write_text(KUBEADM)
    flags = {"max-requests-inflight": 4321}
    return {"path": str(manifest), "flags": flags, "wait": False, "backup_dir": str(directory / "backups")}


def test_a_manifest_is_patched(python, tmp_path):
    patch = patch_of(tmp_path)
    assert run(python, "static_pod_patch", patch)["changed"]
    assert "--max-requests-inflight=4321" in Path(patch["path"]).read_text()


@pytest.mark.parametrize("pipelining", [True, False])
def test_each_module_names_a_host_whose_python_is_old_or_missing(pipelining, tmp_path):
    old = downloads.python(node.TOO_OLD)
    faults = {
        "aged": (old, f"Its {old} is Python {node.TOO_OLD}, which is too old"),
        "bare": (tmp_path / "python", f"It has no Python at {tmp_path}/python"),
    }
    hosts = {host: {"ansible_python_interpreter": path} for host, (path, _cause) in faults.items()}
    inventory = {"master": {"hosts": hosts, "vars": {"ansible_connection": "local", "ansible_pipelining": pipelining}}}
    args = {"static_pod_patch": patch_of(tmp_path)}
    tasks = [{"name": name, f"npuops.cluster.{name}": args.get(name, {})} for name in TASKS]
    play = {"hosts": "all", "gather_facts": False, "ignore_errors": True, "tasks": tasks}

    outputs = ansible.playbook([play], "--check", inventory=inventory).text.split("TASK [")[1:]

    for name, output in zip(TASKS, outputs, strict=True):
        for host, (_path, cause) in faults.items():
            assert f"{host}: {cause}. {INSTALL}" in output, name
        assert "Traceback" not in output, name


def test_an_old_python_that_ansible_finds_by_itself_is_named():
    found = {
        "ansible_python_interpreter": "auto_silent",
        "ansible_interpreter_python_fallback": [downloads.python(node.TOO_OLD)],
    }
    assert INSTALL in ansible.module("numa_facts", variables=found)["msg"]


def test_a_failure_that_mentions_a_syntax_error_is_not_blamed_on_python(python, tmp_path):
    """A start-up file of the host's Python is broken, and its version is right."""
    (tmp_path / "sitecustomize.py").write_text("raise SystemExit('SyntaxError: invalid syntax')")
    tasks = [{"npuops.cluster.npu_detect": {}}, {"npuops.cluster.static_pod_patch": patch_of(tmp_path)}]
    play = {"hosts": "all", "gather_facts": False, "ignore_errors": True, "environment": {"PYTHONPATH": tmp_path}}
    result = ansible.playbook([{**play, "tasks": tasks}], variables={"ansible_python_interpreter": python})
    assert result.recap["localhost"]["ignored"] == 2
    assert ["SyntaxError" in output for output in result.text.split("TASK [")[1:]] == [True, True]
    assert "Install Python" not in result.text
