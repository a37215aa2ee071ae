from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._host.quantity import amount
from ansible_collections.npuops.cluster.plugins.plugin_utils._components.row import GI, MI
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.cluster import (
    Cluster,
    Component,
    Machine,
    parse_overrides,
)
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.flags import MEMORY_PER_SEAT
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.plan import make_plan
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.tiers import RESOURCES
from hypothesis import given, settings
from hypothesis import strategies as st

API, ETCD, SCHEDULER, CONTROLLERS = "kube-apiserver", "etcd", "volcano-scheduler", "volcano-controllers"
READS, WRITES, QUOTA = "max-requests-inflight", "max-mutating-requests-inflight", "quota-backend-bytes"
MODE, RETENTION = "auto-compaction-mode", "auto-compaction-retention"
VOLCANO = (SCHEDULER, CONTROLLERS)
VENDOR = {
    SCHEDULER: Component({"cpu": 5500, "memory": 4 * GI}, {"cpu": 5500, "memory": 8 * GI}),
    CONTROLLERS: Component({"cpu": 2000, "memory": 3 * GI}, {"cpu": 2000, "memory": 3 * GI}),
}
UPSTREAM = {SCHEDULER: Component(), CONTROLLERS: Component()}


def master(name="m1", cores=96, memory=256, api=None, etcd=None, **rest):
    pods = {
        API: replace(Component({"cpu": 250}), **api or {}),
        ETCD: replace(Component({"cpu": 100, "memory": 100 * MI}), **etcd or {}),
    }
    fields = {"fixed": {"cpu": 300}, "admits": frozenset(VOLCANO), "static_pods": pods, **rest}
    return Machine(name, name, name, cores, {"cpu": cores * 1000, "memory": memory * GI}, **fields)


def plan_of(*machines, cards=10_000, version=(1, 34), volcano=None):
    return make_plan(Cluster(cards, version, machines or (master(),), VENDOR if volcano is None else volcano))


def asks(flags=None, resources=None):
    return {"overrides": parse_overrides("master_tuning", flags, resources)}


def applied(plan, chosen=lambda target: True):
    def merged(present, changes, parse):
        both = {**present, **{name: value and parse(name, value) for name, value in changes.items()}}
        return {name: value for name, value in both.items() if value is not None}

    def after(component, target):
        if not chosen(target):
            return component
        return replace(
            component,
            flags=merged(component.flags, target.flags, lambda _name, value: value),
            requests=merged(component.requests, target.resources.get("requests", {}), amount),
            limits=merged(component.limits, target.resources.get("limits", {}), amount),
        )

    machines = tuple(
        replace(m, static_pods={name: after(pod, plan.target(name, m.host)) for name, pod in m.static_pods.items()})
        for m in plan.cluster.machines
    )
    volcano = {name: after(part, plan.target(name)) for name, part in plan.cluster.deployments.items()}
    return replace(plan.cluster, machines=machines, deployments=volcano)


def figures(cluster):
    parts = {(m.name, name): pod for m in cluster.machines for name, pod in m.static_pods.items()} | cluster.deployments
    defaults = {READS: 400, WRITES: 200, QUOTA: 2 * GI}
    return {
        **{(key, resource): part.request(resource) for key, part in parts.items() for resource in RESOURCES},
        **{
            (key, flag): int(part.flags.get(flag, usual))
            for key, part in parts.items()
            for flag, usual in defaults.items()
        },
    }


def outcome(plan):
    return [(target.component, target.host, target.flags, target.resources) for target in plan.targets]


CARDS = st.sampled_from([0, 8, 80, 81, 1000, 1001, 5000, 5001, 10_000, 20_001, 40_000, 100_000])


@st.composite
def clusters(draw, overridden=False):
    def component(flags):
        requests = draw(st.fixed_dictionaries({}, optional={"cpu": CPU, "memory": MEMORY}))
        limits = {name: value * draw(st.integers(1, 2)) for name, value in requests.items() if draw(st.booleans())}
        explicit = {"requests": {"cpu": f"{draw(CPU)}m"}} if overridden and draw(st.booleans()) else None
        return {
            "requests": requests,
            "limits": limits,
            "flags": draw(st.fixed_dictionaries({}, optional=flags)),
            **asks(resources=explicit),
        }

    counts = st.sampled_from(["100", "400", "3000", "30000"])
    machines = tuple(
        master(
            f"m{index}",
            draw(st.sampled_from([2, 4, 8, 16, 32, 48, 64, 96, 192])),
            draw(st.sampled_from([2, 8, 16, 32, 64, 256, 1024])),
            component({READS: counts, WRITES: counts}),
            component({QUOTA: st.sampled_from([str(GI), str(6 * GI), str(16 * GI)]), RETENTION: st.just("8")}),
            fixed={"cpu": draw(st.integers(0, 3000)), "memory": draw(st.integers(0, 2 * GI))},
            runs_jobs=draw(st.booleans()),
            admits=draw(st.sampled_from([frozenset(), frozenset(VOLCANO)])),
        )
        for index in range(draw(st.integers(1, 3)))
    )
    volcano = draw(st.sampled_from([VENDOR, UPSTREAM, {}, None]))
    if volcano is None:
        volcano = {name: Component(**component({})) for name in VOLCANO}
    return Cluster(draw(CARDS), (1, draw(st.sampled_from([17, 20, 25, 34]))), machines, volcano)


CPU = st.sampled_from([100, 250, 1234, 6000, 40_000])
MEMORY = st.sampled_from([100 * MI, GI, 12 * GI])
thorough = settings(max_examples=200)


@thorough
@given(clusters(overridden=True))
def test_whatever_the_plan_grows_fits(cluster):
    start = applied(make_plan(replace(cluster, machines=tuple(replace(m, allocatable={}) for m in cluster.machines))))
    after = applied(make_plan(cluster))
    for machine, old, new in zip(cluster.machines, start.machines, after.machines, strict=True):

        def total(pods, resource):
            return sum(pod.request(resource) for pod in pods)

        guests = [
            name
            for name in machine.admits & start.deployments.keys()
            if all(total([*old.static_pods.values(), start.deployments[name]], r) <= machine.free(r) for r in RESOURCES)
        ]
        for resource in RESOURCES:
            least = total([*old.static_pods.values(), *(start.deployments[name] for name in guests)], resource)
            planned = total([*new.static_pods.values(), *(after.deployments[name] for name in guests)], resource)
            assert planned <= max(least, machine.room(resource))


@thorough
@given(clusters(), CARDS)
def test_nothing_shrinks_as_the_cluster_grows_and_nothing_is_lowered(cluster, more):
    now = figures(cluster)
    small = figures(applied(make_plan(cluster)))
    large = figures(applied(make_plan(replace(cluster, cards=cluster.cards + more))))
    assert all(now[key] <= small[key] <= large[key] for key in now)


@thorough
@given(clusters(overridden=True), st.randoms())
def test_applying_all_or_part_of_the_plan_does_not_move_it(cluster, random):
    plan = make_plan(cluster)
    assert outcome(make_plan(applied(plan, lambda _target: random.random() < 0.5))) == outcome(plan)
    again = make_plan(applied(plan))
    assert outcome(again) == outcome(plan)
    assert not any(target.changes for target in again.targets)


@given(clusters(overridden=True))
def test_masters_share_their_flags_and_no_limit_is_added_or_left_below_its_request(cluster):
    after = applied(make_plan(cluster))
    values = figures(after)
    for component, flag in ((API, READS), (API, WRITES), (ETCD, QUOTA)):
        assert len({values[(machine.name, component), flag] for machine in after.machines}) == 1
    pairs = [(cluster.deployments[name], after.deployments[name]) for name in after.deployments]
    for old, new in zip(cluster.machines, after.machines, strict=True):
        pairs += zip(old.static_pods.values(), new.static_pods.values(), strict=True)
    for old, new in pairs:
        assert old.limits.keys() == new.limits.keys()
        assert all(limit >= new.request(resource) for resource, limit in new.limits.items())


def test_ten_thousand_cards_on_a_big_master_get_the_vendors_table():
    plan = plan_of()
    assert sorted(outcome(plan)[:3], key=lambda row: row[0] != API) == [
        (
            API,
            "m1",
            {
                READS: "20000",
                WRITES: "2000",
                "watch-cache": "true",
                "shutdown-send-retry-after": "true",
                "shutdown-watch-termination-grace-period": "2s",
            },
            {"requests": {"cpu": "35000m"}},
        ),
        (
            ETCD,
            "m1",
            {QUOTA: "8589934592", MODE: "periodic", RETENTION: "1h"},
            {"requests": {"cpu": "20000m", "memory": "10000Mi"}},
        ),
        (
            SCHEDULER,
            None,
            {},
            {"requests": {"cpu": "20000m", "memory": "8Gi"}, "limits": {"cpu": "20000m", "memory": "8Gi"}},
        ),
    ]
    assert "--watch-cache-sizes is not written" in plan.table()


def test_a_smaller_master_gets_less_and_is_told_why():
    plan = plan_of(master(cores=32, memory=64))
    assert "tier 10,000: 35 cores; fitted to 12 cores on this 32-core master" in plan.table()
    seats = sum(int(plan.target(API, "m1").flags[flag]) for flag in (READS, WRITES))
    assert 600 < seats <= 32 * GI / MEMORY_PER_SEAT


def test_a_memory_limit_on_the_api_server_bounds_its_seats():
    assert READS not in plan_of(master(api={"limits": {"memory": GI}})).target(API, "m1").flags


def test_a_master_that_is_a_worker_keeps_three_quarters_for_jobs():
    after = applied(plan_of(master(cores=192, runs_jobs=True)))
    parts = [*after.machines[0].static_pods.values(), *after.deployments.values()]
    assert 44_000 < sum(part.request("cpu") for part in parts) <= 48_000


def test_a_master_too_small_for_volcano_does_not_hold_it_back():
    plan = plan_of(master("m1", 2, 8), master("m2", 32), master("m3", 96))
    assert "on m2, a 32-core master" in plan.table([SCHEDULER])
    assert plan.target(API, "m3").resources == {"requests": {"cpu": "35000m"}}


def test_a_small_cluster_spells_out_no_default():
    plan = plan_of(cards=16, version=(1, 20))
    assert not plan.target(API, "m1").changes
    assert plan.target(ETCD, "m1").flags == {MODE: "periodic", RETENTION: "1h"}


@pytest.mark.parametrize(("minor", "count", "expected"), [(17, 1, 0), (17, 3, 1), (23, 3, 2), (27, 3, 3), (27, 1, 2)])
def test_shutdown_flags_follow_the_version_and_the_number_of_masters(minor, count, expected):
    plan = plan_of(*(master(f"m{index}") for index in range(count)), version=(1, minor))
    assert sum(flag.startswith("shutdown-") for flag in plan.target(API, "m0").flags) == expected


@pytest.mark.parametrize(
    ("present", "sizes"),
    [
        ({}, "nodes#1000,pods#2000,namespaces#100,services#200"),
        ({"watch-cache-sizes": "node#1000,event#200"}, "nodes#1000,pods#2000,namespaces#100,services#200"),
        (
            {"watch-cache-sizes": "pods#9000,nodes#0,jobs.batch#5"},
            "nodes#0,pods#9000,namespaces#100,services#200,jobs.batch#5",
        ),
        ({"target-ram-mb": "60000"}, "nodes#5000,pods#50000,namespaces#100,services#200"),
    ],
)
def test_cache_sizes_where_kubernetes_reads_them(present, sizes):
    assert (
        plan_of(master(api={"flags": present}), version=(1, 18)).target(API, "m1").flags["watch-cache-sizes"] == sizes
    )


def test_deliberate_settings_are_kept():
    etcd = {QUOTA: "-1", MODE: "revision", RETENTION: "1000"}
    plan = plan_of(master(api={"flags": {READS: "0"}}, etcd={"flags": etcd}), master("m2"), version=(1, 19))
    assert plan.target(API, "m1").flags[READS] == "0"
    assert plan.target(ETCD, "m1").flags == etcd
    assert plan.target(ETCD, "m2").flags == {**etcd, QUOTA: "8589934592"}


@pytest.mark.parametrize(
    ("minor", "flags", "planned"),
    [
        (19, {}, "0"),
        (20, {}, "20000"),
        (34, {"enable-priority-and-fairness": "false"}, "0"),
        (25, {"feature-gates": "A=true,APIPriorityAndFairness=false"}, "0"),
        (18, {"feature-gates": "APIPriorityAndFairness=true"}, "20000"),
    ],
)
def test_zero_in_flight_is_no_limit_only_without_priority_and_fairness(minor, flags, planned):
    plan = plan_of(master(api={"flags": {READS: "0", WRITES: "0", **flags}}), version=(1, minor))
    assert plan.target(API, "m1").flags[READS] == planned
    assert (plan.target(API, "m1").flags[WRITES] == "0") == (planned == "0")


@pytest.mark.parametrize(("flags", "message"), [({READS: 0, WRITES: "0x0"}, "no seats"), ({READS: -1}, "not start")])
def test_explicit_limits_that_leave_no_seats_are_refused(flags, message):
    with pytest.raises(NpuopsError, match=message):
        plan_of(master(api=asks(flags)))


def test_explicit_zeros_stand_where_seats_remain():
    assert plan_of(master(api=asks({READS: 2700, WRITES: 0}))).target(API, "m1").flags[WRITES] == "0"
    assert plan_of(master(api=asks({READS: 0, WRITES: 0})), version=(1, 19)).target(API, "m1").flags[READS] == "0"


@pytest.mark.parametrize(("present", "planned"), [("01000", "512"), ("0x1000", "4096"), ("1_000", "1000")])
def test_numbers_are_read_as_go_reads_them(present, planned):
    plan = plan_of(master(api={"flags": {READS: present}}), master("m2"), cards=16)
    assert [plan.target(API, host).flags[READS] for host in ("m1", "m2")] == [present, planned]


@given(
    st.sets(st.sampled_from([READS, WRITES, "watch-cache", "watch-cache-sizes", "shutdown-delay-duration"])),
    st.sets(st.sampled_from([QUOTA, MODE, RETENTION])),
    CARDS,
    st.sampled_from([17, 34]),
)
def test_a_flag_that_cannot_be_read_is_neither_replaced_nor_copied(api, etcd, cards, minor):
    first = master(api={"flags": dict.fromkeys(api, "$(A)")}, etcd={"flags": dict.fromkeys(etcd, "$(B)")})
    plan = plan_of(first, master("m2"), cards=cards, version=(1, minor))
    assert not api & plan.target(API, "m1").flags.keys()
    assert not etcd & plan.target(ETCD, "m1").flags.keys()
    assert not any("$" in value for target in plan.targets for value in target.flags.values())


def test_etcd_gets_no_flag_that_it_would_ignore_or_die_of():
    plan = plan_of(
        master(etcd={"flags": {"config-file": "/etc/etcd.yml"}}),
        master("m2", etcd={"environment": frozenset({"ETCD_QUOTA_BACKEND_BYTES"})}),
    )
    assert plan.target(ETCD, "m1").flags == {}
    assert QUOTA not in plan.target(ETCD, "m2").flags
    assert "etcd on m2 takes --quota-backend-bytes from" in plan.table()


def test_explicit_values_stand_and_the_rest_makes_room():
    explicit = asks({"--" + READS: 50, "watch-cache": None, "profiling": False}, {"requests": {"cpu": 70}})
    plan = plan_of(master(api={"flags": {READS: "9000"}, **explicit}))
    assert plan.target(API, "m1").flags.items() >= {READS: "50", "watch-cache": None, "profiling": "false"}.items()
    assert plan.target(API, "m1").resources == {"requests": {"cpu": "70000m"}}
    assert amount("cpu", plan.target(ETCD, "m1").resources["requests"]["cpu"]) < 10_000


def test_an_explicit_limit_holds_a_computed_request():
    target = plan_of(master(api=asks(resources={"limits": {"cpu": 4}}))).target(API, "m1")
    assert target.resources == {"requests": {"cpu": "4000m"}, "limits": {"cpu": "4000m"}}


@pytest.mark.parametrize(
    ("flags", "resources", "message"),
    [
        (None, {"requests": {"cpu": 8}, "limits": {"cpu": 4}}, "limit of 4000m, below its request of 8000m"),
        (None, {"request": {"cpu": 8}}, "Use only requests and limits"),
        (None, {"requests": {"cpu": "many"}}, "master_tuning_resources.requests.cpu: 'many' is not"),
        (None, {"requests": {"memory": 8}}, "Give it a unit"),
        (None, {"requests": {"memory": "8GB"}}, "not a Kubernetes quantity"),
        (None, {"requests": {"ephemeral-storage": "1Gi"}}, "Use only cpu and memory"),
        ({"a": [1]}, None, "Give one string"),
        ({"--watch_cache": True, "watch-cache": False}, None, "two spellings"),
        ({MODE: "revision"}, None, "never compacts"),
    ],
)
def test_bad_overrides_are_refused(flags, resources, message):
    with pytest.raises(NpuopsError, match=message):
        plan_of(master(etcd=asks(flags, resources)))
