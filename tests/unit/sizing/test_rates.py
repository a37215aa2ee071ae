from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._components.table import COMPONENTS
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.cluster import Component
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.plan import make_plan
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.tiers import TIERS
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.rates import rate_findings

from tests.unit.sizing.test_plan import API, READS, WRITES, applied, asks, master, plan_of

MANAGER, SCHEDULER = "kube-controller-manager", "kube-scheduler"
QPS, BURST = "kube-api-qps", "kube-api-burst"


def whole(name="m1", manager=None, scheduler=None, **rest):
    """A master with all four static pods."""
    machine = master(name, fixed={}, **rest)
    clients = {
        MANAGER: replace(Component({"cpu": 200}), **manager or {}),
        SCHEDULER: replace(Component({"cpu": 100}), **scheduler or {}),
    }
    return replace(machine, static_pods={**machine.static_pods, **clients})


def test_the_clients_get_rates_and_a_share_of_the_cpu_beside_the_vendors_table():
    plan = plan_of(whole())
    assert plan.target(API, "m1").resources == {"requests": {"cpu": "35000m"}}
    for name, cpu in ((MANAGER, "4000m"), (SCHEDULER, "2000m")):
        assert plan.target(name, "m1").flags == {QPS: "500", BURST: "1000"}
        assert plan.target(name, "m1").resources == {"requests": {"cpu": cpu}}


def test_a_small_cluster_keeps_the_defaults():
    assert not any(plan_of(whole(), cards=80).target(name, "m1").changes for name in (MANAGER, SCHEDULER))


@pytest.mark.parametrize("machine", [whole(api=asks({READS: 400, WRITES: 200})), whole(is_tuned=False)])
def test_rates_stay_within_the_seats_that_the_api_server_will_have(machine):
    plan = plan_of(machine)
    assert plan.target(MANAGER, "m1").flags == {QPS: "100", BURST: "200"}
    assert "held to 100 by the API server's 600 seats" in plan.table()


@pytest.mark.parametrize("present", [{QPS: "800", BURST: "800"}, {QPS: "-1"}, {QPS: "$(RATE)"}])
def test_a_higher_or_unknown_rate_is_kept(present):
    flags = [
        v for v in plan_of(whole(manager={"flags": present})).target(MANAGER, "m1").changes if v.section == "flags"
    ]
    assert flags == []


def test_every_master_gets_the_highest_rate():
    plan = plan_of(whole(manager={"flags": {QPS: "800.5", BURST: "900"}}), whole("m2"))
    assert plan.target(MANAGER, "m2").flags == {QPS: "800.5", BURST: "900"}


def test_a_scheduler_with_a_configuration_file_gets_no_rate_flag():
    configured = {"flags": {"config": "/etc/s.yaml"}}
    plan = plan_of(whole(scheduler=configured))
    assert plan.target(SCHEDULER, "m1").flags == {}
    assert "kube-scheduler on m1 takes its rate from /etc/s.yaml" in plan.table()
    with pytest.raises(NpuopsError, match=r"would ignore, as it has --config\. Set clientConnection\.qps"):
        plan_of(whole(scheduler={**configured, **asks({QPS: 200})}))


def test_verify_gives_the_wait_that_a_rate_implies():
    manager, scheduler, volcano = rate_findings(plan_of(whole()))
    assert "At 20 requests a second it needs at least 61 s to create or delete the 1,250 pods" in manager.text
    assert "at least 23 s to place" in scheduler.text
    assert (volcano.subject, volcano.text[-13:]) == ("volcano-controllers", "Run site.yml.")


@pytest.mark.parametrize("tier", TIERS, ids=str)
def test_no_tiers_rates_hold_up_its_largest_job_or_exceed_its_seats(tier):
    after = make_plan(applied(plan_of(whole(cores=192), cards=tier.serves_up_to)))
    assert list(rate_findings(after)) == []
    assert after.target(MANAGER, "m1").flags.get(QPS, "20") == str(COMPONENTS[MANAGER].rate.by_tier[tier.rank])
