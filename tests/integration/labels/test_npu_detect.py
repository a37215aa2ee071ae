"""The module as Ansible runs it."""

import time
from dataclasses import replace

from tests.lab import ansible, downloads, node, npus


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
