"""The plan's reading of a cluster, and Volcano's patches, against a real API server with no kubelet."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab import ansible, volcano
from tests.lab.apiserver import ApiServer, node
from tests.lab.volcano import CONTROLLERS, DEPLOYMENTS, SCHEDULER
from tests.lab.waiting import wait_for

MASTER = {"node-role.kubernetes.io/control-plane": "", "masterselector": "dls-master-node"}
PODS = "/api/v1/namespaces/kube-system/pods"
DAEMON_SETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"
TUNED = {"requests": {"cpu": "20", "memory": "8Gi"}, "limits": {"cpu": "20", "memory": "8Gi"}}


class Bare:
    def __init__(self, server):
        self.server, self.api = server, server.api

    def master(self, name="m1", cores=96, labels=None, **status):
        body = node(name, cpu=str(cores), memory="256Gi", labels=MASTER if labels is None else labels)
        body["status"].update(status)
        self.server.add_nodes([body])
        for component, cpu in (("kube-apiserver", "250m"), ("etcd", "100m")):
            self.pod(f"{component}-{name}", name, cpu, component, annotations={"kubernetes.io/config.mirror": "x"})

    def pod(self, name, on, cpu, container="main", **metadata):
        containers = [{"name": container, "image": "k8s/x:v1.34.3", "resources": {"requests": {"cpu": cpu}}}]
        body = {"metadata": {"name": name, **metadata}, "spec": {"nodeName": on, "containers": containers}}
        self.api.request("POST", PODS, body)

    def deploy(self, *deployments):
        for deployment in deployments or (volcano.deployment(SCHEDULER), volcano.deployment(CONTROLLERS)):
            self.api.request("POST", DEPLOYMENTS, deployment)

    def get(self, name=SCHEDULER):
        return self.api.get(f"{DEPLOYMENTS}/{name}")

    def resources(self, name=SCHEDULER):
        return volcano.resources_of(self.get(name))

    def run(self, *arguments, tasks="main", inventory=None, **variables):
        role = {"ansible.builtin.import_role": {"name": "npuops.cluster.volcano_sizing", "tasks_from": tasks}}
        defaults = {"npuops_kubeconfig": self.server.kubeconfig, "npuops_cards": 10_000, "volcano_sizing_wait": False}
        play = {"hosts": "localhost", "gather_facts": False, "tasks": [role]}
        return ansible.playbook([play], *arguments, inventory=inventory, variables={**defaults, **variables})


@pytest.fixture(scope="module")
def server():
    with ApiServer() as server:
        server.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": volcano.NAMESPACE}})
        yield server


@pytest.fixture
def bare(server):
    for path in (DEPLOYMENTS, DAEMON_SETS, f"{PODS}?gracePeriodSeconds=0", "/api/v1/nodes"):
        server.api.request("DELETE", path)
    return Bare(server)


def plan_in(run):
    return [line for line in run.succeeded().output.splitlines() if line.startswith("volcano-") and "tier" in line]


def test_check_then_one_patch_then_nothing_then_revert(bare):
    bare.master()
    bare.deploy()
    before = bare.get()

    check = bare.run("--check", "--diff").succeeded()
    assert check.changed
    assert "+ cpu: 20000m" in check.text
    assert "scheduling pauses" in check.text
    assert bare.get() == before

    bare.run().succeeded()
    after = bare.get()
    assert volcano.resources_of(after) == TUNED
    assert after["spec"]["strategy"] == {"type": "Recreate"}
    assert after["metadata"]["generation"] == before["metadata"]["generation"] + 1
    assert bare.run().succeeded().changed == 0

    bare.run(volcano_sizing_scheduler_resources={"requests": {"cpu": 24}}).succeeded()
    bare.run(tasks="revert").succeeded()
    assert bare.get()["spec"]["template"] == before["spec"]["template"]
    assert bare.run(tasks="revert").succeeded().changed == 0


def test_a_revert_reads_the_first_format_and_keeps_what_others_changed(bare):
    bare.master()
    deployment = volcano.deployment(SCHEDULER, resources={**TUNED, "requests": {"cpu": "12", "memory": "8Gi"}})
    values = {
        "requests.cpu": {"original": "5500m", "applied": "20000m"},
        "limits.cpu": {"original": "5500m", "applied": "20000m"},
        "requests.memory": {"original": "4Gi", "applied": "8Gi"},
    }
    deployment["metadata"]["annotations"] = {"npuops.cluster/original": json.dumps({"format": 1, "values": values})}
    bare.deploy(deployment)
    bare.run(tasks="revert").succeeded()
    assert bare.resources() == {**TUNED, "requests": {"cpu": "12", "memory": "4Gi"}}


def test_nothing_changes_where_a_pod_would_be_preempted(bare):
    bare.master()
    bare.deploy()
    bare.pod("training", "m1", "80")
    before = bare.get(), bare.get(CONTROLLERS)
    assert "m1: it needs 20 cores of cpu, and other pods leave 15.65 cores" in bare.run().failed().text
    assert (bare.get(), bare.get(CONTROLLERS)) == before


def test_an_image_that_may_not_be_pulled_has_to_be_on_every_master(bare):
    bare.master("m1", images=[{"names": [volcano.IMAGE]}])
    bare.master("m2", images=[{"names": ["another:1"]}])
    deployment = volcano.deployment(SCHEDULER)
    deployment["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Never"
    bare.deploy(deployment)
    assert "may land on m2, where its image" in bare.run().failed().text


def test_replicas_need_an_election_and_then_roll(bare):
    bare.master()
    deployment = volcano.deployment(SCHEDULER)
    deployment["spec"]["replicas"] = 2
    bare.deploy(deployment)
    assert "2 replicas and no leader election" in bare.run().failed().text

    volcano.redeploy(bare.api, json.loads(json.dumps(deployment).replace("elect=false", "elect=true")))
    run = bare.run().succeeded()
    assert "volcano-controllers is not deployed in volcano-system: skipped" in run.text
    assert "scheduling pauses" not in run.text
    assert bare.get()["spec"]["strategy"]["type"] == "RollingUpdate"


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

    first = plan_in(bare.run("--check", inventory=inventory))
    assert "fitted to 10 cores on m1, a 48-core master" in first[0]
    assert "no Node matches its selector (masterselector=dls-master-node)" in bare.run().failed().text

    bare.api.request("PATCH", "/api/v1/nodes/m1", {"metadata": {"labels": MASTER}})
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": created["metadata"]["uid"]}
    bare.pod("agent-x", "m1", "6", ownerReferences=[owner])
    bare.pod("visitor", "m1", "10")
    assert plan_in(bare.run("--check")) == first


def test_a_pod_that_waits_for_the_old_pods_room_is_counted(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.pod("waiting", None, "80")
    assert "other pods leave 15.65 cores" in bare.run().failed().text


def test_a_rollout_that_never_starts_is_taken_back_whole(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    before = bare.get()
    assert "did not finish within 1 s" in bare.run(volcano_sizing_wait=True, volcano_sizing_timeout=1).failed().text
    assert (bare.get()["spec"], bare.get()["metadata"].get("annotations")) == (before["spec"], None)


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


def test_a_size_that_something_else_puts_back_is_not_reported_as_done(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    template = bare.get()["spec"]["template"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bare.run, volcano_sizing_wait=True)
        wait_for("the patch", lambda: bare.resources() == TUNED)
        bare.api.request("PATCH", f"{DEPLOYMENTS}/{SCHEDULER}", {"spec": {"template": template}})
    assert "given other resources by something else" in running.result().failed().text


def test_a_master_too_small_for_the_vendors_size_changes_nothing_and_says_so(bare):
    bare.master(cores=2)
    bare.deploy()
    run = bare.run("-v", volcano_sizing_wait=True).succeeded()
    assert run.changed == 0
    assert "left at 5.5 cores as no Node that it may run on is large enough" in run.text
    assert "volcano-scheduler asks for more than any Node has room for" in run.text
