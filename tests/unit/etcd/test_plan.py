from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.plan import (
    Policy,
    make_plan,
    quota_obstacles,
    under_quota,
    version_flaw,
)
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.survey import Member, Survey
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from hypothesis import given
from hypothesis import strategies as st

MIB = 1 << 20
GIB = 1 << 30
POLICY = Policy("worthwhile", False, 16 * MIB, 25)
DOWN = {"url": "", "fault": NpuopsError("Cannot reach it", "Start it.")}


def cluster(*changes, alarm=None, **shared):
    """One member for each dict of changes, or three. The first leads."""
    base = {"url": "https://m", "version": "3.5.16", "size": GIB, "in_use": GIB // 4, "quota": 2 * GIB, **shared}
    members = [
        Member(number, f"m{number}", leader=number == 1, **{**base, **change})
        for number, change in enumerate(changes or [{}] * 3, 1)
    ]
    return Survey(1, 100, tuple(members), frozenset({(1, alarm)} if alarm else ()))


def names(plan):
    return [member.name for member in plan.defrag]


@pytest.mark.parametrize(
    ("size", "in_use", "wanted"),
    [(64, 48, True), (64, 49, False), (20, 5, False), (1000, 800, False), (0, 0, False), (10, 11, False)],
)
def test_both_thresholds_must_be_met(size, in_use, wanted):
    assert make_plan(cluster(size=size * MIB, in_use=in_use * MIB), POLICY, {}).acts is wanted


@pytest.mark.parametrize(
    ("mode", "roomy", "near", "alarmed"),
    [("worthwhile", 3, 3, 3), ("near_quota", 0, 3, 3), ("nospace", 0, 0, 3), ("never", 0, 0, 0)],
)
def test_what_each_mode_defragments(mode, roomy, near, alarmed):
    surveys = cluster(), cluster(quota=GIB * 6 // 5), cluster(quota=GIB, alarm="NOSPACE")
    plans = [make_plan(survey, replace(POLICY, defrag=mode), {}) for survey in surveys]
    assert [len(plan.defrag) for plan in plans] == [roomy, near, alarmed]


def test_the_smallest_quota_keeps_the_alarm_on():
    survey = cluster({}, {}, {"quota": GIB}, alarm="NOSPACE")
    plan = make_plan(survey, replace(POLICY, defrag="never"), {})
    assert not plan.acts
    assert "m3 1.0 GiB of 1.0 GiB" in str(plan.refusals[0])


def test_a_full_learner_is_named_as_the_reason():
    survey = cluster({}, {"learner": True, "quota": GIB}, alarm="NOSPACE")
    assert "a learner is at its quota" in str(quota_obstacles(survey, defragmented=True)[0])


def test_a_quota_that_is_off_is_never_near():
    plan = make_plan(cluster(quota=None, alarm="NOSPACE"), replace(POLICY, defrag="near_quota"), {})
    assert (plan.compact, plan.defrag, plan.disarm) == (False, (), True)


@pytest.mark.parametrize("version", ["3.3.27", "3.4.0", "3.4.3", "3.5.0", "3.5.0-rc.1", "3.5.5", "", "unknown"])
def test_unsafe_versions(version):
    assert version_flaw(version)
    plan = make_plan(cluster({}, {"version": version}, {}), POLICY, {})
    assert (plan.acts, len(plan.refusals)) == (False, 1)


@pytest.mark.parametrize("version", ["3.4.4", "3.4.37", "3.5.6", "3.5.10", "3.6.0", "3.6.5"])
def test_safe_versions(version):
    assert names(make_plan(cluster(version=version), POLICY, {})) == ["m2", "m3", "m1"]


def test_an_unsafe_version_with_nothing_to_reclaim_is_no_refusal():
    assert make_plan(cluster(version="3.4.3", in_use=GIB), POLICY, {}).refusals == ()


def test_a_lagging_voter_is_refused_and_a_dead_learner_is_not():
    assert "m2 is lagging by 5000" in str(make_plan(cluster({}, {"lag": 5000}, {}), POLICY, {}).refusals[0])
    assert names(make_plan(cluster({}, {"learner": True, **DOWN}), POLICY, {})) == ["m1"]


def test_under_nospace_the_disk_is_judged_after_the_compaction():
    survey, free = cluster(in_use=GIB, quota=GIB, alarm="NOSPACE"), {2: 500 * MIB}
    assert make_plan(survey, POLICY, free).compact
    assert "m2 lacks room" in str(make_plan(survey, POLICY, free, compacted=True).refusals[0])


@pytest.mark.parametrize(
    ("others", "costs"),
    [([], True), ([{}], True), ([{}, {}], False), ([{}, DOWN], True), ([{}, {"learner": True}], True)],
)
def test_whether_stopping_a_member_costs_quorum(others, costs):
    survey = cluster({}, *others)
    assert survey.costs_quorum(survey.members[0]) is costs


sizes = st.sampled_from([0, 10 * MIB, 100 * MIB, GIB, 2 * GIB])
usually = st.sampled_from([False] * 7 + [True])
changes = st.fixed_dictionaries(
    {
        "size": sizes,
        "in_use": sizes,
        "quota": st.sampled_from([None, GIB, 2 * GIB, 8 * GIB]),
        "learner": usually,
        "lag": usually.map(lambda lagging: 5000 * lagging),
        "version": usually.map(lambda unsafe: "3.5.2" if unsafe else "3.6.5"),
    }
)


@given(
    members=st.lists(changes, min_size=1, max_size=5),
    alarm=st.sampled_from([None, "NOSPACE", "NOSPACE", "CORRUPT"]),
    mode=st.sampled_from(["worthwhile", "near_quota", "nospace", "never"]),
    compact=usually,
    free=st.dictionaries(st.integers(1, 5), sizes, max_size=2),
)
def test_no_plan_is_unsafe(members, alarm, mode, compact, free):
    survey = cluster(*members, alarm=alarm)
    plan = make_plan(survey, replace(POLICY, defrag=mode, compact=compact), free)
    if alarm == "CORRUPT" or survey.unhealthy:
        assert plan.refusals
        assert not plan.acts
    assert not plan.compact or compact or alarm == "NOSPACE"
    assert not any(member.leader for member in plan.defrag[:-1])
    for member in plan.defrag:
        assert (member.learner, member.version) == (False, "3.6.5")
        assert plan.compact or free.get(member.id, float("inf")) > member.in_use
    assert not plan.disarm or plan.defrag or all(map(under_quota, survey.members))
    assert alarm != "NOSPACE" or plan.disarm or plan.refusals
    assert plan.reasons.keys() == {member.id for member in survey.members}
