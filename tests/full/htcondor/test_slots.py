"""The slots' guards and rarer paths, on real pools."""

import pytest

from tests.lab import htcondor, npus, numa
from tests.lab.htcondor_jobs import equip, hold_slot, probe, release, seen_by, slot_nodes
from tests.lab.waiting import wait_for

SETTINGS = {**htcondor.QUICK, "NUM_CPUS": 12, "SHUTDOWN_GRACEFUL_TIMEOUT": 2}


@pytest.fixture(params=htcondor.SUITES)
def version(request):
    return request.param


@pytest.fixture
def pool(version):
    with htcondor.pool(version, SETTINGS) as pool:
        numa.add_nodes(pool.manager.sysfs, {0: ("0", 1024), 1: ("1", 2048)})
        yield pool


def lay_out(pool, *arguments, playbook="htcondor.yml", **options):
    variables = {f"htcondor_slots_{name}": value for name, value in options.items()}
    return pool.controller.playbook(playbook, "--tags=htcondor_slots", *arguments, variables=variables)


def test_check_mode_shows_the_plan_and_touches_nothing(pool):
    run = lay_out(pool, "--check", "--diff", execute_dirs=["/scratch/a", "/scratch/b"]).succeeded()
    assert run.changed == 1
    assert "+SLOT1_EXECUTE = /scratch/a" in run.output
    assert "The largest job that still fits: 6 CPUs" in run.text
    assert pool.manager.our_files() == {}
    assert not pool.manager.path("/scratch").exists()
    assert not list(pool.manager.path("/tmp").glob("npuops-*"))


def test_refusals_name_the_cause_and_change_nothing(pool):
    host = pool.manager
    lay_out(pool, playbook="site.yml").succeeded()
    files = host.our_files()
    npus.install("atlas_800_half", host.sysfs, host.path("/usr/local/bin"))
    host.path("/data").mkdir()
    host.path("/data/results").write_text("precious")
    for site, options, message in [
        ("use FEATURE : PartitionableSlot", {}, "SLOT_TYPE_1 = 100% (/etc/condor/config.d/40-own, line 1"),
        ("STARTD.ASSIGN_CPU_AFFINITY = true", {}, "ASSIGN_CPU_AFFINITY = true (/etc/condor/config.d/40-own"),
        ("NUM_CPUS = 3 - 2", {}, "NUM_CPUS is 1"),
        ("MACHINE_RESOURCE_NAMES = GPUs", {}, "A trial startd did not take the new layout"),
        ("ALLOW_ADMINISTRATOR = nobody@*\nDENY_ADMINISTRATOR = *", {}, "takes no ADMINISTRATOR commands"),
        ("", {"execute_dirs": ["/data", "/scratch"]}, "/data is not empty"),
    ]:
        host.path("/etc/condor/config.d/40-own").write_text(site + "\n")
        if "ADMINISTRATOR" in site or not site:
            reload_startd(host)
        assert message in lay_out(pool, **options).failed().text
        assert host.our_files() == files
    assert host.path("/data/results").read_text() == "precious"
    assert slot_nodes(host) == ["0", "1"]


def reload_startd(host):
    pid = next(line for line in host.run("condor_who", "-quick").splitlines() if line.startswith("STARTD_PID"))
    host.run("bash", "-c", f"kill -HUP {pid.split()[-1]}")


def test_a_startd_that_comes_back_wrong_gets_the_old_layout(pool):
    # Only the real startd reads this, so the trial cannot foresee it.
    pool.manager.path("/etc/condor/condor_config.local").write_text(
        "if defined NpuopsLayout\n  SLOT_TYPE_1 = cpus=1\nendif\n"
    )
    assert "came back with another layout: slot1 has 1 CPU" in lay_out(pool).failed().text
    assert pool.manager.our_files() == {}
    wait_for("the old layout", lambda: slot_nodes(pool.manager) == [None])


def test_a_stopped_startd_stays_stopped_and_a_drained_one_drained(pool):
    host = pool.manager
    host.run("condor_drain", "manager.pool.test")
    assert "condor_drain holds this host" in lay_out(pool).succeeded().text
    assert host.our_files() == {}
    host.run("condor_off", "-daemon", "startd")
    wait_for(
        "the startd to stop", lambda: not slot_nodes(host) and 'STARTD = "Hold"' in host.run("condor_who", "-quick")
    )
    assert "The startd is not running" in lay_out(pool).succeeded().text
    assert slot_nodes(host) == []
    host.run("condor_on", "-daemon", "startd")
    wait_for("the new layout", lambda: slot_nodes(host) == ["0", "1"])


def test_a_lone_npu_then_one_slot_a_socket(pool):
    host = pool.manager
    npus.install(npus.Hardware(0xD802, "910B4", cards=1), host.sysfs, host.path("/usr/local/bin"))
    lay_out(pool).succeeded()
    with_npu, without = probe(pool, 1, "request_NPUs = 1"), probe(pool, 2)
    assert (seen_by(with_npu).npus, seen_by(without).npus) == ("0", "")
    numa.add_sockets(host.sysfs, {36: [0, 1]})
    lay_out(pool, per="socket").succeeded()
    assert seen_by(probe(pool, 1)).cpus == "0-1"


def test_twelve_nodes_share_the_sites_reserve(pool):
    pool.manager.configure("40-memory", {"MEMORY": "12 * 1024", "RESERVED_MEMORY": "6 * 1024"})
    numa.add_nodes(pool.manager.sysfs, {node: (str(node), 1024 * 1024) for node in range(12)})
    lay_out(pool).succeeded()
    assert sorted(map(int, slot_nodes(pool.manager))) == list(range(12))
    wait_for("the collector", lambda: [slot["TotalSlotMemory"] for slot in pool.slots()] == [512] * 12)


def test_npu_ids_stay_ascending_as_jobs_come_and_go(pool):
    equip(pool.manager)
    pool.manager.configure("40-offline", {"OFFLINE_MACHINE_RESOURCE_GPUs": "GPU-a0223334"})
    lay_out(pool).succeeded()
    first, second = (
        hold_slot(pool, "manager", "request_NPUs = 3", "requirements = TARGET.SlotID == 2") for _job in range(2)
    )
    release(first)
    seen = [seen_by(probe(pool, slot, "request_NPUs = 5", "request_GPUs = 1")) for slot in (1, 2)]
    release(second)
    for job in seen:
        chips = [int(chip) for chip in job.npus.split(",")]
        assert chips == sorted(set(chips))
        assert len(chips) == 5
    assert seen[1].gpus.startswith("GPU-c")


def test_only_a_batch_drains_at_a_time(version):
    names = ["one", "two", "idle"]
    with htcondor.pool(version, SETTINGS, execute=names) as pool:
        one, two, idle = hosts = [pool.hosts[name] for name in names]
        for host in hosts:
            numa.add_nodes(host.sysfs, {0: ("0", 1024), 1: ("1", 2048)})
        jobs = [hold_slot(pool, name) for name in names[:2]]
        run = lay_out(pool, playbook="site.yml", wait=5).succeeded()
        assert "one.pool.test: Restart pending" in run.text
        assert "a batch of 1 is still draining (one.pool.test)" in run.text
        assert [bool(host.our_files()) for host in hosts] == [True, False, True]
        assert [slot_nodes(host) for host in hosts] == [[None], [None], ["0", "1"]]

        release(jobs[0])
        wait_for("the first host", lambda: slot_nodes(one) == ["0", "1"])
        lay_out(pool, wait=0).succeeded()
        assert two.our_files()
        # Undone while it still drains.
        lay_out(pool, playbook="playbooks/revert_htcondor.yml", wait=0).succeeded()
        assert release(jobs[1]).count("Job executing") == 1
        wait_for("the site's layout", lambda: [slot_nodes(host) for host in (one, two, idle)] == [[None]] * 3)
        assert not any(host.our_files() for host in hosts)
