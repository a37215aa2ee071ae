import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.election import elects_leader
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.fit import pod_requests
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.placement import obstacle, selects

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def container(cpu, section="requests", **rest):
    return {"resources": {section: {"cpu": cpu}}, **rest}


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [container("1"), container("500m", "limits"), {}]}, 1500),
        ({"containers": [container("1")], "initContainers": [container("3"), container("2")]}, 3000),
        ({"containers": [container("1")], "initContainers": [container("2", restartPolicy="Always")]}, 3000),
        ({"containers": [{}], "initContainers": [container("2", restartPolicy="Always"), container("3")]}, 5000),
        ({"containers": [container("1")], "overhead": {"cpu": "250m"}, "resources": {"requests": {"cpu": "4"}}}, 4250),
    ],
)
def test_a_pods_requests_are_counted_as_kubernetes_counts_them(spec, millicores):
    assert pod_requests(spec)["cpu"] == millicores


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--leader-elect"], True),
        (["-c", "umask 027; /vc-scheduler --leader-elect=true -v=2 2>&1"], True),
        (["-c", "/vc-scheduler --leader-elect=false"], False),
        (["--leader-elect=true", "--leader-elect=false"], False),
        (["--leader-elect-resource-namespace=volcano-system"], None),
        (["--leader-elect=$(ELECT)"], None),
    ],
)
def test_with_no_version_only_the_flag_shows_an_election(words, expected):
    assert elects_leader({"args": words}) is expected


@pytest.mark.parametrize(
    ("operator", "values", "expected"),
    [
        ("In", ["3"], True),
        ("NotIn", ["3"], False),
        ("Exists", [], True),
        ("DoesNotExist", [], False),
        ("Gt", ["2"], True),
    ],
)
def test_node_affinity_sees_the_labels_that_are_coming(operator, values, expected):
    term = {"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}
    spec = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}
    assert selects(spec, {"metadata": {"name": "m1"}}, {"rack": "3"}) is expected


TAINTED = {"spec": {"taints": [{"key": "master", "effect": "NoSchedule"}]}}
TERMS = {REQUIRED: [{"labelSelector": {"matchLabels": {"app": "web"}}}]}


@pytest.mark.parametrize(
    ("spec", "node", "expected"),
    [
        ({}, TAINTED, "it has the taint master"),
        ({"tolerations": [{"operator": "Exists"}]}, TAINTED, None),
        ({"tolerations": [{"key": "master", "effect": "NoExecute"}]}, TAINTED, "it has the taint master"),
        ({}, {"spec": {"unschedulable": True}}, "it is cordoned"),
        ({}, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, "it is not Ready"),
        ({"containers": [{"ports": [{"hostPort": 80}]}]}, {}, "web holds its host port"),
        ({"affinity": {"podAntiAffinity": TERMS}}, {}, "its anti-affinity keeps it from web"),
        ({"affinity": {"podAffinity": TERMS}}, {}, None),
    ],
)
def test_what_keeps_a_pod_off_a_node(spec, node, expected):
    web = {"hostNetwork": True, "containers": [{"ports": [{"containerPort": 80}]}]}
    pods = [{"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": web}]
    assert obstacle({"containers": [], **spec}, node, pods) == expected
