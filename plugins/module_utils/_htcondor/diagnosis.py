"""What limits a pool, from its statistics. Pure functions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .statistics import UPLOAD_CAP, Statistics

# Below this many, distinct requests cost well under a second a cycle.
MANY_REQUESTS = 500
# A schedd stops asking for matches at 0.98.
BUSY_DUTY_CYCLE = 0.9
# The part of a slot's time lost between claims that is worth reporting.
NOTABLE_LOSS = 0.05


class Timers(NamedTuple):
    interval: int
    delay: int


DEFAULT_TIMERS = Timers(interval=60, delay=20)
QUICK_TIMERS = Timers(interval=20, delay=5)


class Limit(NamedTuple):
    kind: str
    text: str


def summarize(statistics: Statistics) -> str:
    schedds = statistics.schedds
    line = (
        f"Hosts: {statistics.hosts}, with {statistics.free_cpus} CPUs free. "
        f"Jobs: {sum(schedd.running_jobs for schedd in schedds)} running, {_idle_jobs(statistics)} idle "
        f"in {sum(schedd.distinct_requests for schedd in schedds)} distinct requests."
    )
    for cycle in statistics.cycles[:1]:
        line += f" Last cycle: {cycle.seconds} s, {cycle.jobs_considered} jobs considered, {cycle.matches} matched."
    return line


def find_limits(statistics: Statistics, timers: Timers) -> list[Limit]:
    return [
        *_distinct_requests(statistics),
        *_per_user_cap(statistics),
        *_claim_reuse(statistics, timers),
        *_cycle_timers(statistics, timers),
        *_busy_schedds(statistics),
    ]


def longest_cycle(statistics: Statistics) -> int:
    return max((cycle.seconds for cycle in statistics.cycles), default=0)


def _idle_jobs(statistics: Statistics) -> int:
    return sum(schedd.idle_jobs for schedd in statistics.schedds)


def _distinct_requests(statistics: Statistics) -> Iterator[Limit]:
    waiting = [schedd for schedd in statistics.schedds if schedd.idle_jobs]
    requests = sum(min(schedd.distinct_requests, schedd.idle_jobs) for schedd in waiting)
    if requests >= MANY_REQUESTS:
        worst = max(waiting, key=lambda schedd: schedd.distinct_requests)
        yield Limit(
            "distinct_requests",
            f"{requests} distinct requests, most on {worst.name}, are each tried against every slot. "
            "`condor_q -autocluster` shows how they differ; if by memory, set htcondor_negotiator_round_memory_mb.",
        )


def _per_user_cap(statistics: Statistics) -> Iterator[Limit]:
    for schedd in statistics.schedds:
        if statistics.free_cpus and 0 < schedd.offer_cap < schedd.idle_jobs:
            yield Limit(
                "per_user_cap",
                f"{schedd.name} offers {schedd.offer_cap} jobs a user in each cycle ({UPLOAD_CAP}), while "
                f"{schedd.idle_jobs} wait and {statistics.free_cpus} CPUs are free. This role lifts the cap on "
                "the hosts in htcondor_submit.",
            )


def _claim_reuse(statistics: Statistics, timers: Timers) -> Iterator[Limit]:
    jobs = sum(schedd.recent_jobs for schedd in statistics.schedds)
    if statistics.claim_worklife is None or not jobs or not _idle_jobs(statistics):
        return
    job_seconds = max(sum(schedd.recent_job_seconds for schedd in statistics.schedds) / jobs, 1)
    # A claim takes jobs until its worklife is over, then its slot waits half a cycle on average.
    busy = (statistics.claim_worklife // job_seconds + 1) * job_seconds
    gap = max(timers.interval, longest_cycle(statistics) + timers.delay) / 2
    if gap / (busy + gap) >= NOTABLE_LOSS:
        yield Limit(
            "claim_reuse",
            f"With CLAIM_WORKLIFE at {statistics.claim_worklife} s and jobs of {job_seconds:.0f} s, slots spend about "
            f"{gap / (busy + gap):.0%} of their time between claims. Raise it on the execute hosts (the default is "
            "1200); slots then pass from one user to the next more slowly.",
        )


def _cycle_timers(statistics: Statistics, timers: Timers) -> Iterator[Limit]:
    slow = timers.interval > QUICK_TIMERS.interval or timers.delay > QUICK_TIMERS.delay
    if slow and statistics.free_cpus and _idle_jobs(statistics) and longest_cycle(statistics) < timers.delay:
        yield Limit(
            "cycle_timers",
            f"Cycles take at most {longest_cycle(statistics)} s, but new jobs wait up to {timers.delay} s for one and "
            f"freed slots up to {timers.interval} s (NEGOTIATOR_CYCLE_DELAY, NEGOTIATOR_INTERVAL).",
        )
    for cycle in statistics.cycles[:1]:
        if cycle.submitters_out_of_time:
            yield Limit(
                "cycle_timers",
                f"The last cycle ran out of time for {cycle.submitters_out_of_time}, whose other jobs were not "
                "tried. Fewer distinct requests cure that; a higher NEGOTIATOR_MAX_TIME_PER_SUBMITTER delays everyone.",
            )


def _busy_schedds(statistics: Statistics) -> Iterator[Limit]:
    for schedd in statistics.schedds:
        if schedd.duty_cycle >= BUSY_DUTY_CYCLE:
            yield Limit(
                "busy_schedd",
                f"{schedd.name} is busy {schedd.duty_cycle:.0%} of the time, and asks for no matches above 98%. "
                "Shorten its queue with htcondor_negotiator_max_idle, or spread users over more submit hosts.",
            )
        if schedd.idle_jobs and 0 < schedd.max_running_jobs <= schedd.running_jobs:
            yield Limit(
                "busy_schedd",
                f"{schedd.name} has reached MAX_JOBS_RUNNING ({schedd.max_running_jobs}). "
                "Raise it if the host has the memory, or add a submit host.",
            )
