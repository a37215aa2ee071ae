"""The diagnosis and the options that change users' jobs, on real pools."""

import pytest

from tests.lab import htcondor
from tests.lab.waiting import wait_for

NOWHERE = "requirements = false"


@pytest.fixture(params=htcondor.SUITES)
def version(request):
    return request.param


def tune(pool, *arguments, **options):
    return pool.controller.module("htcondor_tuning", {"state": "present", **options}, *arguments, host="manager")


def limits(pool):
    return {limit["kind"] for limit in tune(pool, "--check")["limits"]}


def live(pool, daemon, name):
    return pool.manager.run("condor_config_val", f"-{daemon}", name).strip()


def test_the_diagnosis_of_a_default_pool_and_its_cure(version):
    with htcondor.pool(version, {"SCHEDD_INTERVAL": 5}) as pool:
        assert limits(pool) == set()
        pool.submit("true", NOWHERE, "memory = 100 + $(Process)", "request_memory = $INT(memory)", count=600)
        behind = pool.submit("true")
        expected = {"distinct_requests", "cycle_timers", *["per_user_cap"] * (version == "25")}
        wait_for("the limits", lambda: limits(pool) == expected, interval=3)
        assert pool.manager.our_files() == {}

        assert tune(pool)["changed"]
        assert (
            live(pool, "negotiator", "NEGOTIATOR_INTERVAL"),
            live(pool, "negotiator", "NEGOTIATOR_CYCLE_DELAY"),
        ) == (
            "20",
            "5",
        )
        assert ("UPLOADS_PER_USER" in str(pool.manager.our_files())) == (version == "25")
        wait_for("the job behind 600 unmatchable ones", lambda: "terminated" in (behind / "events.log").read_text())
        again = tune(pool)
        assert not again["changed"]
        assert [limit["kind"] for limit in again["limits"]] == ["distinct_requests"]

        assert tune(pool, state="absent")["changed"]
        assert live(pool, "negotiator", "NEGOTIATOR_INTERVAL") == "60"
        assert not tune(pool, state="absent")["changed"]


def test_the_sites_own_policy_stands(version):
    site = {**htcondor.QUICK, "RANK": 'TARGET.Owner == "alice"', "CLAIM_WORKLIFE": 0, "SCHEDD_INTERVAL": 5}
    with htcondor.pool(version, site) as pool:
        pool.submit("sleep 1", count=200)
        wait_for("short claims to show", lambda: "claim_reuse" in limits(pool), interval=3)
        plan = " ".join(tune(pool)["plan"])
        assert "manager.pool.test preempts by RANK" in plan
        assert "the site sets NEGOTIATOR_INTERVAL = 2 (/etc/condor/config.d/20-site, line 1)" in plan
        assert "NEGOTIATOR" not in "".join(pool.manager.our_files().values())

        files = pool.manager.our_files()
        pool.manager.path("/etc/condor/condor_config.local").write_text("JOB_TRANSFORM_NAMES = Own\n")
        assert "drops NpuopsRoundMemory" in tune(pool, round_memory_mb=512)["msg"]
        assert pool.manager.our_files() == files


def test_rounding_and_the_idle_cap(version):
    with htcondor.pool(version, {**htcondor.QUICK, "NUM_CPUS": 8}) as pool:
        assert "Cost: up to 511 MB" in " ".join(tune(pool, round_memory_mb=512, max_idle=5)["plan"])
        assert not tune(pool, round_memory_mb=512, max_idle=5)["changed"]
        pool.submit("true", NOWHERE, "memory = 112 + 200 * $(Process)", "request_memory = $INT(memory)", count=300)
        pool.submit("true", NOWHERE, "request_memory = MemoryUsage ?: 100", "max_idle = 2", count=300)
        wait_for("the first jobs", lambda: len(pool.jobs()) == 7)
        assert [job["RequestMemory"] for job in pool.jobs("ClusterId == 1")] == [512, 512, 512, 1024, 1024]
        assert "MemoryUsage" in pool.jobs("ClusterId == 2")[0]["RequestMemory"]

        # HTCondor would run these with the wrong files, or run jobs that were submitted on hold.
        held = "executable = /bin/true\nhold = true\nqueue 7\n"
        unsafe = [(["-spool"], "executable = /bin/true\nqueue 3\n"), *[([], held)] * (version == "25")]
        for options, text in unsafe:
            with pytest.raises(RuntimeError, match="_CONDOR_LATE_MATERIALIZE=false"):
                pool.manager.run("condor_submit", *options, "-", stdin=text, user=True)
        pool.manager.run("env", "_CONDOR_LATE_MATERIALIZE=false", "condor_submit", "-", stdin=held, user=True)
        assert len(pool.jobs("JobStatus == 5")) == 7

        home = pool.manager.path("/home/alice")
        home.mkdir()
        home.chmod(0o777)
        (home / "node.sub").write_text("executable = /bin/true\nqueue 7\n")
        (home / "work.dag").write_text("JOB A node.sub\n")
        pool.manager.run("env", "-C", "/home/alice", "condor_submit_dag", "work.dag", user=True)
        wait_for("the DAG", lambda: "EXITING WITH STATUS 0" in (home / "work.dag.dagman.out").read_text())

        pool.manager.run("condor_rm", "-all")
        wait_for("an empty queue", lambda: not pool.jobs())
        assert tune(pool, state="absent")["changed"]
        pool.submit("true", NOWHERE, "request_memory = 100", count=30)
        assert [job["RequestMemory"] for job in pool.jobs()] == [100] * 30
