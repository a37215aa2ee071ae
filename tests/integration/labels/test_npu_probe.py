"""The role's probe follows Ansible's settings as an ordinary module does."""

import json

import pytest

from tests.lab import ansible, downloads, node, npus
from tests.lab.labels import THIS_BOOT


@pytest.mark.parametrize("pipelining", [True, False])
def test_it_agrees_with_npu_detect_on_the_python_that_ansible_discovers(tmp_path, pipelining):
    npus.install("atlas_900_a3_superpod", tmp_path / "sys", tmp_path)
    # The current folder on a host is the login user's to write to, and the probe runs as root.
    (tmp_path / "shutil.py").write_text("raise SystemExit('imported from the current folder')")
    options = {"sysfs_root": "$SERVER/sys", "npu_smi": "$SERVER/npu-smi"}
    same = [f"probe.npu.{key} == ansible_facts.npu.{key}" for key in ("products", "chip_count", "driver_version")]
    tasks = [
        {"npuops.cluster.npu_probe": options, "register": "probe"},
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
    result = ansible.module("npu_probe", variables={"ansible_python_interpreter": old})
    assert f"localhost: Its {old} is Python {node.TOO_OLD}, which is too old" in result["msg"]
