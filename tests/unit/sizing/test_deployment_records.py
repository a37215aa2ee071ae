"""From the plan to a Deployment's patch and back, with the records of this release and of earlier ones."""

import json
from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._components.table import DEPLOYMENTS
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.cluster import parse_overrides
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.deployment import ORIGINAL, UNPROVEN, Deployment
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.deployments import read_deployment
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.fit import pod_requests
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout import patches
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.change import Change, Order, Watch
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.coming import Coming
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.helm import helm_values
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.planned import planned_setup
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab import volcano
from tests.lab.volcano import ADMISSION, CLUSTERD, CONTROLLERS, OPERATOR, SCHEDULER
from tests.unit.sizing.test_plan import master, plan_of

ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}


def deployed(name, shape="vendor", script=None, **annotations):
    body = volcano.deployment(name, shape)
    body["metadata"].update(generation=1, namespace=volcano.namespace_of(name), annotations=annotations)
    body["spec"].update(strategy=ROLLING, progressDeadlineSeconds=600, minReadySeconds=0)
    if script:
        body["spec"]["template"]["spec"]["containers"][0]["args"][-1] = script
    return Deployment(name, body)


def plan_for(deployment, flags=None, cards=10_000, cores=96):
    name = deployment.component
    component = read_deployment(deployment, [], parse_overrides(DEPLOYMENTS[name].prefix, flags, None))
    return plan_of(master(cores=cores, admits=frozenset([name])), cards=cards, volcano={name: component})


def changed(deployment, setup, reverting=False):
    order = Order.BESIDE if deployment.row.is_webhook else Order.STOP_FIRST
    pace = Change(deployment, setup, Watch()).pace(order)
    return patches.after(deployment, patches.change(deployment, setup, pace, reverting))


def settled(deployment):
    return patches.after(deployment, patches.settle(deployment))


def sized(deployment, flags=None, **cluster):
    return settled(changed(deployment, planned_setup(deployment, plan_for(deployment, flags, **cluster))))


FLAGS = st.dictionaries(st.sampled_from(["v", "worker-threads", "logtostderr"]), st.sampled_from([None, 9, "a $b"]))
RUNS = st.lists(st.tuples(FLAGS, st.sampled_from([8, 5000, 10_000, 40_000])), min_size=1, max_size=3)


@settings(max_examples=40)
@given(st.sampled_from([SCHEDULER, CONTROLLERS, ADMISSION, OPERATOR, CLUSTERD]), st.booleans(), RUNS)
def test_any_runs_are_stable_and_can_be_undone_and_reverted_exactly(name, is_vendors, runs):
    now = first = deployed(name, "vendor" if is_vendors else "upstream")
    for flags, cards in runs:
        unproven = changed(now, planned_setup(now, plan_for(now, flags, cards)))
        assert settled(patches.after(unproven, patches.undo(unproven))).body == now.body
        now = settled(unproven)
        assert now.has(planned_setup(now, plan_for(now, flags, cards)))
    assert settled(changed(now, now.reverted(), reverting=True)).body == first.body


@pytest.mark.parametrize(
    ("script", "cards", "expected"),
    [
        ("/vc-controller-manager -v=2 2>&1", 10_000, "-v=2 --kube-api-qps=500 --kube-api-burst=1000 2>&1"),
        ("/vc-controller-manager --kube-api-qps=800 --kube-api-burst=800", 10_000, "qps=800 --kube-api-burst=800"),
        ("/vc-controller-manager --kube-api-qps=800 --kube-api-burst=800", 40_000, "qps=1000 --kube-api-burst=2000"),
        ("/vc-controller-manager --kube-api-qps=$QPS", 10_000, "manager --kube-api-qps=$QPS"),
        ("/vc-controller-manager $FLAGS", 10_000, "manager $FLAGS"),
    ],
)
def test_a_rate_is_raised_only_where_it_is_seen_to_be_lower(script, cards, expected):
    assert sized(deployed(CONTROLLERS, script=script), cards=cards).container["args"][1].endswith(expected)


def test_a_deployment_that_has_no_room_gets_no_rate():
    before = deployed(CONTROLLERS, script="/vc-controller-manager")
    assert sized(before, cores=2).has(before.setup)


def test_what_somebody_else_set_is_what_a_removed_override_goes_back_to():
    ours = sized(deployed(CONTROLLERS), {"v": 4})
    theirs = ours.having(replace(ours.setup, line=ours.command.edited({"v": "1", "new": "2"})))
    assert theirs.command.on(theirs.reverted().line).flags["v"] == "1"
    assert sized(sized(theirs, {"v": 5})).command.line == theirs.command.line


@pytest.mark.parametrize(
    ("name", "script", "flags", "message"),
    [
        (SCHEDULER, "/start.sh", {"v": 4}, "takes flags from a script"),
        (SCHEDULER, "/vc-scheduler $MORE", {"v": None}, "takes flags from a script"),
        (SCHEDULER, None, {"leader-elect": "yes"}, "Give it true or false"),
        (CONTROLLERS, None, {"kube-api-qps": "fast"}, "a number of requests"),
        (CONTROLLERS, None, {"kube-api-burst": 0}, "a whole number above 0"),
        (CONTROLLERS, None, {"kube-api-qp": 5}, "Did you mean kube-api-qps"),
        (OPERATOR, None, {"kube-api-burst": 5}, "Did you mean kubeApiBurst"),
        (OPERATOR, None, {"kubeApiQps": 10_001}, "up to 10000"),
        (OPERATOR, None, {"leader-elect": True}, "holds no leader election"),
        (ADMISSION, None, {"port": 9443}, "through its Service"),
    ],
)
def test_an_explicit_flag_that_cannot_work_is_refused(name, script, flags, message):
    with pytest.raises(NpuopsError, match=message):
        sized(deployed(name, script=script), flags)


def test_a_plan_for_other_values_is_refused():
    before = deployed(CONTROLLERS)
    edited = before.having(before.merged({}, {"kube-api-qps": "900"}))
    with pytest.raises(NpuopsError, match="--kube-api-qps is 900 now, and was 800 when the plan was made"):
        planned_setup(edited, plan_for(before))


def test_both_records_of_format_1_open_whole():
    shipped = deployed(SCHEDULER)
    values = {f"{section}.cpu": {"original": "5500m", "applied": "8"} for section in ("requests", "limits")}
    earlier, applied = (shipped.merged({"requests": {"cpu": cpu}, "limits": {"cpu": cpu}}, {}) for cpu in ("8", "20"))
    original = {"format": 1, "values": values}
    previous = {"resources": earlier.resources, "strategy": ROLLING, "original": original}
    records = {
        ORIGINAL: {"format": 1, "values": {key: {**one, "applied": "20"} for key, one in values.items()}},
        UNPROVEN: {"format": 1, "applied": applied.resources, "previous": previous},
    }
    left = deployed(SCHEDULER, **{key: json.dumps(record) for key, record in records.items()}).having(applied)
    left.body["spec"]["strategy"] = {"type": "Recreate"}

    assert settled(left).body["spec"] == shipped.having(applied).body["spec"]
    for unproven in (left, changed(left, left.merged({}, {"v": "9"}))):
        undone = settled(patches.after(unproven, patches.undo(unproven)))
        assert (undone.body["spec"], undone.record(ORIGINAL)) == (shipped.having(earlier).body["spec"], original)
    assert sized(settled(left), {"v": 9}).reverted() == shipped.setup


def test_helm_values_for_mindclusters_volcano_use_its_chart():
    after = sized(deployed(CONTROLLERS, **{"meta.helm.sh/release-name": "mindcluster"}), cards=40_000)
    values = dict(line.strip().split(": ", 1) for line in helm_values(after).splitlines()[1:])
    assert {key: json.loads(value) for key, value in values.items()} == {
        "ascend-for-volcano.controller.resources": after.resources,
        "ascend-for-volcano.controller.args": after.container["args"],
    }


def test_a_strangers_pod_with_the_same_label_is_not_the_operators():
    def pod(replica_set):
        labels = {"app": "controller-manager", "pod-template-hash": "5d8"}
        return {"metadata": {"namespace": "mindx-dl", "labels": labels, "ownerReferences": [{"name": replica_set}]}}

    assert [deployed(OPERATOR).owns(pod(f"{name}-5d8")) for name in (OPERATOR, "infer-operator")] == [True, False]


def test_a_preview_counts_a_static_pod_at_its_planned_size():
    metadata = {"name": "etcd-m1", "annotations": {"kubernetes.io/config.mirror": "x"}}
    pods = [{"metadata": metadata, "spec": {"nodeName": "m1", "containers": [{"name": "etcd"}]}}]
    coming = Coming(resources={"m1": {"etcd": {"requests": {"cpu": "20"}}}})
    assert [pod_requests(coming.pods(node, pods)[0]["spec"])["cpu"] for node in ("m1", "m2")] == [20_000, 0]
