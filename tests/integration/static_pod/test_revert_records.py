"""revert.yml reads what static_pod_patch has recorded, here on a manifest in a scratch folder."""

import sys

from tests.lab import ansible
from tests.lab.apiserver import ApiServer
from tests.unit.static_pod.manifests import KUBEADM


def test_a_flag_that_somebody_changed_after_us_is_not_reverted(tmp_path):
    manifest = tmp_path / "manifests/kube-apiserver.yaml"
    manifest.parent.mkdir()
    manifest.write_text(KUBEADM)
    args = {"path": str(manifest), "wait": False, "backup_dir": str(tmp_path / "backups"), "flags": {"v": 2}}
    assert ansible.module("static_pod_patch", args)["changed"]
    manifest.write_text(manifest.read_text().replace("--v=2", "--v=3"))

    host = {"ansible_connection": "local", "ansible_become": False, "ansible_python_interpreter": sys.executable}
    folders = {
        "npuops_manifest_dir": manifest.parent,
        "npuops_state_dir": tmp_path,
        "npuops_kubeadm_patches_dir": tmp_path,
    }
    with ApiServer() as server:
        run = ansible.playbook(
            "revert.yml",
            "--tags=master_tuning",
            inventory={"master": {"hosts": {"m1": host}}},
            variables={**folders, "npuops_kubeconfig": server.kubeconfig},
        )
    assert "The control plane needs no restart" in run.text
    assert "m1: kube-apiserver keeps its --v, which somebody else has changed since" in run.succeeded().text
    assert "--v=3" in manifest.read_text()
