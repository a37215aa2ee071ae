import json

import pytest

from tests.lab.labels import MASTER, worker

testinfra_hosts = ["ansible://master"]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("master1", MASTER),
        ("worker1", worker("atlas_800t_a2") | {"team": "vision"}),
        ("worker2", worker("atlas_200t_a2_box16", "amd64")),
        ("worker3", worker("atlas_310p")),
    ],
)
def test_a_node_has_exactly_its_labels(host, node, expected):
    shown = host.check_output("kubectl --kubeconfig /etc/kubernetes/admin.conf get node %s -o json", node)
    labels = json.loads(shown)["metadata"]["labels"]
    kubernetes_own = ("kubernetes.io/", "beta.kubernetes.io/", "node.kubernetes.io/", "node-role.kubernetes.io/control")
    assert {key: value for key, value in labels.items() if not key.startswith(kubernetes_own)} == expected


def test_each_workers_hardware_is_on_record_against_what_its_kubelet_reports(host):
    nodes = json.loads(host.check_output("kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes -o json"))["items"]
    records = [node["metadata"]["annotations"].get("npuops.cluster/hardware") for node in nodes]
    chips = {record["host"]: record["npu"]["chip_count"] for record in map(json.loads, filter(None, records))}
    assert chips == {"worker1": 8, "worker2": 16, "worker3": 4}
