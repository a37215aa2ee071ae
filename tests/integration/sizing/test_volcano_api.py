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
NAMESPACE = f"/api/v1/namespaces/{volcano.NAMESPACE}"
JOB = {"apiVersion": "batch/v1", "kind": "Job", "name": "training", "uid": "1"}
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

    def start(self, name=SCHEDULER):
        """List a running pod of that Deployment on m1."""
        template = self.get(name)["spec"]["template"]
        pod = {"metadata": {**template["metadata"], "name": name}, "spec": {**template["spec"], "nodeName": "m1"}}
        self.api.request("POST", volcano.PODS, pod)
        self.api.request("PATCH", f"{volcano.PODS}/{name}/status", {"status": {"phase": "Running"}})

    def limit_range(self, *limits):
        self.api.request("POST", f"{NAMESPACE}/limitranges", {"metadata": {"name": "site"}, "spec": {"limits": limits}})

    def quota(self, hard, used, **spec):
        body = {"metadata": {"name": "site"}, "spec": {"hard": hard, **spec}}
        self.api.request("POST", f"{NAMESPACE}/resourcequotas", body)
        self.api.request("PATCH", f"{NAMESPACE}/resourcequotas/site/status", {"status": {"hard": hard, "used": used}})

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
        stand_in = {"metadata": {"name": "stand-in"}}
        server.api.request("POST", f"{NAMESPACE}/configmaps", stand_in)
        yield server


@pytest.fixture
def bare(server):
    for path in (DEPLOYMENTS, DAEMON_SETS, f"{PODS}?gracePeriodSeconds=0", "/api/v1/nodes"):
        server.api.request("DELETE", path)
    for kind in ("limitranges", "resourcequotas", "pods?gracePeriodSeconds=0"):
        server.api.request("DELETE", f"{NAMESPACE}/{kind}")
    return Bare(server)


def plan_in(run):
    return [line for line in run.output.splitlines() if line.startswith("volcano-") and "tier" in line]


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
    bare.pod("training", "m1", "80", ownerReferences=[JOB])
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

    unlabelled = bare.run("--check", inventory=inventory).failed()
    first = plan_in(unlabelled)
    assert "on m1, a 48-core master" in first[0]
    assert "no Node matches its selector (masterselector=dls-master-node)" in unlabelled.text

    bare.api.request("PATCH", "/api/v1/nodes/m1", {"metadata": {"labels": MASTER}})
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": created["metadata"]["uid"]}
    bare.pod("agent-x", "m1", "6", ownerReferences=[owner])
    bare.pod("visitor", "m1", "10", ownerReferences=[JOB])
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
    assert "given other flags or resources by something else" in running.result().failed().text


def test_a_master_too_small_for_the_vendors_size_changes_nothing_and_says_so(bare):
    bare.master(cores=2)
    bare.deploy()
    run = bare.run("-v", volcano_sizing_wait=True).succeeded()
    assert run.changed == 0
    assert "left at 5.5 cores as no Node that it may run on is large enough" in run.text
    assert "volcano-scheduler asks for more than any Node has room for" in run.text


def spec_of(deployment):
    return deployment["spec"]["template"]["spec"]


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


def test_a_quota_with_room_for_one_pod_stops_the_old_one_first_despite_an_election(bare):
    bare.master()
    bare.deploy(json.loads(json.dumps(volcano.deployment(SCHEDULER)).replace("elect=false", "elect=true")))
    bare.start()
    bare.quota({"requests.cpu": "21"}, {"requests.cpu": "5500m"})
    assert "20000m, requests.memory 4Gi -> 8Gi, limits.cpu 5500m -> 20000m; its old pod stops first" in (
        bare.run("--check", volcano_sizing_scheduler_resources={"requests": {"cpu": 20}}).succeeded().text
    )
    run = bare.run("--check", volcano_sizing_scheduler_resources={"requests": {"cpu": 22}}).failed()
    assert "it needs 22 cores of requests.cpu, and the ResourceQuota site leaves 21 cores" in run.text


def test_no_pod_is_stopped_if_it_could_not_be_created_again(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.start()
    bare.limit_range({"type": "Container", "min": {"cpu": "6"}})
    before = bare.get()
    assert "would refuse to create the present one again" in bare.run().failed().text
    assert bare.get() == before


def test_a_revert_asks_the_api_first(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.run().succeeded()
    bare.limit_range({"type": "Container", "min": {"cpu": "6"}})
    assert "minimum cpu usage per Container is 6" in bare.run(tasks="revert").failed().text
    assert bare.resources() == TUNED


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("priorityClassName", "gone", "no PriorityClass with name gone"),
        ("initContainers", [{"name": "i", "image": "x", "envFrom": [{"secretRef": {"name": "s"}}]}], "the Secret s,"),
    ],
)
def test_check_mode_finds_what_the_new_pod_would_miss(bare, field, value, message):
    bare.master()
    deployment = volcano.deployment(SCHEDULER)
    spec_of(deployment)[field] = value
    bare.deploy(deployment)
    assert message in bare.run("--check").failed().text


def test_a_node_that_no_probe_can_reach_stops_the_change(bare):
    bare.master("m1")
    bare.master("m2")
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.start()
    before = bare.get()
    assert "m2: a probe pod did not start within 1 s" in bare.run(volcano_sizing_timeout=1).failed().text
    assert [pod["metadata"]["name"] for pod in bare.api.get(volcano.PODS)["items"]] == [SCHEDULER]
    bare.quota({"pods": "1"}, {"pods": "1"})
    for mode in (["--check"], []):
        assert "may land on m2, where no probe pod could check" in bare.run(*mode).failed().text
    assert bare.get() == before


def test_a_revert_that_misses_a_sized_volcano_fails(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.run().succeeded()
    run = bare.run(tasks="revert", volcano_sizing_namespace="default").failed()
    assert "Run again with volcano_sizing_namespace: volcano-system" in run.text


def test_controllers_under_a_helm_name_are_found_and_elect_by_default_from_1_8(bare):
    bare.master()
    deployment = volcano.deployment(CONTROLLERS)
    deployment["metadata"]["name"] = "batch-controllers"
    bare.deploy(deployment, {**deployment, "metadata": {"name": "other"}})
    spec_of(deployment)["containers"][0]["image"] = "volcanosh/vc-controller-manager:v1.9.0-v26.0.0"
    bare.api.request("PATCH", f"{DEPLOYMENTS}/batch-controllers", {"spec": deployment["spec"]})
    bare.run().succeeded()
    assert bare.resources("batch-controllers")["requests"]["cpu"] == "2500m"
    assert bare.get("batch-controllers")["spec"]["strategy"]["type"] == "RollingUpdate"


def test_an_absent_flag_is_an_election_from_1_8(bare):
    bare.master()
    deployment = volcano.deployment(CONTROLLERS)
    deployment["spec"]["replicas"] = 2
    spec_of(deployment)["containers"][0]["image"] = "volcanosh/vc-controller-manager:v1.9.0"
    bare.deploy(deployment)
    assert "its new pod starts before the old one stops" in bare.run().succeeded().text


def own_play(bare, serial, tasks, **variables):
    """A worker comes first, and only the masters have the override, each its own."""
    overrides = {
        name: {"volcano_sizing_scheduler_resources": {"requests": {"cpu": cpu}}} for name, cpu in (("m1", 9), ("m2", 7))
    }
    inventory = {"worker": {"hosts": {"a1": {}}}, "master": {"hosts": overrides}}
    play = {"hosts": "a1:master", "serial": serial, "gather_facts": False, "tasks": tasks}
    defaults = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000, "volcano_sizing_wait": False}
    return ansible.playbook([play, play], inventory=inventory, variables=defaults | variables)


SIZE = {"ansible.builtin.include_role": {"name": "npuops.cluster.volcano_sizing"}}


@pytest.mark.parametrize("serial", [1, "100%"])
def test_a_users_own_play_sizes_volcano_once_by_the_first_masters_variables(bare, serial):
    bare.master("m1")
    bare.master("m2")
    bare.deploy(volcano.deployment(SCHEDULER))
    run = own_play(bare, serial, [SIZE]).succeeded()
    assert bare.resources()["requests"]["cpu"] == "9"
    assert (run.changed, bare.get()["metadata"]["generation"], run.output.count("Plan for")) == (1, 2, 2)


def test_a_failed_step_ends_a_serial_play(bare):
    bare.master("m1")
    bare.master("m2")
    bare.deploy(volcano.deployment(SCHEDULER))
    never_starts = {"volcano_sizing_wait": True, "volcano_sizing_timeout": 1}
    run = own_play(bare, 1, [SIZE], **never_starts).failed()
    assert "did not take its new values" in run.text
    assert run.output.count("restoring the previous spec") == 1


def planned(bare, directory, inventory):
    variables = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000, "verify_report_dir": directory}
    bare.server.add_nodes([node("w1")])
    inventory = {"master": {"hosts": inventory}, "atlas_800t_a2": {"hosts": {"w1": {"worker_labels_detect": False}}}}
    ansible.playbook("verify.yml", "--limit=w1", inventory=inventory, variables=variables)
    rows = json.loads((directory / "verify.json").read_text())["plan"]
    return {(row["component"], row["name"], row["where"]): row["planned"] for row in rows}


def test_a_plays_override_beats_a_hosts_even_where_it_equals_the_first_hosts_own(bare):
    bare.master("m1")
    bare.master("m2")
    variables = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000}
    twelve, seventy = ({"master_tuning_resources": {"requests": {"cpu": cpu}}} for cpu in (12, 70))
    bare.deploy(volcano.deployment(SCHEDULER))
    play = {"hosts": "master", "gather_facts": False, "vars": twelve, "tasks": [SIZE]}
    inventory = {"master": {"hosts": {"m1": twelve, "m2": seventy}}}
    run = ansible.playbook([play], "--check", inventory=inventory, variables=variables)
    # 70 cores for m2's API server would leave Volcano less than its tier.
    assert "requests.cpu 5500m -> 20000m" in run.succeeded().text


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
