"""The module that writes and removes a host's patches for kubeadm."""

from tests.lab import ansible, downloads, node


def patches(*arguments, write=None, **args):
    args["write"] = [{"path": path, "text": text} for path, text in (write or {}).items()]
    oldest = {"ansible_python_interpreter": downloads.python(node.PYTHON)}
    return ansible.module("kubeadm_patches", args, *arguments, variables=oldest)


def test_files_are_previewed_written_once_and_removed(tmp_path):
    folder = tmp_path / "kubernetes/patches"
    etcd, server = folder / "etcd.yaml", folder / "kube-apiserver.yaml"
    write = {str(etcd): "cpu: 20\n", str(server): "cpu: 35\n"}

    preview = patches("--check", "--diff", write=write)
    assert "+cpu: 35" in preview["output"]
    assert not folder.parent.exists()
    assert patches(write=write)["paths"] == preview["paths"] == list(write)
    assert {str(path): path.read_text() for path in folder.iterdir()} == write
    assert etcd.stat().st_mode & 0o777 == 0o600
    assert not patches(write=write)["changed"]

    folder.chmod(0o777)
    assert patches(write=write | {str(etcd): "cpu: 8\n"})["paths"] == [str(etcd)]
    assert folder.stat().st_mode & 0o777 == 0o755

    assert patches(remove=[str(etcd), str(folder / "absent.yaml")])["paths"] == [str(etcd)]
    assert list(folder.iterdir()) == [server]


def test_a_file_in_the_directorys_place_is_named(tmp_path):
    (tmp_path / "patches").touch()
    result = patches(write={str(tmp_path / "patches/etcd.yaml"): "x"})
    assert result["failed"]
    assert f"Cannot change {tmp_path}/patches/etcd.yaml" in result["msg"]
