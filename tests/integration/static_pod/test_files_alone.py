"""static_pod_patch with wait=false, through Ansible, on manifests in a scratch folder."""

import json
import os
import stat
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.lab import ansible
from tests.unit.static_pod.manifests import KUBEADM, LAYOUTS

ETCD = KUBEADM.replace("kube-apiserver", "etcd").replace("v1.34.3", "3.5.16-0")


@pytest.fixture
def manifest(tmp_path):
    path = tmp_path / "manifests/kube-apiserver.yaml"
    path.parent.mkdir()
    path.write_text(KUBEADM)
    return path


def patch(manifest, *arguments, **args):
    defaults = {"path": str(manifest), "wait": False, "backup_dir": str(manifest.parent.parent / "backups")}
    return ansible.module("static_pod_patch", {**defaults, **args}, *arguments)


def test_check_then_change_then_nothing(manifest):
    text = LAYOUTS["crlf"].replace("platform team", "{{ team }} {% raw")
    manifest.write_bytes(text.encode())
    manifest.chmod(0o640)
    os.chown(manifest, 12, 34)
    wanted = {"flags": {"max-requests-inflight": 20000, "watch-cache": True}, "resources": {"requests": {"cpu": 35}}}

    dry = patch(manifest, "--check", "--diff", **wanted)
    assert dry["changed"]
    assert "+    - --watch-cache=true" in dry["output"]
    assert manifest.read_bytes() == text.encode()
    assert [path.name for path in manifest.parents[1].iterdir()] == ["manifests"]

    backup = Path(patch(manifest, **wanted)["backup_file"])
    assert backup.read_bytes() == text.encode()
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert (stat.S_IMODE(manifest.stat().st_mode), manifest.stat().st_uid, manifest.stat().st_gid) == (0o640, 12, 34)
    assert b"{{ team }} {% raw" in manifest.read_bytes()
    assert "--max-requests-inflight=20000" in yaml.safe_load(manifest.read_text())["spec"]["containers"][0]["command"]
    assert list(manifest.parent.iterdir()) == [manifest]

    assert not patch(manifest, flags=wanted["flags"], resources={"requests": {"cpu": "35000m"}})["changed"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"flags": {"--max-request-inflight": 1}}, "Did you mean --max-requests-inflight?"),
        ({"resources": {"limits": {"cpu": "100m"}}}, "above its limit"),
        ({"flags": {"v": 1}, "backup_dir": "MANIFESTS/old"}, "is inside"),
        ({"path": "MANIFESTS/absent.yaml"}, "does not exist"),
    ],
)
def test_refusals_name_the_host_and_change_nothing(manifest, args, message):
    result = patch(manifest, **json.loads(json.dumps(args).replace("MANIFESTS", str(manifest.parent))))
    assert result["failed"]
    assert result["msg"].startswith("localhost: ")
    assert message in result["msg"]
    assert [path.read_text() for path in manifest.parent.iterdir()] == [KUBEADM]


def test_a_copy_is_refused_and_a_hidden_one_is_not(manifest):
    copy = manifest.with_name("old-api~")
    copy.write_text(LAYOUTS["json"])
    assert "old-api~ defines the same pod" in patch(manifest, flags={"v": 1})["msg"]
    copy.rename(copy.with_name(".kube-apiserver.yaml.swp"))
    assert patch(manifest, flags={"v": 1})["changed"]


def test_a_quota_is_compared_with_the_file_on_disk(manifest, tmp_path):
    database = tmp_path / "data/member/snap/db"
    database.parent.mkdir(parents=True)
    with database.open("wb") as file:
        file.truncate(3 << 30)
    manifest.write_text(ETCD.replace("--allow-privileged", f"--data-dir={tmp_path}/data"))
    assert "too little room" in patch(manifest, flags={"quota-backend-bytes": 3 << 30})["msg"]
    assert patch(manifest, flags={"quota-backend-bytes": 8 << 30})["changed"]
    assert "too little room" in patch(manifest, flags={"quota-backend-bytes": None})["msg"]


def test_a_full_manifests_disk_leaves_the_manifest_whole(manifest):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "full", manifest.parent], check=True)
    try:
        manifest.write_text(KUBEADM)
        assert "No space left" in patch(manifest, flags={"v": 1})["msg"]
        assert [path.read_text() for path in manifest.parent.iterdir()] == [KUBEADM]
    finally:
        subprocess.run(["umount", manifest.parent], check=True)
    assert not list(manifest.parent.parent.glob("backups/*.json"))


def test_an_impossible_date_is_named_with_its_file_and_host(manifest):
    manifest.write_text(KUBEADM.replace("  namespace:", "  creationTimestamp: 2024-13-45\n  namespace:"))
    message = patch(manifest, flags={"v": 1})["msg"]
    assert message.startswith(f"localhost: {manifest} has the creationTimestamp 2024-13-45")
    assert message.endswith("Remove that line.")


@pytest.mark.parametrize("flags", [{"wal-dir": "/wal"}, {"force-new-cluster": True}, {"advertise-client-urls": None}])
def test_the_module_does_not_edit_identity_or_storage(manifest, flags):
    text = ETCD.replace("advertise-address", "advertise-client-urls")
    manifest.write_text(text)
    assert "cannot be changed or removed here" in patch(manifest, flags=flags)["msg"]
    assert manifest.read_text() == text


def test_the_diff_of_a_one_line_manifest_has_only_the_change(manifest):
    manifest.write_text(LAYOUTS["json-one-line"].replace('"image"', '"env":[{"name":"A","value":"hush"}],"image"'))
    output = patch(manifest, "--check", "--diff", flags={"max-requests-inflight": 900})["output"]
    assert "-    - --max-requests-inflight=800\n+    - --max-requests-inflight=900\n" in output
    assert "hush" not in output


def test_several_manifests_change_together_or_not_at_all(manifest):
    etcd = manifest.with_name("etcd.yaml")
    etcd.write_text(ETCD)
    server = {"path": str(manifest), "flags": {"max-requests-inflight": 1234}}

    def change(*manifests, **args):
        return patch(manifest, **{"path": None, "manifests": list(manifests), **args})

    refusals = {
        "No manifest is named": change(),
        "beside path, flags or resources": change(server, flags={"v": 2}),
        "in manifests twice": change(server, {"path": f"{manifest.parent}/./{manifest.name}"}),
        "different directories": change(server, {"path": str(manifest.parents[1] / "etcd.yaml")}),
        "data-dir": change(server, {"path": str(etcd), "flags": {"data-dir": "/elsewhere"}}),
    }
    for cause, result in refusals.items():
        assert result["failed"]
        assert cause in result["msg"]
    assert (manifest.read_text(), etcd.read_text()) == (KUBEADM, ETCD)

    both = server, {"path": str(etcd), "resources": {"requests": {"cpu": "3"}}}
    backups = change(*both)["backups"]
    assert [Path(backups[str(path)]).read_text() for path in (manifest, etcd)] == [KUBEADM, ETCD]
    assert "--max-requests-inflight=1234" in manifest.read_text()
    assert yaml.safe_load(etcd.read_text())["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "3"
    assert not change(*both)["changed"]
