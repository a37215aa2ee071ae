import shlex

from tests.lab.htcondor_scenario import running_pool
from tests.lab.waiting import wait_for


def test_the_negotiator_runs_with_the_quick_timers(host):
    names = ["NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY"]
    command = [*running_pool().manager.enter, "condor_config_val", "-negotiator", *names]
    assert host.check_output(shlex.join(command)).split() == ["20", "5"]


def test_a_large_submission_is_rounded_and_queued_a_few_at_a_time():
    pool = running_pool()
    pool.submit("true", "requirements = false", "request_memory = 600", count=300)
    wait_for("the first jobs", lambda: len(pool.jobs()) >= 5)
    assert [job["RequestMemory"] for job in pool.jobs()] == [1024] * 5
