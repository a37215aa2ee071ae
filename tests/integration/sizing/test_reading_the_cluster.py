"""What the plan makes of a cluster's Nodes, pods and namespaces, and of the inventory."""

import json

import pytest

from tests.integration.sizing.bare import DAEMON_SETS, JOB, MASTER, PODS, TUNED, spec_of
from tests.lab import ansible, volcano
from tests.lab.apiserver import node
from tests.lab.volcano import CONTROLLERS, SCHEDULER


def plan_in(run):
    return [
        line
        for line in run.output.splitlines()
        if line.startswith("volcano-") and "requests." in line and "tier" in line
    ]


def test_upstreams_volcano_is_fitted_to_a_worker_when_the_masters_are_tainted(bare):
    bare.master(cores=4)
    bare.api.request("PATCH", "/api/v1/nodes/m1", {"spec": {"taints": [{"key": "master", "effect": "NoSchedule"}]}})
    bare.server.add_nodes([node("w1")])
    bare.deploy(volcano.deployment(SCHEDULER, "upstream"))
    run = bare.run().succeeded()
    assert bare.resources() == {"requests": TUNED["requests"]}
    assert 'scheduler_resources: {"requests": {"cpu": "20000m", "memory": "8Gi"}}' in run.text


def test_pods_labels_and_the_inventory_do_not_move_the_plan(bare):
    bare.master(cores=48, labels={"node-role.kubernetes.io/control-plane": ""})
    bare.deploy()
    spec = {"containers": [{"name": "agent", "image": "agent", "resources": {"requests": {"cpu": "6"}}}]}
    template = {"metadata": {"labels": {"app": "agent"}}, "spec": spec}
    daemon_set = {"selector": {"matchLabels": {"app": "agent"}}, "template": template}
    created = bare.api.request("POST", DAEMON_SETS, {"metadata": {"name": "agent"}, "spec": daemon_set})
    inventory = {**ansible.LOCALHOST, "master": {"hosts": {"m1": {}}}}

    unlabelled = bare.run("--check", inventory=inventory).failed()
    first = plan_in(unlabelled)
    assert "on m1, a 48-core master" in first[0]
    assert "no Node matches its selector (masterselector=dls-master-node)" in unlabelled.text

    bare.api.request("PATCH", "/api/v1/nodes/m1", {"metadata": {"labels": MASTER}})
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": created["metadata"]["uid"]}
    bare.pod("agent-x", "m1", "6", ownerReferences=[owner])
    bare.pod("visitor", "m1", "10", ownerReferences=[JOB])
    assert plan_in(bare.run("--check")) == first


def test_overrides_reach_their_own_hosts_whatever_the_limit(bare, tmp_path):
    bare.master("m1")
    bare.master("m2")
    bare.server.add_nodes([node("w1")])
    masters = {"m1": {}, "m2": {"master_tuning_resources": {"requests": {"cpu": "{{ 3 * 4 }}"}}}}
    inventory = {
        "master": {"hosts": masters, "vars": {"etcd_tuning_flags": {"quota-backend-bytes": 5_000_000_000}}},
        "atlas_800t_a2": {"hosts": {"w1": {"worker_labels_detect": False}}},
    }
    variables = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000, "verify_report_dir": tmp_path}
    ansible.playbook("verify.yml", "--limit=w1", inventory=inventory, variables=variables)
    rows = json.loads((tmp_path / "verify.json").read_text())["plan"]
    plan = {(row["component"], row["name"], row["where"]): row["planned"] for row in rows}
    assert [plan["kube-apiserver", "requests.cpu", host] for host in masters] == ["35000m", "12000m"]
    assert [plan["etcd", "--quota-backend-bytes", host] for host in masters] == ["5000000000"] * 2


def test_a_master_too_small_for_the_vendors_size_changes_nothing_and_says_so(bare):
    bare.master(cores=2)
    bare.deploy()
    run = bare.run("-v", volcano_sizing_wait=True).succeeded()
    assert run.changed == 0
    assert "left at 5.5 cores as no Node that it may run on is large enough" in run.text
    assert "volcano-scheduler asks for more than any Node has room for" in run.text


@pytest.mark.parametrize(
    ("shape", "rule", "cpu"),
    [
        ("vendor", {"type": "Container", "max": {"cpu": "7300m"}}, "7300m"),
        ("vendor", {"type": "Pod", "max": {"cpu": "8"}}, "7"),
        ("upstream", {"type": "Container", "default": {"cpu": "3"}, "defaultRequest": {"cpu": "1"}}, "3"),
    ],
)
def test_a_computed_size_is_fitted_to_a_limit_range(bare, shape, rule, cpu):
    bare.master()
    deployment = volcano.deployment(SCHEDULER, shape)
    spec_of(deployment)["containers"].append({"name": "side", "image": "x", "resources": {"limits": {"cpu": "1"}}})
    bare.deploy(deployment)
    bare.limit_range(rule)
    run = bare.run().succeeded()
    assert bare.resources()["requests"]["cpu"] == cpu
    assert "by the namespace's LimitRange" in run.text


def test_both_deployments_share_a_quota_and_a_second_run_changes_nothing(bare):
    bare.master()
    bare.deploy()
    critical = {"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]}
    bare.quota({"limits.cpu": "12"}, {"limits.cpu": "0"}, scopeSelector={"matchExpressions": [critical]})
    bare.run().succeeded()
    assert [bare.resources(name)["limits"]["cpu"] for name in (SCHEDULER, CONTROLLERS)] == ["10", "2"]
    assert bare.run().succeeded().changed == 0


def planned(bare, directory, inventory):
    variables = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000, "verify_report_dir": directory}
    bare.server.add_nodes([node("w1")])
    inventory = {"master": {"hosts": inventory}, "atlas_800t_a2": {"hosts": {"w1": {"worker_labels_detect": False}}}}
    ansible.playbook("verify.yml", "--limit=w1", inventory=inventory, variables=variables)
    rows = json.loads((directory / "verify.json").read_text())["plan"]
    return {(row["component"], row["name"], row["where"]): row["planned"] for row in rows}


def test_flags_from_variables_are_read_or_left_alone(bare, tmp_path):
    quota, big = "--quota-backend-bytes", str(16 * 1024**3)
    field = {"fieldRef": {"fieldPath": "metadata.annotations['quota']"}}
    members = {
        "m1": {"command": ["etcd", f"{quota}=$(QUOTA)"], "env": [{"name": "QUOTA", "value": big}]},
        "m2": {"command": ["etcd", f"{quota}=$(QUOTA)"], "env": [{"name": "QUOTA", "valueFrom": field}]},
        "m4": {"command": ["etcd", "--name=m4", "$(MORE)"], "env": [{"name": "MORE", "valueFrom": field}]},
        "m5": {"command": ["etcd", f"{quota}=$(QUOTA)"], "env": [{"name": "QUOTA", "value": "1000"}]},
    }
    bare.server.add_nodes(node(name, labels=MASTER) for name in members)
    for name, container in members.items():
        metadata = {"name": f"etcd-{name}", "annotations": {"kubernetes.io/config.mirror": "x"}}
        spec = {"nodeName": name, "containers": [{"name": "etcd", "image": "etcd:3.5.16", **container}]}
        bare.api.request("POST", PODS, {"metadata": metadata, "spec": spec})
    plan = planned(bare, tmp_path, {name: {} for name in members})
    assert {where: value for (_component, name, where), value in plan.items() if name == quota} == {"m5": big}
