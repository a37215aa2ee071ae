from dataclasses import replace

from ansible_collections.npuops.cluster.plugins.plugin_utils._control_plane.preview import restarts
from ansible_collections.npuops.cluster.plugins.plugin_utils._control_plane.roll import describe, rounds
from ansible_collections.npuops.cluster.plugins.plugin_utils._control_plane.schedule import Schedule
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.request import Request
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.hosts import Host
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.summary import summarise

from tests.unit.static_pod.manifests import KUBEADM

BOTH = ("etcd", "kube-apiserver")
CHANGE = dict.fromkeys(BOTH, Request({"v": ["2"]}, {}))


def host(name, running=True, **etcd):
    process = {"flags": {}, "cgroup": {}} if running else None
    pods = {c: {"path": c, "content": KUBEADM.replace("kube-apiserver", c), "process": process} for c in BOTH}
    return Host(name, pods, {"serves": running, **etcd}, api_server_serves=running)


def paths(step):
    return [manifest["path"] for manifest in step["manifests"]]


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


def test_without_a_quorum_every_etcd_goes_first_and_only_the_last_must_serve():
    hosts = [host(name, running=False) for name in "abc"]
    steps = Schedule(hosts, "abc", True, 60, {}).steps(*rounds(hosts, dict.fromkeys("abc", CHANGE)))
    assert [(*paths(step), step["rolling"]["before_quorum"]) for step in steps["turns"]] == [
        ("etcd", True),
        ("etcd", True),
        ("etcd", False),
    ]
    assert [*paths(step) for step in steps["late_turns"]] == ["kube-apiserver"] * 3


def test_a_batch_checks_every_host_and_changes_only_its_own():
    hosts = [host(name) for name in "abc"]
    steps = Schedule(hosts, ["b"], False, 60, {"b": "/s"}).steps(*rounds(hosts, {"a": {}, "b": CHANGE, "c": CHANGE}))
    assert [(step["host"], step["runner"]) for step in steps["checks"]] == [("b", "b"), ("c", "b")]
    (turn,) = steps["turns"]
    assert (turn["host"], turn["rolling"]["hold_seconds"], turn["rolling"]["snapshot_dir"]) == ("b", 60, "/s")


def test_the_summary_says_each_thing_once():
    plan = {"control_plane_plan": {"changed": False, "lines": ["same"], "problems": []}}
    labels = {"worker_labels": {"changed": True, "lines": ["a\nb"], "problems": ["w1: lost"]}}
    text = "Control plane: no change\n  same\nLabels: changed\n  a\n  b"
    assert summarise([{**labels, **plan}, plan]) == (text, ["w1: lost"])


def test_the_plan_says_what_the_clients_of_a_moving_address_see():
    hosts = [replace(host("a"), address_holder="kube-vip"), host("b")]
    first, second = restarts(rounds(hosts, {"a": CHANGE, "b": CHANGE})[0], [0, 0], masters=3)
    assert "If kube-vip holds the cluster's address there" in first.effect
    assert second.effect == "The other masters serve."
