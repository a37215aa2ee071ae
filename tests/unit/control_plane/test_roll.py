from ansible_collections.npuops.cluster.plugins.plugin_utils.control_plane.roll import Host, describe, reverting, rounds
from ansible_collections.npuops.cluster.plugins.plugin_utils.static_pod.request import Request
from ansible_collections.npuops.cluster.plugins.plugin_utils.summary import summarise

from tests.unit.static_pod.manifests import KUBEADM

BOTH = ("etcd", "kube-apiserver")
CHANGE = dict.fromkeys(BOTH, Request({"v": ["2"]}, {}))


def host(name, running=True, originals=None, **etcd):
    process = {"flags": {}, "cgroup": {}} if running else None
    pods = {c: {"path": c, "content": KUBEADM.replace("kube-apiserver", c), "process": process} for c in BOTH}
    return Host(name, pods, etcd, originals or {})


def order(turns):
    return [(turn.host.name, *turn.requests) for turn in turns]


def test_down_first_then_followers_then_the_leader_and_only_who_changes():
    hosts = [host("leader", leader=True), host("follower"), host("done"), host("down", running=False)]
    first, second = rounds(hosts, {**{one.name: CHANGE for one in hosts}, "done": {"etcd": Request({"v": []}, {})}})
    assert (order(first), second) == ([("down", *BOTH), ("follower", *BOTH), ("leader", *BOTH)], [])


def test_under_nospace_the_api_servers_wait_for_etcd():
    first, second = rounds([host("a", nospace=True), host("b")], {"a": CHANGE, "b": CHANGE})
    assert order(first + second) == [("a", "etcd"), ("b", "etcd"), ("a", "kube-apiserver"), ("b", "kube-apiserver")]


def test_a_single_master_is_told_of_its_outage():
    turns = rounds([host("a")], {"a": CHANGE})[0]
    assert "briefly down" in describe(turns, masters=1)
    assert "briefly down" not in describe(turns, masters=3)


def test_a_revert_keeps_a_quota_that_the_file_has_outgrown():
    originals = {"etcd": {"flags": {"quota-backend-bytes": [], "v": []}, "requests": {"cpu": "100m"}}}
    requests, kept = reverting(host("a", originals=originals, largest_database=3 << 30), BOTH)
    assert requests == {"etcd": Request({"v": []}, {"requests": {"cpu": "100m"}, "limits": {}})}
    assert kept == "a quota of 2.0 GiB leaves too little room above a member's file of 3.0 GiB"
    requests, kept = reverting(host("a", originals=originals, largest_database=1 << 30), BOTH)
    assert (list(requests["etcd"].flags), kept) == (["quota-backend-bytes", "v"], None)


def test_the_summary_says_each_thing_once():
    plan = {"control_plane_plan": {"changed": False, "lines": ["same"], "problems": []}}
    labels = {"worker_labels": {"changed": True, "lines": ["a\nb"], "problems": ["w1: lost"]}}
    text = "Control plane: no change\n  same\nLabels: changed\n  a\n  b"
    assert summarise([{**labels, **plan}, plan]) == (text, ["w1: lost"])
