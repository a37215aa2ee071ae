"""What site.yml refuses on a real master. No test here changes the lab."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.full.control_plane import looking
from tests.full.control_plane.looking import MANIFESTS
from tests.lab.apiserver import ApiServer
from tests.unit.static_pod.manifests import KUBEADM

TAGS = "--tags=etcd_tuning,master_tuning"
ETCD_CHANGE = {"etcd_tuning_flags": {"snapshot-count": 9001}}


@pytest.fixture(autouse=True)
def nothing_changes(lab):
    before = looking.files(lab), looking.pids(lab), looking.kubeadm_configuration(lab)
    yield
    assert (looking.files(lab), looking.pids(lab), looking.kubeadm_configuration(lab)) == before


def refusal(lab, variables, inventory=None):
    """The preview comes first, so that a missing refusal cannot harm the shared lab."""
    for mode in (["--check"], []):
        run = lab.ansible.playbook("site.yml", TAGS, *mode, variables=variables, inventory=inventory).failed()
    return run.text


@contextmanager
def covered(master, folder, size="4k"):
    master.run("mount", "--mkdir", "-t", "tmpfs", "-o", f"size={size}", "cover", folder)
    try:
        yield
    finally:
        master.run("umount", folder)


@pytest.mark.parametrize(
    ("variables", "procedure"),
    [
        ({"etcd_tuning_flags": {"data-dir": "/data/etcd"}}, "move the directory"),
        ({"etcd_tuning_flags": {"initial-cluster": None}}, "etcdctl member update"),
        ({"master_tuning_flags": {"etcd-prefix": "/other"}}, "Move the data first"),
    ],
)
def test_identity_and_storage_are_not_edited(lab, variables, procedure):
    text = refusal(lab, variables)
    assert "master1: --" in text
    assert procedure in text


def test_etcd_is_not_restarted_without_its_data(lab):
    with covered(lab.masters[0], "/var/lib/etcd", "1g"):
        assert "master1: etcd would not find its data after a restart" in refusal(lab, ETCD_CHANGE)


def test_the_kubeconfig_of_a_twin_cluster_is_refused(lab, tmp_path):
    with lab.controller.network(), ApiServer() as twin:
        nodes = lab.api.get("/api/v1/nodes")["items"]
        twin.add_nodes({**node, "metadata": {"name": node["metadata"]["name"]}} for node in nodes)
        variables = {"npuops_kubeconfig": twin.kubeconfig}
        assert "is not that of master1's cluster" in refusal(lab, variables)
        args = {"path": f"{MANIFESTS}/kube-apiserver.yaml", "flags": {"v": 1}}
        result = lab.ansible.module("static_pod_patch", args, "-b", "--check", host="master1", variables=variables)
        assert "is not that of master1's cluster" in result["msg"]
        report = lab.ansible.playbook("verify.yml", variables={**variables, "verify_report_dir": tmp_path}).failed()
        assert "is not that of master1's cluster" in report.text
    lab.ansible.playbook("site.yml", TAGS, "--check", variables={"npuops_kubeconfig": lab.kubeconfig}).succeeded()


def test_one_master_under_two_names_is_refused(lab):
    """Through a second address, so that the inventory alone does not show it."""
    master, inventory, second = lab.masters[0], lab.inventory(), "10.77.0.200"
    inventory["all"]["children"]["master"]["hosts"]["twin"] = {"ansible_host": second, "npuops_node_name": "worker1"}
    master.run("ip", "address", "add", f"{second}/32", "dev", "lo")
    try:
        assert "master1 and twin are the same machine" in refusal(lab, {}, inventory)
    finally:
        master.run("ip", "address", "del", f"{second}/32", "dev", "lo")


def test_the_runtime_is_asked_where_its_images_are(lab):
    store = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs"
    with covered(lab.masters[0], store):
        assert f"The disk of {store} has 4.0 KiB free" in refusal(lab, ETCD_CHANGE)
    with covered(lab.masters[0], "/var/lib/docker"):
        lab.ansible.playbook("site.yml", TAGS, "--check", variables=ETCD_CHANGE).succeeded()


def test_a_master_without_a_manifest_fails_the_run(lab):
    variables = {"npuops_manifest_dir": "/etc/kubernetes/elsewhere", **ETCD_CHANGE}
    text = refusal(lab, variables)
    assert "master1: It has no manifest of kube-apiserver in /etc/kubernetes/elsewhere" in text
    assert "so etcd_tuning_flags cannot be applied" in text
    assert (
        "It has no manifest on this master" in lab.ansible.playbook("verify.yml", "--check", variables=variables).text
    )
    assert "was not reverted" in lab.ansible.playbook("revert.yml", TAGS, "--check", variables=variables).failed().text


def test_a_role_in_a_play_without_masters_fails(lab):
    play = {"hosts": "worker3", "gather_facts": False, "roles": ["npuops.cluster.master_tuning"]}
    assert "No host of this play (worker3) runs kube-apiserver" in lab.ansible.playbook([play]).failed().text


def test_no_output_holds_a_secret(lab, tmp_path):
    folder = lab.masters[0].path("/tmp/pods")
    folder.mkdir()
    pod = KUBEADM.replace("    image:", "    env: [{name: ANY, value: hush-env}]\n    image:")
    (folder / "kube-apiserver.yaml").write_text(pod.replace("--allow-privileged", "--oidc-client-secret=hush-old"))
    flags = {"oidc-client-secret": "hush-new", "v": 2}
    patch = {"path": "/tmp/pods/kube-apiserver.yaml", "backup_dir": "/tmp/old", "wait": False, "flags": "{{ flags }}"}
    tasks = [{"npuops.cluster.static_pod_info": {}}, {"npuops.cluster.static_pod_patch": patch}]
    play = {"hosts": "master", "gather_facts": False, "become": True, "tasks": tasks}
    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(tmp_path / "cache")}
    controller = replace(lab.ansible, env={"ANSIBLE_DEBUG": "1", **cache})
    variables = {"flags": flags, "npuops_manifest_dir": "/tmp/pods"}
    output = controller.playbook([play], "--diff", "-vvvv", variables=variables).succeeded().output
    assert "+    - --v=2" in output
    assert [line for line in output.splitlines() if "hush" in line] == []
    assert "--oidc-client-secret=hush-new" in (folder / "kube-apiserver.yaml").read_text()

    secret = {"master_tuning_flags": {"oidc-issuer-url": "https://admin:hush-url@login.example"}}
    preview = lab.ansible.playbook("site.yml", TAGS, "--check", "--diff", "-vvv", variables=secret).succeeded()
    report = lab.ansible.playbook("verify.yml", variables={**secret, "verify_report_dir": tmp_path}).failed()
    files = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert sum("login.example" in text for text in files) == 2
    assert not any("hush" in text for text in (preview.output, report.output, *files))
