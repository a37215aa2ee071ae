"""The pool's own statistics, as the central manager reads them."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from . import tools

UPLOAD_CAP = "MAX_CONCURRENT_UPLOADS_PER_USER"
# From this version the cap also limits how many jobs a user offers in one cycle.
UPLOAD_CAP_SINCE = (25, 11)
# Each of these takes a connection, so only the busiest schedds and a few startds are asked for their settings.
SAMPLE = 8
CYCLE_FIELDS = ("Duration", "Period", "NumIdleJobs", "NumJobsConsidered", "Matches", "SubmittersOutOfTime")
SCHEDD_ATTRIBUTES = (
    "Name",
    "MyAddress",
    "CondorVersion",
    "Autoclusters",
    "TotalIdleJobs",
    "TotalRunningJobs",
    "MaxJobsRunning",
    "RecentDaemonCoreDutyCycle",
    "RecentJobsExited",
    "RecentJobsAccumRunningTime",
)


class Cycle(NamedTuple):
    seconds: int = 0
    period: int = 0
    idle_jobs: int = 0
    jobs_considered: int = 0
    matches: int = 0
    submitters_out_of_time: str = ""


class Schedd(NamedTuple):
    name: str
    idle_jobs: int = 0
    running_jobs: int = 0
    max_running_jobs: int = 0
    distinct_requests: int = 0
    duty_cycle: float = 0
    recent_jobs: int = 0
    recent_job_seconds: int = 0
    # The jobs that one user may offer in a cycle; 0 for no limit.
    offer_cap: int = 0


class Statistics(NamedTuple):
    # The latest first.
    cycles: Sequence[Cycle] = ()
    schedds: Sequence[Schedd] = ()
    hosts: int = 0
    free_cpus: int = 0
    hosts_with_rank: Sequence[str] = ()
    # The shortest CLAIM_WORKLIFE among the sampled hosts.
    claim_worklife: int | None = None


def read_statistics(negotiator: tools.Daemon) -> Statistics:
    # Asked directly, since the collector's copy is up to five minutes old.
    names = [f"LastNegotiationCycle{field}{age}" for age in range(3) for field in CYCLE_FIELDS]
    own = tools.status(names, "-negotiator", "-direct", negotiator.address)
    schedds = sorted(tools.status(SCHEDD_ATTRIBUTES, "-schedd"), key=lambda ad: -ad.get("TotalIdleJobs", 0))
    slots = tools.status(["Machine", "MyAddress", "State", "Cpus", "Rank"], "-constraint", "DynamicSlot =!= true")
    startds = [address for _machine, address in sorted({(ad["Machine"], ad["MyAddress"]) for ad in slots})]
    with ThreadPoolExecutor(2 * SAMPLE) as pool:
        caps = pool.map(_offer_cap, schedds[:SAMPLE])
        spread = startds[:: len(startds) // SAMPLE or 1][:SAMPLE]
        worklives = pool.map(lambda address: tools.live_value("STARTD", address, "CLAIM_WORKLIFE"), spread)
    return Statistics(
        cycles=[
            Cycle(*(ad[f"LastNegotiationCycle{field}{age}"] for field in CYCLE_FIELDS))
            for ad in own
            for age in range(3)
            if f"LastNegotiationCycleDuration{age}" in ad
        ],
        schedds=list(map(_schedd, schedds, [*caps, *[0] * len(schedds)])),
        hosts=len({ad["Machine"] for ad in slots}),
        free_cpus=sum(int(ad["Cpus"]) for ad in slots if ad["State"] == "Unclaimed"),
        # A constant prefers no job to another. Anything else comes as text.
        hosts_with_rank=sorted({ad["Machine"] for ad in slots if isinstance(ad.get("Rank"), str)}),
        claim_worklife=min((int(seconds) for seconds in worklives if seconds.isdigit()), default=None),
    )


def _schedd(ad: tools.Ad, offer_cap: int) -> Schedd:
    return Schedd(
        name=ad["Name"],
        idle_jobs=ad.get("TotalIdleJobs", 0),
        running_jobs=ad.get("TotalRunningJobs", 0),
        max_running_jobs=ad.get("MaxJobsRunning", 0),
        distinct_requests=ad.get("Autoclusters", 0),
        duty_cycle=ad.get("RecentDaemonCoreDutyCycle", 0),
        recent_jobs=ad.get("RecentJobsExited", 0),
        recent_job_seconds=ad.get("RecentJobsAccumRunningTime", 0),
        offer_cap=offer_cap,
    )


def _offer_cap(schedd: tools.Ad) -> int:
    if not schedd.get("TotalIdleJobs") or tools.parse_version(schedd["CondorVersion"]) < UPLOAD_CAP_SINCE:
        return 0
    # The default is an expression: MAX_CONCURRENT_UPLOADS/5.
    cap = tools.live_value("SCHEDD", schedd["MyAddress"], UPLOAD_CAP)
    return max(tools.evaluate(cap) or 0, 0) if cap else 0
