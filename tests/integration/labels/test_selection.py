"""A run that selects no work fails and says why. No host of these inventories is contacted."""

import re

import pytest

from tests.lab import ansible
from tests.lab.apiserver import node
from tests.lab.labels import MASTER, worker

CLUSTER = "[master]\nm1\n[atlas_310p]\nw1\n[web]\nweb1\n"
POOL = "[htcondor_execute]\nh1\n[web]\nweb1\n"
TWICE = "[master]\nm1 ansible_host=192.0.2.1\n192.0.2.1:22\n"


def run(folder, playbook, inventory, *arguments, **variables):
    path = folder / "hosts.ini"
    path.write_text(inventory)
    # If a guard fails, the run must still reach nothing.
    nowhere = {"ansible_ssh_executable": "false", "worker_labels_detect": False}
    return ansible.playbook(playbook, *arguments, inventory=path, variables=nowhere | variables)


@pytest.mark.parametrize(
    ("playbook", "inventory", "arguments", "said"),
    [
        *(
            (f"{name}.yml", "[condor_execute]\nh1\n", "", f"for {name}.yml to work on. Its groups are condor_execute")
            for name in ("site", "worker_labels", "verify", "htcondor", "revert", "maintain_etcd")
        ),
        ("npuops.cluster.revert_htcondor", CLUSTER, "", "no host for revert_htcondor.yml"),
        ("survey.yml", "[master]\nm1\n", "", "no worker host for survey.yml"),
        ("survey.yml", CLUSTER, "--limit m1", "--limit leaves out every host"),
        ("site.yml", CLUSTER, "--limit web", "--limit leaves out every host"),
        ("site.yml", CLUSTER, "--limit w1 --tags master_tuning", "--limit leaves out every host"),
        ("site.yml", "[master]\n", "--limit m1", "The inventory is empty"),
        ("htcondor.yml", POOL, "--tags htcondor_negotiator", "no HTCondor manager or submit host"),
        ("npuops.cluster.site", CLUSTER, "--tags worker_labels,volcano_sizng", "(did you mean volcano_sizing?)"),
        ("site.yml", CLUSTER, "--skip-tags etcd_tunning", "(did you mean etcd_tuning?)"),
        ("revert.yml", CLUSTER, "--tags worker_labels", "There is no tag worker_labels in revert.yml"),
        ("verify.yml", CLUSTER, "--tags worker_labels", "The tags select no work in verify.yml"),
        ("site.yml", "[master]\nm1\n[k8s_nodes]\nw1\n", "", "no worker, but w1 (in k8s_nodes)"),
        ("site.yml", "[worker]\nw1\n[k8s_masters]\nm2\n", "", "The group k8s_masters is not read, so m2"),
        ("htcondor.yml", "[htcondor_manager]\nm\n[condor_execute]\nh1\n", "", "condor_execute is not read, so h1"),
        ("site.yml", TWICE, "", "m1 and 192.0.2.1 are one machine"),
        ("maintain_etcd.yml", TWICE, "", "m1 and 192.0.2.1 are one machine"),
    ],
)
def test_a_run_that_would_leave_its_work_undone_is_refused(tmp_path, playbook, inventory, arguments, said):
    refused = run(tmp_path, playbook, inventory, *arguments.split()).failed()
    assert said in refused.text
    assert refused.output.count("TASK [") <= 1


def test_only_the_cluster_tells_unrelated_hosts_from_unlisted_workers(fleet):
    fleet.server.add_nodes([node("m1"), node("w1")])
    masters_only = "[master]\nm1\n[web]\nweb1 ansible_host='{{ set_elsewhere }}'\n"
    refused = run(fleet.folder, "worker_labels.yml", masters_only + "[compute]\nw1\n", **fleet.variables).failed()
    assert "no worker, but w1 (in compute) are Nodes of this cluster" in refused.text
    assert fleet.labels() == {"m1": {}, "w1": {}}
    run(fleet.folder, "worker_labels.yml", masters_only, **fleet.variables).succeeded()
    assert fleet.labels() == {"m1": MASTER, "w1": {}}


def test_unrelated_groups_and_the_users_own_tags_are_no_mistake(fleet):
    fleet.server.add_nodes([node("m1"), node("w1")])
    inventory = CLUSTER + "[kube_node]\nelsewhere\n[condor_execute]\nh1\n"
    own = {"hosts": "web", "gather_facts": False, "tasks": [{"ansible.builtin.debug": {}, "tags": "mine"}]}
    plays = [{"ansible.builtin.import_playbook": "npuops.cluster.site"}, own]
    assert "Hello world" in run(fleet.folder, plays, inventory, "--tags=mine").succeeded().text
    run(fleet.folder, "site.yml", inventory, "--tags=worker_labels", **fleet.variables).succeeded()
    assert fleet.labels() == {"m1": MASTER, "w1": worker("atlas_310p")}


def test_an_imported_playbook_with_a_misspelt_group_fails_too(tmp_path):
    plays = [{"ansible.builtin.import_playbook": "npuops.cluster.htcondor"}]
    assert "no host for htcondor.yml" in run(tmp_path, plays, "[condor_execute]\nnode1\n").failed().text


def test_the_role_fails_if_the_limit_leaves_it_no_host(tmp_path):
    plays = [{"hosts": "all", "gather_facts": False, "roles": ["npuops.cluster.worker_labels"]}]
    assert "--limit leaves out every master and worker" in run(tmp_path, plays, CLUSTER, "--limit=web").failed().text


def test_every_tag_of_site_yml_is_offered(tmp_path):
    listed = run(tmp_path, "site.yml", CLUSTER, "--list-tags").succeeded().output
    tags = {tag for line in re.findall(r"TASK TAGS: \[(.+)]", listed) for tag in line.split(", ")} - {"always"}
    offered = re.search(r"Choose from (.*?)\.", run(tmp_path, "site.yml", CLUSTER, "--tags=none").failed().text)
    assert set(offered[1].split(", ")) == tags
