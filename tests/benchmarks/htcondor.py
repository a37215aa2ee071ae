"""HTCondor's defaults beside htcondor_negotiator, on real pools: time to fill, and time for a cycle.

python -m tests.benchmarks.htcondor [fill] [cycle]
"""

import io
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from datetime import datetime

from plugins.module_utils._host.text import table
from tests.lab import htcondor
from tests.lab.waiting import wait_for

FILL_SLOTS = 50
DISTINCT = "1000 + $(Process)"
FOREVER = "exec sleep 3600"
# Cycles follow each other closely, and the log times them to the millisecond.
TIMED = {
    "NEGOTIATOR_INTERVAL": 3,
    "NEGOTIATOR_CYCLE_DELAY": 1,
    "NEGOTIATOR_MIN_INTERVAL": 1,
    "SCHEDD_MIN_INTERVAL": 1,
    "NEGOTIATOR_DEBUG": "$(NEGOTIATOR_DEBUG) D_SUB_SECOND",
    "MAX_NEGOTIATOR_LOG": "1Gb",
}


def tune(pool, playbook="htcondor", **options):
    variables = {f"htcondor_negotiator_{name}": value for name, value in options.items()}
    pool.controller.playbook(
        f"npuops.cluster.{playbook}", "--tags=htcondor_negotiator", variables=variables
    ).succeeded()


def wait_until_running(pool, count):
    def running():
        return len(pool.manager.run("condor_q", "-allusers", "-constraint", "JobStatus == 2", "-af", "1").split())

    wait_for(f"{count} running jobs", lambda: running() >= count, timeout=900, interval=0.5)


def after_a_cycle(pool):
    """As in a pool that is in use: a job has just been matched."""
    pool.submit(FOREVER)
    wait_until_running(pool, 1)
    began = time.monotonic()
    pool.submit(FOREVER, count=FILL_SLOTS - 1)
    wait_until_running(pool, FILL_SLOTS)
    return time.monotonic() - began


def after_a_pause(pool):
    """The defaults' best case: the last cycle is longer ago than their delay."""
    time.sleep(21)
    began = time.monotonic()
    pool.submit(FOREVER, count=FILL_SLOTS)
    wait_until_running(pool, FILL_SLOTS)
    return time.monotonic() - began


def slots_come_back(pool):
    """No submission calls for a cycle, so the interval decides. Ten jobs stay below the per-user cap."""
    pool.submit(FOREVER, "requirements = TARGET.Back =?= true", count=10)
    wait_for("a cycle to turn the jobs down", lambda: "Rejected" in pool.manager.log("NegotiatorLog"))
    began = time.monotonic()
    pool.manager.configure("30-back", {"Back": "true", "STARTD_ATTRS": "Back"})
    pool.manager.run("condor_reconfig", "-daemon", "startd")
    wait_until_running(pool, 10)
    return time.monotonic() - began


FILLS = {
    f"{FILL_SLOTS} slots, jobs come just after a cycle": after_a_cycle,
    f"{FILL_SLOTS} slots, jobs come after a pause": after_a_pause,
    "10 waiting jobs, slots come back": slots_come_back,
}


def time_fill(version, scenario, tuned):
    # Each partitionable slot stands for one host.
    slots = {"NUM_CPUS": FILL_SLOTS, "SLOT_TYPE_1": "cpus=1", "NUM_SLOTS_TYPE_1": FILL_SLOTS}
    with htcondor.pool(version, {**slots, "SLOT_TYPE_1_PARTITIONABLE": "true"}) as pool:
        if tuned:
            tune(pool)
        return scenario(pool)


def fill():
    rows = []
    for version in htcondor.SUITES:
        for name, scenario in FILLS.items():
            with ThreadPoolExecutor() as both:
                defaults, tuned = both.map(time_fill, [version] * 2, [scenario] * 2, (False, True))
            rows.append((version, name, f"{defaults:.1f} s", f"{tuned:.1f} s", f"{defaults / tuned:.1f}x"))
    yield table(("HTCondor", "Until all run", "Defaults", "Role", "Faster"), rows)


def cycles(pool):
    """How long each finished cycle took, and how many requests it turned down."""
    log = pool.manager.log("NegotiatorLog")
    found = re.findall(r"^(\S+ \S+) -+ Started Neg(.*?)^(\S+ \S+) -+ Finished Neg", log, re.MULTILINE | re.DOTALL)
    return [((moment(end) - moment(start)).total_seconds(), body.count("Rejected")) for start, body, end in found]


def moment(stamp):
    return datetime.strptime(stamp, "%m/%d/%y %H:%M:%S.%f")


def time_cycle(pool, repeats):
    # The first may have begun before the queue was ready.
    wanted = len(cycles(pool)) + 1 + repeats
    wait_for("the cycles", lambda: len(cycles(pool)) >= wanted, timeout=900, interval=2)
    seconds, requests = zip(*cycles(pool)[wanted - repeats : wanted], strict=True)
    return statistics.median(seconds), max(requests)


def cycle_rows(version, slots, jobs, repeats):
    """Nine slots in ten are busy. The rest are free but too small, so the negotiator cannot skip the queue."""
    busy = slots * 9 // 10
    layout = {
        "NUM_CPUS": slots,
        "MEMORY": slots * 32768,
        "SLOT_TYPE_1": "cpus=1, memory=32768",
        "NUM_SLOTS_TYPE_1": busy,
        "SLOT_TYPE_2": "cpus=1, memory=512",
        "NUM_SLOTS_TYPE_2": slots - busy,
    }

    def queue(memory):
        if pool.jobs("JobStatus == 1"):
            pool.manager.run("condor_rm", "-constraint", "JobStatus == 1")
        wait_for("an empty queue", lambda: not pool.jobs("JobStatus != 2"), timeout=300, interval=2)
        pool.submit(
            FOREVER, f"memory = {memory}", "request_memory = $INT(memory)", "log =", "output = /dev/null", count=jobs
        )

    with htcondor.pool(version, {**TIMED, **layout}) as pool:
        tune(pool)
        pool.submit(FOREVER, "request_memory = 1000", count=busy)
        wait_until_running(pool, busy)
        measured = {}
        queue(DISTINCT)
        measured["distinct, role"] = time_cycle(pool, repeats)
        tune(pool, leave=["NEGOTIATOR_CONSIDER_PREEMPTION"])
        # On 23.9 there is no cap to lift, so these are the defaults.
        baseline = measured["distinct, defaults with no per-user cap"] = time_cycle(pool, repeats)
        tune(pool, "revert_htcondor")
        if version != "23.9":
            measured["distinct, defaults"] = time_cycle(pool, repeats)
        queue("1000")
        measured["identical, defaults"] = time_cycle(pool, repeats)
        tune(pool, round_memory_mb=512)
        queue(DISTINCT)
        measured["distinct, role with rounding to 512 MB"] = time_cycle(pool, repeats)
    return [
        (version, jobs, slots, name, requests, f"{seconds:.3f} s", f"{baseline[0] / seconds:.1f}x")
        for name, (seconds, requests) in measured.items()
    ]


def cycle():
    header = ("HTCondor", "Idle jobs", "Slots", "Requests and settings", "Requests tried", "Cycle", "Faster")
    for slots, jobs, repeats in ((50, 3000, 3), (300, 20000, 1)):
        rows = [row for version in htcondor.SUITES for row in cycle_rows(version, slots, jobs, repeats)]
        yield table(header, rows)


if __name__ == "__main__":
    # Ansible's own output would bury the tables.
    with redirect_stdout(io.StringIO()):
        for part in sys.argv[1:] or ("fill", "cycle"):
            for text in {"fill": fill, "cycle": cycle}[part]():
                print(text, end="\n\n", file=sys.__stdout__, flush=True)
