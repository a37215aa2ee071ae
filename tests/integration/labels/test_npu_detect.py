"""The module as Ansible runs it."""

import json
import time
from dataclasses import replace

import pytest

from tests.lab import ansible, downloads, node, npus
from tests.lab.labels import THIS_BOOT


def detect(folder, *arguments, variables=None, **options):
    args = {"npu_smi": str(folder / "npu-smi"), "sysfs_root": str(folder / "sys"), **options}
    result = ansible.module("npu_detect", args, *arguments, variables=variables)
    assert not result["failed"], result["output"]
    assert not result["changed"]
    return result["ansible_facts"]["npu"]


def test_it_runs_in_check_mode_on_the_oldest_python(tmp_path):
    npus.install("atlas_900_a3_superpod", tmp_path / "sys", tmp_path)
    oldest = downloads.python(node.PYTHON)
    npu = detect(tmp_path, "--check", variables={"ansible_python_interpreter": oldest})
    assert (npu["generation"], npu["card_count"], npu["chip_count"]) == ("A3", 8, 16)
    assert npu["products"] == ["atlas_900_a3_superpod"]
    assert npu["driver_version"] == npus.DRIVER_VERSION


def test_a_hung_npu_smi_is_ended_with_its_children(tmp_path):
    npus.install(replace(npus.HARDWARE["atlas_300i"], driver="absent"), tmp_path / "sys", tmp_path)
    npus.write_npu_smi(tmp_path, {}, otherwise=f"(sleep 2; touch {tmp_path}/survived) & sleep 600")
    npu = detect(tmp_path, timeout=1)
    assert (npu["status"], npu["products"]) == ("npu_smi_timeout", ["atlas_300i"])
    time.sleep(1.5)
    assert not (tmp_path / "survived").exists()


def test_an_npu_smi_that_cannot_start_is_a_failure_and_not_an_absence(tmp_path):
    (tmp_path / "npu-smi").write_text("not a program")
    assert detect(tmp_path)["status"] == "npu_smi_failed"


@pytest.mark.parametrize("pipelining", [True, False])
def test_the_brief_result_agrees_with_the_facts_on_the_python_that_ansible_discovers(tmp_path, pipelining):
    npus.install("atlas_900_a3_superpod", tmp_path / "sys", tmp_path)
    # The current folder on a host is the login user's to write to, and the probe runs as root.
    (tmp_path / "shutil.py").write_text("raise SystemExit('imported from the current folder')")
    options = {"sysfs_root": "$SERVER/sys", "npu_smi": "$SERVER/npu-smi"}
    same = [f"probe.npu.{key} == ansible_facts.npu.{key}" for key in ("products", "chip_count", "driver_version")]
    tasks = [
        {"npuops.cluster.npu_detect": {**options, "brief": True}, "register": "probe"},
        {"npuops.cluster.npu_detect": options},
        {"assert": {"that": [*same, "probe.npu.chip_count == 16", f"probe.machine_ids.bootID == '{THIS_BOOT}'"]}},
    ]
    play = {"hosts": "all", "gather_facts": False, "environment": {"SERVER": str(tmp_path)}, "tasks": tasks}
    variables = {
        "ansible_pipelining": pipelining,
        "ansible_python_interpreter": "auto_silent",
        "ansible_interpreter_python_fallback": [downloads.python(node.PYTHON)],
    }
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    assert ansible.playbook(tmp_path / "play.yml", "--check", variables=variables).succeeded().changed == 0


def test_an_old_python_is_named():
    old = downloads.python(node.TOO_OLD)
    result = ansible.module("npu_detect", variables={"ansible_python_interpreter": old})
    assert f"localhost: Its {old} is Python {node.TOO_OLD}, which is too old" in result["msg"]


@pytest.mark.parametrize(
    ("options", "cause"), [({"timeout": 0, "brief": True}, "timeout is 0"), ({"sysfs": "/"}, "sysfs")]
)
def test_a_bad_option_is_refused(options, cause):
    result = ansible.module("npu_detect", options)
    assert result["failed"]
    assert cause in result["msg"]
    assert "worker_labels" not in result["msg"]


def test_the_roles_timeout_is_named_as_its_variable():
    role = {"import_role": {"name": "npuops.cluster.worker_labels", "tasks_from": "detect"}}
    variables = {"worker_labels_npu_smi_timeout": 0, "ansible_become": False}
    run = ansible.playbook([{"hosts": "all", "gather_facts": False, "tasks": [role]}], variables=variables)
    assert "worker_labels_npu_smi_timeout is 0" in run.text


def test_it_runs_in_the_background(tmp_path):
    npus.install("atlas_800t_a2", tmp_path / "sys", tmp_path)
    options = {"sysfs_root": str(tmp_path / "sys"), "npu_smi": str(tmp_path / "npu-smi")}
    tasks = [
        {"npuops.cluster.npu_detect": options, "async": 60, "poll": 1},
        {"assert": {"that": "ansible_facts.npu.chip_count == 8"}},
    ]
    play = {"hosts": "all", "gather_facts": False, "tasks": tasks}
    ansible.playbook([play], variables={"ansible_async_dir": tmp_path}).succeeded()
