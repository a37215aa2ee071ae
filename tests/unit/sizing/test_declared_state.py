"""What this collection set follows the variables, up and down. What others set is never lowered."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.cluster import Overrides, parse_reserve
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.declared import present, rewritten
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.plan import make_plan
from hypothesis import given, settings

from tests.unit.sizing.test_plan import (
    API,
    CARDS,
    GI,
    READS,
    SCHEDULER,
    VENDOR,
    applied,
    asks,
    clusters,
    figures,
    master,
    plan_of,
)


def recorded(plan):
    """The cluster after a run, with the record that the run leaves."""

    def record(name, host, component):
        ours = dict(component.ours)
        for value in plan.target(name, host).changes:
            key = value.section, value.name
            if ours.setdefault(key, value.present) == present(component, key):
                del ours[key]
        return replace(component, ours=ours)

    return rewritten(applied(plan), record)


def without_overrides(cluster):
    return rewritten(cluster, lambda _name, _host, one: replace(one, overrides=Overrides()))


def changes(cluster):
    return [(target.component, value) for target in make_plan(cluster).targets for value in target.changes]


@settings(max_examples=100)
@given(clusters(overridden=True), CARDS)
def test_the_result_is_that_of_the_last_variables_alone(cluster, cards):
    tuned = recorded(make_plan(cluster))
    assert changes(tuned) == []
    later = recorded(make_plan(replace(without_overrides(tuned), cards=cards)))
    direct = applied(make_plan(replace(without_overrides(cluster), cards=cards)))
    assert figures(later) == figures(direct)
    assert changes(later) == []


def test_a_removed_flag_goes_back_to_what_it_was():
    tuned = recorded(plan_of(master(api={"flags": {"v": "2"}, **asks({"v": 4, "event-ttl": "2h", READS: 30000})})))
    planned = {value.name: value.planned for _component, value in changes(without_overrides(tuned))}
    assert planned == {"v": "2", "event-ttl": None, READS: "20000"}


def test_an_inventory_with_fewer_workers_than_the_cluster_lowers_nothing():
    assert changes(replace(recorded(plan_of()), cards=0, cards_of_nodes=10_000)) == []


def test_room_is_left_for_the_sites_pods_and_a_new_one_restarts_nothing():
    crowded = master(guests={"cpu": 30_000})
    assert sum(size for key, size in figures(applied(plan_of(crowded))).items() if key[1] == "cpu") <= 66_000
    tuned = recorded(plan_of())
    assert changes(replace(tuned, machines=(replace(tuned.machines[0], guests=crowded.guests),))) == []


def test_an_explicit_reserve_stands_in_place_of_the_computed_one():
    tuned = recorded(plan_of(master(guests={"cpu": 30_000}, reserve={"cpu": 0})))
    assert figures(tuned)[("m1", API), "cpu"] == 35_000
    smaller = replace(tuned, machines=(replace(tuned.machines[0], reserve=parse_reserve({"cpu": 50})),))
    assert sum(size for key, size in figures(applied(make_plan(smaller))).items() if key[1] == "cpu") <= 46_000


@pytest.mark.parametrize(
    ("reserve", "message"), [({"cpus": 1}, "has the key 'cpus'"), ({"memory": 8}, "a unit"), (4, "is 4")]
)
def test_a_bad_reserve_is_refused(reserve, message):
    with pytest.raises(NpuopsError, match=f"npuops_reserve.*{message}"):
        parse_reserve(reserve)
    assert parse_reserve({"memory": "8Gi"}) == {"memory": 8 * GI}


@pytest.mark.parametrize(("masters", "pods"), [(1, 2), (3, 1)])
def test_a_scheduler_that_elects_a_leader_has_room_for_its_next_pod(masters, pods):
    volcano = {**VENDOR, SCHEDULER: replace(VENDOR[SCHEDULER], elects_leader=True)}
    after = applied(plan_of(*(master(f"m{number}") for number in range(masters)), volcano=volcano))
    scheduler = after.deployments[SCHEDULER].request("cpu")
    others = sum(part.request("cpu") for part in (*after.machines[0].static_pods.values(), *after.deployments.values()))
    assert others + (pods - 1) * scheduler <= after.machines[0].room("cpu")
    assert (scheduler == 20_000) == (masters > 1)
