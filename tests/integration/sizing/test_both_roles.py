"""Flags, MindCluster's services, the preview, and which rollouts run together."""

import base64
import json
from contextlib import closing

import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.api import KubeApi
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.kubeconfig import read_kubeconfig
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.deployment import Deployment
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.change import Change, Order, Watch
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.checks import Checks
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.coming import Coming

from tests.integration.sizing.bare import PODS, TUNED, spec_of
from tests.lab import ansible, volcano
from tests.lab.volcano import ADMISSION, CLUSTERD, CONTROLLERS, DEPLOYMENTS, OPERATOR, SCHEDULER

BOTH = "--tags=volcano_sizing,mindcluster_sizing"
HELM = {"meta.helm.sh/release-name": "mindcluster"}


def helm_values(run):
    lines = (line.strip() for line in run.output.splitlines())
    return yaml.safe_load(
        "\n".join(
            line
            for line in lines
            if line.startswith(("custom.", "ascend-operator.", "ascend-for-volcano.", "clusterd."))
        )
    )


def test_rates_follow_the_seats_and_overrides_declare_the_state(bare):
    bare.master()
    bare.deploy(volcano.deployment(CONTROLLERS, "upstream"), volcano.deployment(ADMISSION))
    before = bare.get(CONTROLLERS)["spec"]["template"]
    run = bare.run(volcano_sizing_controllers_flags={"worker-threads": 8, "logtostderr": None}).succeeded()
    rates = ["--kube-api-qps=100", "--kube-api-burst=200"]  # all that the default 600 seats allow
    assert bare.args(CONTROLLERS) == ["--leader-elect=false", "-v=3", *rates, "--worker-threads=8", "2>&1"]
    assert bare.get(CONTROLLERS)["metadata"]["generation"] == 2
    assert bare.args(ADMISSION)[-3:] == [*rates, "2>&1"]
    assert bare.get(ADMISSION)["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert helm_values(run)["custom.controller_kube_api_qps"] == 100
    assert helm_values(run)["custom.admission_resources"] == {"requests": {"cpu": "2500m", "memory": "4Gi"}}
    assert "cannot keep the change to --logtostderr" in run.text

    bare.run().succeeded()
    assert sorted(bare.args(CONTROLLERS)) == sorted([*before["spec"]["containers"][0]["args"], *rates])
    assert bare.run().succeeded().changed == 0
    bare.run(tasks="revert").succeeded()
    assert bare.get(CONTROLLERS)["spec"]["template"] == before


def test_the_tag_sizes_and_reverts_mindclusters_services_and_no_strangers(bare):
    bare.master()
    operator, clusterd, stranger = map(volcano.deployment, (OPERATOR, CLUSTERD, OPERATOR))
    operator["metadata"].update(name="renamed", annotations=HELM)
    clusterd["metadata"]["annotations"] = HELM
    stranger["metadata"]["name"] = "infer-operator"
    spec_of(stranger)["containers"][0]["args"] = ["infer-operator --logLevel=0"]
    bare.deploy(operator, clusterd, stranger, beside=OPERATOR)
    bare.deploy(volcano.deployment(SCHEDULER))

    def listed():
        return {one["metadata"]["name"]: one for one in bare.api.get("/apis/apps/v1/deployments")["items"]}

    before = listed()
    run = bare.playbook("site.yml", "--tags=mindcluster_sizing", mindcluster_sizing_operator_flags={"kubeApiQps": 900})
    after = listed()
    assert "MindCluster: changed" in run.succeeded().text
    assert [name for name in before if before[name] != after[name]] == [CLUSTERD, "renamed"]
    size = {"cpu": "4", "memory": "8Gi"}
    assert volcano.resources_of(after[CLUSTERD]) == {"requests": size, "limits": size}
    assert volcano.resources_of(after["renamed"])["limits"] == {"cpu": "2500m", "memory": "4Gi"}
    args = [spec_of(operator)["containers"][0]["args"][0].replace("Qps=800", "Qps=900")]
    assert spec_of(after["renamed"])["containers"][0]["args"] == helm_values(run)["ascend-operator.args"] == args
    assert helm_values(run)["clusterd.resources"]["limits"] == {"cpu": "4000m", "memory": "8Gi"}

    bare.playbook("revert.yml", "--tags=mindcluster_sizing").succeeded()
    assert [spec_of(one) for one in listed().values()] == [spec_of(one) for one in before.values()]


def test_a_namespace_that_may_not_be_read_stops_only_its_own_role(bare, tmp_path):
    bare.master()
    bare.deploy()
    rbac, user = "/apis/rbac.authorization.k8s.io/v1", [{"kind": "User", "name": "volcano"}]
    rules = [{"apiGroups": ["", "apps"], "resources": ["nodes", "pods", "daemonsets"], "verbs": ["get", "list"]}]
    named = {"metadata": {"name": "sizing"}}
    bare.api.request("POST", f"{rbac}/clusterroles", named | {"rules": rules})
    for path, role in (("clusterrolebindings", "sizing"), ("namespaces/volcano-system/rolebindings", "cluster-admin")):
        binding = {"subjects": user, "roleRef": {"kind": "ClusterRole", "name": role}}
        bare.api.request("POST", f"{rbac}/{path}", named | binding)
    config = json.loads(bare.server.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "volcano"
    (kubeconfig := tmp_path / "kubeconfig").write_text(json.dumps(config))

    refused = bare.playbook("site.yml", BOTH, npuops_kubeconfig=kubeconfig).failed()
    assert "add --skip-tags mindcluster_sizing" in refused.text
    assert bare.get()["metadata"]["generation"] == 1
    bare.playbook("site.yml", BOTH, "--skip-tags=mindcluster_sizing", npuops_kubeconfig=kubeconfig).succeeded()
    assert bare.resources() == TUNED


def preview(bare, *arguments, inventory=None, probe=False, **variables):
    options = {"roles": ["volcano_sizing", "mindcluster_sizing"], "preview": True, "probe": probe}
    found = "{{ __npuops_deployment_preview | combine({'pending': result.pending}) | to_json }}"
    tasks = [
        {"npuops.cluster.deployment_sizing": options, "register": "result"},
        {"ansible.builtin.debug": {"msg": "KEPT{{ found | b64encode }}"}, "vars": {"found": found}},
        {"npuops.cluster.summary": None},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [task | {"tags": "always"} for task in tasks]}
    before = bare.api.get("/apis/apps/v1/deployments")["items"]
    run = bare.playbook([play], *arguments, inventory=inventory, **variables).succeeded()
    assert (run.changed, bare.api.get("/apis/apps/v1/deployments")["items"]) == (0, before)
    assert "Plan for" not in run.text
    return json.loads(base64.b64decode(run.text.partition("KEPT")[2].split()[0])), run


def test_a_preview_lists_the_changes_and_counts_the_labels_that_this_run_sets(bare):
    bare.master(labels={"node-role.kubernetes.io/control-plane": ""})
    bare.deploy(*map(volcano.deployment, (SCHEDULER, CLUSTERD, ADMISSION)))
    inventory = {**ansible.LOCALHOST, "master": {"hosts": {"m1": {}}}}
    found, _run = preview(bare, inventory=inventory, volcano_sizing_wait=True, mindcluster_sizing_wait=True)
    assert (found["pending"], found["refusals"]) == (True, [])
    assert [(one["name"], one["namespace"], one["stops_first"], one["pause"]) for one in found["changes"]] == [
        (SCHEDULER, "volcano-system", True, "scheduling pauses"),
        (ADMISSION, "volcano-system", False, None),
        (CLUSTERD, "mindx-dl", True, "the handling of faults waits"),
    ]
    assert 30 < found["changes"][0]["seconds"] < 60

    found, _run = preview(bare, "--skip-tags=worker_labels", inventory=inventory)
    assert ["no Node matches its selector" in refusal for refusal in found["refusals"]] == [True, True]


def test_a_preview_collects_every_refusal_and_probes_when_asked(bare):
    bare.master()
    bare.deploy(*map(volcano.deployment, (SCHEDULER, CLUSTERD, ADMISSION)))
    bare.start()
    bad = {"mindcluster_sizing_clusterd_flags": {"kube-api-qps": 9}, "volcano_sizing_admission_flags": {"port": 1}}
    found, _run = preview(bare, **bad)
    assert [refusal.split()[0] for refusal in found["refusals"]] == sorted(bad, reverse=True)
    assert any("a real run first checks its image" in note for note in found["notes"])
    found, _run = preview(bare, probe=True, volcano_sizing_timeout=1)
    assert found["pending"]
    assert "m1: a probe pod did not start within 1 s" in found["refusals"][0]


def test_without_restarts_nothing_is_checked_or_changed_and_the_rest_is_listed(bare):
    bare.master(labels={"node-role.kubernetes.io/control-plane": ""})
    bare.deploy(*map(volcano.deployment, (SCHEDULER, CLUSTERD)))
    found, run = preview(bare, npuops_allow_restart=False)
    assert (found["pending"], found["changes"], found["refusals"]) == (False, [], [])
    for one in (run, bare.playbook("site.yml", BOTH, npuops_allow_restart=False).succeeded()):
        assert "MindCluster: no change clusterd: left, as npuops_allow_restart is false: requests.cpu 1 ->" in one.text
    assert bare.get()["metadata"]["generation"] == 1


@pytest.fixture
def checks(bare):
    with closing(KubeApi(read_kubeconfig(str(bare.server.kubeconfig)))) as api:
        yield lambda: Checks(api, Coming())


def change(bare, name, cores=None, **flags):
    deployment = Deployment(name, bare.get(name))
    size = {"cpu": str(cores)} if cores else {}
    flags = {flag.replace("_", "-"): value for flag, value in flags.items()}
    return Change(deployment, deployment.merged({"requests": size, "limits": size}, flags), Watch())


def groups(checks, *changes):
    steps = [(one, checks.order(one)) for one in changes]
    return [[one.deployment.name for one, _order in group] for group in checks.groups(steps)]


def test_rollouts_run_together_unless_one_needs_the_room_of_another(bare, checks):
    bare.master(cores=12)
    bare.deploy(*map(volcano.deployment, (SCHEDULER, CONTROLLERS, CLUSTERD)))
    bare.start(SCHEDULER)
    bare.start(CONTROLLERS)
    together = change(bare, SCHEDULER, 6), change(bare, CONTROLLERS, 3), change(bare, CLUSTERD, 2)
    assert groups(checks(), *together) == [[SCHEDULER, CONTROLLERS, CLUSTERD]]
    # If the smaller scheduler failed, its previous pod would need that room back.
    assert groups(checks(), change(bare, SCHEDULER, 1), change(bare, CONTROLLERS, 8)) == [[SCHEDULER], [CONTROLLERS]]


def test_a_pod_that_could_land_in_anothers_only_place_or_quota_goes_alone(bare, checks):
    bare.master("m1", cores=12)
    bare.master("m2", cores=5)
    bare.deploy()
    assert len(groups(checks(), change(bare, SCHEDULER, 10), change(bare, CONTROLLERS, 4))) == 2
    bare.start(SCHEDULER)
    bare.quota({"requests.cpu": "8"}, {"requests.cpu": "5500m"})
    assert len(groups(checks(), change(bare, SCHEDULER, 1), change(bare, CONTROLLERS, 4))) == 2


def test_the_admission_service_is_never_left_without_a_pod(bare, checks):
    bare.master(cores=4)
    bare.deploy(volcano.deployment(ADMISSION, resources={"requests": {"cpu": "1"}}))
    bare.start(ADMISSION)
    assert checks().order(change(bare, ADMISSION, 2)) is Order.BESIDE
    with pytest.raises(NpuopsError, match="no room in the Nodes for its new pod beside the old one"):
        checks().order(change(bare, ADMISSION, 3))
    bare.api.request("PATCH", f"{DEPLOYMENTS}/{ADMISSION}", {"spec": {"replicas": 2}})
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), 2)
    bare.api.request("PATCH", f"{DEPLOYMENTS}/{ADMISSION}/status", {"status": counts})
    assert checks().order(change(bare, ADMISSION, 1.5)) is Order.IN_TURN


def test_no_flag_makes_two_instances_work_at_once(bare, checks):
    bare.master()
    electing = json.loads(json.dumps(volcano.deployment(SCHEDULER)).replace("elect=false", "elect=true"))
    bare.deploy(electing, volcano.deployment(CONTROLLERS, "upstream"))
    assert checks().order(change(bare, SCHEDULER, v="4")) is Order.BESIDE
    for one in (
        change(bare, SCHEDULER, leader_elect="false"),
        change(bare, SCHEDULER, leader_elect_resource_name="another"),
        change(bare, CONTROLLERS, leader_elect="true"),
    ):
        assert checks().order(one) is Order.STOP_FIRST

    template = electing["spec"]["template"]
    standby = {"metadata": {**template["metadata"], "name": "standby"}, "spec": {**template["spec"], "nodeName": "m1"}}
    bare.api.request("POST", PODS, standby)
    bare.api.request("PATCH", f"{PODS}/standby/status", {"status": {"phase": "Running"}})
    with pytest.raises(NpuopsError, match="election that it holds with kube-system/standby"):
        checks().order(change(bare, SCHEDULER, leader_elect="false"))
    bare.api.request("PATCH", f"{DEPLOYMENTS}/{SCHEDULER}", {"spec": {"replicas": 2}})
    with pytest.raises(NpuopsError, match="would have 2 replicas and no leader election"):
        checks().order(change(bare, SCHEDULER, leader_elect="false"))


def test_check_mode_counts_the_labels_and_taints_that_the_same_run_sets(bare):
    bare.master(labels={"node-role.kubernetes.io/control-plane": ""})
    bare.deploy(volcano.deployment(SCHEDULER))
    arguments = "site.yml", "--check", "--tags=worker_labels,volcano_sizing"
    variables = {"inventory": {"master": {"hosts": {"m1": {}}}}, "worker_labels_detect": False}
    assert "requests.cpu 5500m -> 20000m" in bare.playbook(*arguments, **variables).succeeded().text
    tainted = bare.playbook(*arguments, worker_labels_taints=["pool=control:NoSchedule"], **variables)
    assert "m1: it has the taint pool" in tainted.failed().text
