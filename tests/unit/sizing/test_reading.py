"""What the plan makes of a container and of its namespace."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.cluster import Overrides, Quota
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.election import elects_leader
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.environment import expanded_flags
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.load import component_of
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.namespace import allowed
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.plan import make_plan
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.sizing.test_plan import ETCD, QUOTA, SCHEDULER, applied, clusters, master, outcome, plan_of


@pytest.mark.parametrize(
    ("tag", "line", "expected"),
    [
        ("v1.7.0", "/vc-scheduler -v=2 2>&1", False),
        ("v1.8.0", "umask 027;/vc-scheduler -v=2 2>&1", True),
        ("v1.7.0-v26.1.0", "/vc-scheduler", False),
        ("v1.12.0-v26.1.0@sha256:1.2.3", "/vc-controller-manager", True),
        ("v7.1.8", "/vc-scheduler", None),
        ("latest", "/vc-scheduler", None),
        ("v1.9.0", "/start.sh", None),
        ("v1.9.0", "/vc-scheduler $FLAGS", None),
        ("v1.9.0", "/vc-scheduler --leader-elect=$(ELECT)", None),
        ("v1.9.0", "/vc-scheduler --leader-elect --leader-elect=false;", False),
        ("v1.4.0", "/vc-scheduler --leader-elect-resource-name=x", False),
        ("latest", "/vc-scheduler --leader-elect 2>&1", True),
    ],
)
def test_an_election_is_read_from_the_flag_or_else_from_the_version(tag, line, expected):
    container = {"image": f"10.1.9.0:5000/vc:{tag}", "command": ["/bin/ash"], "args": ["-c", line]}
    assert elects_leader(container) is expected


def test_variables_are_expanded_as_the_kubelet_does():
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)0$(C)"}, {"name": "C", "value": "--c=3"}]
    container = {"command": ["etcd", "--a=$$$(A)", "--b=$(B)", "$(C)"], "env": env}
    assert expanded_flags(container) == {"a": "$1", "b": "10$(C)", "c": "3"}


@pytest.mark.parametrize(("prefix", "is_planned"), [(None, False), ("ETCD_", False), ("OTHER_", True)])
def test_etcd_gets_no_flag_that_envfrom_may_set(prefix, is_planned):
    member = component_of({"command": ["etcd"], "envFrom": [{"prefix": prefix}]}, {}, Overrides())
    assert (QUOTA in plan_of(master(static_pods={ETCD: member})).target(ETCD, "m1").flags) == is_planned


@pytest.mark.parametrize(
    ("rule", "own", "limits", "planned"),
    [
        ({"defaultRequest": {"cpu": "30"}}, {}, {}, None),
        ({"min": {"cpu": "25"}}, {"requests": {"cpu": "1"}}, {}, "25000m"),
        ({"maxLimitRequestRatio": {"cpu": "1.5"}}, {"requests": {"cpu": "1"}}, {"cpu": 36_000}, "24000m"),
        ({"max": {"cpu": "2"}}, {"requests": {"cpu": "4"}}, {}, "4000m"),
    ],
)
def test_a_limit_range_never_lowers_a_request(rule, own, limits, planned):
    container, overrides = {"name": SCHEDULER, "resources": own}, Overrides(limits=limits)
    bounds = allowed([{"type": "Container", **rule}], {"containers": [container]}, SCHEDULER, overrides)
    plan = plan_of(volcano={SCHEDULER: replace(component_of(container, {}, overrides), allowed=bounds)})
    assert plan.target(SCHEDULER).resources["requests"].get("cpu") == planned


@given(clusters(), st.integers(1, 30_000), st.integers(0, 40_000), st.integers(1, 2))
def test_what_grows_stays_within_the_namespace_and_then_stays_put(cluster, most, left, replicas):
    spec, rule = {"containers": [{"name": SCHEDULER}]}, {"type": "Container", "max": {"cpu": f"{most}m"}}
    bounds = allowed([rule], spec, SCHEDULER, Overrides())
    parts = {name: replace(part, allowed=bounds) for name, part in cluster.deployments.items()}
    quota = Quota("site", "requests", "cpu", left, dict.fromkeys(parts, replicas))
    plan = make_plan(replace(cluster, deployments=parts, quotas=(quota,)))
    after = applied(plan)
    old, new = ([part.request("cpu") for part in side.values()] for side in (parts, after.deployments))
    assert all(before <= now <= max(before, most) for before, now in zip(old, new, strict=True))
    assert new == old or replicas * sum(new) <= left
    assert outcome(make_plan(after)) == outcome(plan)
