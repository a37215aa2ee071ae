"""The main job on a fresh cluster, as one story told in order.

It also proves the ways to run it: the changes come from the tarball, through SSH alone, on hosts with the oldest
Python. The second run comes from a git URL. Both are installed outside the checkout.
"""

import json
import re
import shutil
from dataclasses import replace

import pytest

from tests.full.control_plane import looking
from tests.lab import downloads, node, packaging, volcano
from tests.lab.cluster import Lab
from tests.lab.spec import MIXED, Machine

VARIABLES = {"npuops_cards": 10000, "volcano_sizing_stable_seconds": 3}
WORKER = {"node-role.kubernetes.io/worker": "worker", "workerselector": "dls-worker-node"}
MASTER = {"masterselector": "dls-master-node"}
ASCEND_910 = {**WORKER, "accelerator": "huawei-Ascend910"}
LABELS = {
    "master1": MASTER,
    "worker1": {**ASCEND_910, "host-arch": "huawei-arm", "accelerator-type": "module-910b-8"},
    "worker2": {**ASCEND_910, "host-arch": "huawei-x86", "accelerator-type": "module-910b-16"},
    "worker3": {**WORKER, "host-arch": "huawei-arm", "accelerator": "huawei-Ascend310P"},
}
FLAGS = {
    "kube-apiserver": {
        "max-requests-inflight": "20000",
        "max-mutating-requests-inflight": "2000",
        "watch-cache": "true",
    },
    "kube-controller-manager": {"kube-api-qps": "500", "kube-api-burst": "1000"},
    "kube-scheduler": {"kube-api-qps": "500", "kube-api-burst": "1000"},
    "etcd": {
        "quota-backend-bytes": "8589934592",
        "auto-compaction-mode": "periodic",
        "auto-compaction-retention": "1h",
    },
}


@pytest.fixture(scope="module")
def cluster():
    with Lab(replace(MIXED, masters=(Machine("master1", "a200i_a2_box"),))) as started:
        yield started


@pytest.fixture(scope="module")
def inventory(cluster):
    """Through a bastion. The master has NPUs, but is no worker until the last test."""
    inventory = cluster.inventory()
    del inventory["all"]["children"]["a200i_a2_box"]
    inventory["all"]["vars"]["ansible_ssh_common_args"] += f" -J root@{cluster.workers[0].address}"
    return inventory


@pytest.fixture(scope="module")
def original(cluster):
    return state(cluster)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return packaging.clone(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="module")
def from_tarball(cluster, inventory, source, tmp_path_factory):
    controller = replace(cluster.ansible, inventory=inventory)
    directory = tmp_path_factory.mktemp("from_tarball")
    return packaging.install(controller, packaging.build(controller, source, directory), directory / "installed")


def state(cluster):
    return {
        "manifests": looking.files(cluster),
        "pids": looking.pids(cluster),
        "flags": {name: looking.flags(cluster.masters[0], name) for name in FLAGS},
        "kubeadm": looking.kubeadm_configuration(cluster),
        "labels": {one["metadata"]["name"]: one["metadata"]["labels"] for one in nodes(cluster)},
        "volcano": [deployment["spec"] for deployment in cluster.api.get(volcano.DEPLOYMENTS)["items"]],
        "kept": sorted(cluster.masters[0].path("/var/lib").glob("npuops/**/*")),
    }


def nodes(cluster):
    return cluster.api.get("/api/v1/nodes")["items"]


def added(before, after):
    assert before.items() <= after.items()
    return dict(after.items() - before.items())


def added_labels(cluster, original):
    return {name: added(original["labels"][name], labels) for name, labels in state(cluster)["labels"].items()}


def test_hosts_have_the_oldest_python_without_pyyaml_and_a_user_who_is_not_root(from_tarball):
    code = (
        "import getpass, importlib.util as u, sys; print(sys.version_info[:2], u.find_spec('yaml'), getpass.getuser())"
    )
    task = {"command": {"argv": ["{{ ansible_python_interpreter }}", "-c", code]}}
    run = from_tarball.playbook([{"hosts": "master1", "gather_facts": False, "tasks": [task]}], "-v").succeeded()
    assert "(3, 9) None ansible" in run.output


@pytest.mark.parametrize("host", ["master1", "worker2"])
def test_a_host_with_an_old_python_is_named_before_anything_changes(cluster, original, from_tarball, host):
    place = cluster.nodes[host].path("/opt/old-python")
    shutil.copytree(
        downloads.python(node.TOO_OLD).parents[1],
        place,
        symlinks=True,
        ignore=shutil.ignore_patterns("*.a", "share", "include"),
    )
    python = f"{{{{ '/opt/old-python' if inventory_hostname == '{host}' else '/opt/python' }}}}/bin/python"
    # A master stops the run. A declared worker does not hold up the others, so that run is a preview.
    mode = [] if host == "master1" else ["--check"]
    run = from_tarball.playbook(
        "npuops.cluster.site", *mode, variables={**VARIABLES, "ansible_python_interpreter": python}
    )
    assert (run.returncode != 0) == (host == "master1"), run.output
    message = rf"{host}: [^:]*is Python {node.TOO_OLD}, which is too old\. Install Python 3\.9 or later"
    assert re.search(message, run.text.partition("PLAY [Plan and check the control plane]")[0])
    assert state(cluster) == original


def test_check_mode_shows_the_changes_and_makes_none(cluster, original, from_tarball):
    run = from_tarball.playbook("npuops.cluster.site", "--check", "--diff", variables=VARIABLES).succeeded()
    additions = "\n".join(line for line in run.output.splitlines() if line.startswith("+"))
    for flags in FLAGS.values():
        for name, value in flags.items():
            assert f"--{name}={value}" in additions
    for expected in ("module-910b-8", "module-910b-16", "huawei-Ascend310P", "dls-master-node", "8Gi", "10000Mi"):
        assert expected in additions
    assert run.changed
    assert state(cluster) == original


def test_a_deployments_refusal_is_in_the_plan_and_comes_before_the_first_change(
    cluster, original, from_tarball, tmp_path
):
    variables = {**VARIABLES, "volcano_sizing_scheduler_resources": {"requests": {"cpu": 97}}}
    from_tarball.playbook(
        "npuops.cluster.plan", variables={**variables, "npuops_plan": tmp_path / "plan.json"}
    ).failed()
    (refusal,) = json.loads((tmp_path / "plan.json").read_text())["refusals"]
    assert volcano.SCHEDULER in refusal
    assert refusal[:60] in from_tarball.playbook("npuops.cluster.site", variables=variables).failed().text
    assert state(cluster) == original


def test_without_restarts_only_the_labels_change(cluster, original, from_tarball):
    variables = {**VARIABLES, "npuops_allow_restart": False}
    text = from_tarball.playbook("npuops.cluster.site", "--limit=master1,worker1", variables=variables).succeeded().text
    assert "Left for a run that may restart: kube-scheduler on master1 (--kube-api-qps, --kube-api-burst, its" in text
    assert added_labels(cluster, original)["worker1"] == LABELS["worker1"]
    assert {**state(cluster), "labels": None} == {**original, "labels": None}


def test_a_plan_is_applied_through_ssh_alone(cluster, original, from_tarball, tmp_path):
    variables = {**VARIABLES, "npuops_plan": tmp_path / "plan.json"}
    with cluster.only_ssh():
        assert cluster.call("kubectl", "get", "--raw=/readyz") != 0
        assert from_tarball.playbook("npuops.cluster.plan", variables=variables).succeeded().changed == 0
        assert from_tarball.playbook("npuops.cluster.site", variables=variables).succeeded().changed
    assert "The API is down and scheduling pauses" in (tmp_path / "plan.md").read_text().partition("##")[0]


@pytest.mark.parametrize("component", FLAGS)
def test_the_running_process_has_exactly_the_tiers_flags(cluster, original, component):
    new = added(original["flags"][component], looking.flags(cluster.masters[0], component))
    draining = {name for name in new if name.startswith("shutdown-")}
    assert {name: value for name, value in new.items() if name not in draining} == FLAGS[component]
    assert bool(draining) == (component == "kube-apiserver")


@pytest.mark.parametrize(
    ("component", "weight", "requests"),
    [("kube-apiserver", "35000m", {"cpu": "35"}), ("etcd", "20000m", {"cpu": "20", "memory": "10000Mi"})],
)
def test_the_running_process_has_the_tiers_requests_and_no_limit(cluster, component, weight, requests):
    assert looking.cpu_request(cluster.masters[0], component) == weight
    pod = cluster.api.get(f"/api/v1/namespaces/kube-system/pods/{component}-master1")
    assert volcano.resources_of(pod) == {"requests": requests}


def test_volcano_has_rolled_out_with_its_own(cluster):
    resources = volcano.resources_of(volcano.serving(cluster.api, volcano.SCHEDULER))
    assert resources["requests"] == {"cpu": "20", "memory": "8Gi"}
    assert [pod["status"]["phase"] for pod in cluster.api.get(volcano.PODS)["items"]] == ["Running"] * 2


def test_nodes_have_exactly_their_products_labels(cluster, original):
    assert added_labels(cluster, original) == LABELS


def test_a_second_run_changes_and_restarts_nothing(cluster, inventory, source, tmp_path):
    controller = replace(cluster.ansible, inventory=inventory)
    from_git = packaging.install(controller, f"git+{source.as_uri()}", tmp_path / "installed")
    before, scheduler = state(cluster), volcano.serving(cluster.api, volcano.SCHEDULER)
    assert from_git.playbook("npuops.cluster.site", variables=VARIABLES).succeeded().changed == 0
    assert state(cluster) == before
    assert volcano.serving(cluster.api, volcano.SCHEDULER)["status"] == scheduler["status"]


def test_a_master_that_is_also_a_worker_gets_both_sets_of_labels(cluster, original):
    cluster.ansible.playbook("site.yml", "--tags=worker_labels", variables=VARIABLES).succeeded()
    both = {**MASTER, **ASCEND_910, "host-arch": "huawei-x86", "accelerator-type": "module-910b-8"}
    assert added_labels(cluster, original) == {**LABELS, "master1": {**both, "server-usage": "infer"}}
