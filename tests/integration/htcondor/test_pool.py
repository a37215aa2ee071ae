"""Both roles, through their playbooks, on real pools."""

import pytest

from tests.lab import htcondor, numa
from tests.lab.htcondor_jobs import equip, hold_slot, probe, release, seen_by, slot_nodes
from tests.lab.waiting import wait_for

SLOTS = ("htcondor.yml", "--tags=htcondor_slots")


@pytest.fixture(scope="module", params=htcondor.SUITES)
def pool(request):
    # Any shutdown but a peaceful one would evict a job within two seconds.
    with htcondor.pool(request.param, {**htcondor.QUICK, "NUM_CPUS": 4, "SHUTDOWN_GRACEFUL_TIMEOUT": 2}) as pool:
        equip(pool.manager)
        yield pool


@pytest.fixture(scope="module")
def laid_out(pool):
    """Lay the slots out under a running job. Returns the two runs made meanwhile, and the job's events."""
    job = hold_slot(pool, "manager", "request_cpus = 3")
    variables = {"htcondor_slots_wait": 0, "htcondor_slots_execute_dirs": ["/scratch/a", "/scratch/b"]}
    first = pool.controller.playbook("htcondor.yml", "--diff", variables=variables).succeeded()
    pool.manager.run("condor_reconfig")
    second = pool.controller.playbook(*SLOTS, variables=variables).succeeded()
    events = release(job)
    wait_for("the new layout", lambda: slot_nodes(pool.manager) == ["0", "1"])
    return first, second, events


def test_a_running_job_finishes_and_the_new_layout_follows(laid_out):
    first, second, events = laid_out
    assert "Restart pending" in first.text
    assert "+SLOT2_CPU_AFFINITY = 1" in first.output
    assert "Restart pending" in second.text
    assert second.changed == 0
    assert "Normal termination (return value 0)" in events
    assert events.count("Job executing") == 1


def test_the_plan_gives_the_largest_job(laid_out):
    assert "The largest job that still fits: 2 CPUs, 2 GPUs, 8 NPUs and 204" in laid_out[0].text
    assert "too large for any new slot: a job of 3 CPUs" in laid_out[0].text


def test_jobs_get_their_slots_cpus_devices_and_directory(pool, laid_out):
    jobs = [probe(pool, slot, "request_NPUs = 8", "request_GPUs = 2") for slot in (1, 2)]
    first, second = map(seen_by, jobs)
    assert (first.cpus, second.cpus) == ("0", "1")
    assert first.npus == "0,1,2,3,4,5,6,7"
    assert [int(chip) for chip in second.npus.split(",")] == list(range(8, 16))
    assert sorted(gpu[:5] for gpu in first.gpus.split(",")) == ["GPU-b", "GPU-d"]
    assert sorted(gpu[:5] for gpu in second.gpus.split(",")) == ["GPU-a", "GPU-c"]
    assert first.scratch.startswith("/scratch/a/")
    assert second.scratch.startswith("/scratch/b/")


def test_an_impossible_layout_leaves_the_old_one(pool, laid_out):
    files, daemons = pool.manager.our_files(), pool.manager.run("condor_who", "-quick")
    numa.add_nodes(pool.manager.sysfs, {1: ("1-4095", 2048)})
    try:
        run = pool.controller.playbook(*SLOTS).failed()
    finally:
        numa.add_nodes(pool.manager.sysfs, {1: ("1", 2048)})
    assert "sysfs lists 4096 CPUs" in run.text
    assert pool.manager.our_files() == files
    assert pool.manager.run("condor_who", "-quick") == daemons
    assert slot_nodes(pool.manager) == ["0", "1"]


def test_revert_removes_both_roles(pool, laid_out):
    def considers_preemption():
        return pool.manager.run("condor_config_val", "-negotiator", "NEGOTIATOR_CONSIDER_PREEMPTION").strip()

    assert considers_preemption() == "false"
    pool.controller.playbook("revert.yml").succeeded()
    assert pool.manager.our_files() == {}
    assert slot_nodes(pool.manager) == [None]
    assert considers_preemption() == "true"


def test_site_keeps_to_a_saved_plan_and_can_leave_the_restart_for_later(pool, laid_out, tmp_path):
    def run(playbook, **variables):
        return pool.controller.playbook(playbook, variables=variables)

    plan = tmp_path / "plan.json"
    assert run("plan.yml", npuops_plan=plan).succeeded().changed == 0
    assert "SLOT2_CPU_AFFINITY = 1" in plan.with_suffix(".md").read_text()
    assert "htcondor_slots on manager" in run("site.yml", npuops_plan=plan, htcondor_slots_npus=False).failed().text
    assert pool.manager.our_files() == {}

    assert "Left for a run that may restart: manager" in run("site.yml", npuops_allow_restart=False).succeeded().text
    assert len(pool.manager.our_files()) == 1
    assert run("site.yml", npuops_plan=plan).succeeded().changed == 1
    assert slot_nodes(pool.manager) == ["0", "1"]
