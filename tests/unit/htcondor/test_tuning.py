from pathlib import Path

import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor import settings
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.diagnosis import (
    DEFAULT_TIMERS,
    QUICK_TIMERS,
    find_limits,
)
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.statistics import Cycle, Schedd, Statistics

REPOSITORY = Path(__file__).parents[3]
HEALTHY = Statistics([Cycle(seconds=1)], [Schedd("ap", idle_jobs=5000, distinct_requests=9)], 40, claim_worklife=1200)
TIMERS = {settings.INTERVAL, settings.DELAY}


def with_schedd(**fields):
    return HEALTHY._replace(schedds=[HEALTHY.schedds[0]._replace(**fields)])


def written(statistics, site_preempts="", present=""):
    chosen = settings.negotiator_settings(statistics, site_preempts, present)
    return {setting.name for setting in chosen if not setting.withheld}


@pytest.mark.parametrize(
    ("statistics", "timers", "kinds"),
    [
        (HEALTHY, DEFAULT_TIMERS, []),
        (Statistics(), DEFAULT_TIMERS, []),
        (HEALTHY._replace(free_cpus=8), DEFAULT_TIMERS, ["cycle_timers"]),
        (HEALTHY._replace(free_cpus=8), QUICK_TIMERS, []),
        (HEALTHY._replace(cycles=[Cycle(60, submitters_out_of_time="alice")]), QUICK_TIMERS, ["cycle_timers"]),
        (with_schedd(distinct_requests=3000), QUICK_TIMERS, ["distinct_requests"]),
        (with_schedd(distinct_requests=3000, idle_jobs=2), QUICK_TIMERS, []),
        (with_schedd(offer_cap=20)._replace(free_cpus=8), QUICK_TIMERS, ["per_user_cap"]),
        (
            with_schedd(recent_jobs=10, recent_job_seconds=150)._replace(claim_worklife=15),
            DEFAULT_TIMERS,
            ["claim_reuse"],
        ),
        (with_schedd(recent_jobs=10, recent_job_seconds=12000), DEFAULT_TIMERS, []),
        (with_schedd(duty_cycle=0.99), QUICK_TIMERS, ["busy_schedd"]),
        (with_schedd(running_jobs=100, max_running_jobs=100), QUICK_TIMERS, ["busy_schedd"]),
    ],
)
def test_limits(statistics, timers, kinds):
    assert [limit.kind for limit in find_limits(statistics, timers)] == kinds


@pytest.mark.parametrize(
    "overloaded", [with_schedd(duty_cycle=0.95), HEALTHY._replace(cycles=[Cycle(seconds=90)]), None]
)
def test_an_overloaded_pool_gets_no_more_cycles_but_keeps_those_it_has(overloaded):
    assert not written(overloaded) & TIMERS
    present = settings.render(list(settings.negotiator_settings(HEALTHY, "", "")))
    assert written(overloaded, present=present) == {*TIMERS, settings.PREEMPTION}


def test_preemption_is_dropped_only_where_none_can_happen():
    present = f"{settings.PREEMPTION} = false\n"
    assert written(HEALTHY, site_preempts="PREEMPTION_REQUIREMENTS = true", present=present) == TIMERS
    assert written(HEALTHY._replace(hosts_with_rank=["a"]), present=present) == TIMERS
    assert written(HEALTHY._replace(hosts=0)) == TIMERS


@pytest.mark.parametrize(("version", "names"), [((23, 9), []), ((25, 10), []), ((25, 11), [settings.UPLOAD_CAP])])
def test_by_default_a_schedd_gets_only_what_its_version_needs(version, names):
    assert [setting.name for setting in settings.schedd_settings(version, 0, 0)] == names


def test_a_setting_can_be_left_alone():
    (cap,) = settings.schedd_settings((25, 14), 0, 0)
    assert settings.render([settings.defer(cap, {}, [cap.name])]) == ""


def test_the_manual_names_every_default_setting_and_variable():
    manual = (REPOSITORY / "docs/htcondor.md").read_text()
    for setting in [*settings.negotiator_settings(HEALTHY, "", ""), *settings.schedd_settings((25, 14), 0, 0)]:
        assert f"| `{setting.name} = {setting.value}` |" in manual
    for role in ("htcondor_slots", "htcondor_negotiator"):
        for variable in yaml.safe_load((REPOSITORY / "roles" / role / "defaults/main.yml").read_text()):
            assert f"| `{variable}` |" in manual
