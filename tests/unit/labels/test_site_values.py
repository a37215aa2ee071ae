import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._inventory.inventory import Identity
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.model import Host, Node, NodePlan
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.site_plan import plan_site_values
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.site_values import (
    SiteValues,
    declared_values,
    read_record,
    record_text,
)
from hypothesis import given
from hypothesis import strategies as st

LABELS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "1", "2"]))


@pytest.mark.parametrize(
    ("labels", "taints", "message"),
    [
        ({"a/b/c": "1"}, [], "has the key"),
        ({"Example.org/a": "1"}, [], "has the key"),
        ({"a" * 64: "1"}, [], "has the key"),
        ({"a": "-1"}, [], "the value"),
        ({"a": "1\n"}, [], "the value"),
        ({"a": True}, [], "in quotes"),
        ({"a": 1.10}, [], "in quotes"),
        ({"accelerator": "x"}, [], "MindCluster's label"),
        ({}, ["a=b"], "key=value:Effect"),
        ({}, ["a=b:noschedule"], "key=value:Effect"),
        ({}, [":NoSchedule"], "has the key"),
        ({}, ["a=1:NoSchedule", "a=2:NoSchedule"], "two values"),
    ],
)
def test_what_kubernetes_would_refuse_or_yaml_has_changed_is_refused(labels, taints, message):
    with pytest.raises(NpuopsError, match=message):
        declared_values(labels, taints)


def test_a_record_of_format_1_opens_and_a_later_one_does_not():
    text = '{"format": 1, "labels": {"a": "1"}, "taints": {"b:NoSchedule": ""}}'
    assert read_record(text) == declared_values({"a": 1, "c": None}, ["b:NoSchedule"])
    assert read_record(text.replace("1,", "2,")) is read_record("[") is None


@given(LABELS, st.lists(LABELS, max_size=4))
def test_after_any_runs_a_node_is_left_with_exactly_the_labels_of_others(theirs, declarations):
    def planned(node, declared):
        plan = NodePlan(Host(Identity("n"), site_values=SiteValues(declared)), node)
        plan_site_values(plan, node)
        return plan

    node = Node("n", theirs, "arm64")
    for declared in [*declarations, {}]:
        plan = planned(node, declared)
        node = Node("n", plan.after, "arm64", recorded=read_record(record_text(plan.record)))
        assert node.labels == declared | theirs
        assert not planned(node, declared).needs_patch
