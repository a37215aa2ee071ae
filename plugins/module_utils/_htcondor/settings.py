"""Which settings a manager or submit host gets, and why. Pure functions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .config import HEADER
from .diagnosis import BUSY_DUTY_CYCLE, QUICK_TIMERS, longest_cycle
from .statistics import UPLOAD_CAP, UPLOAD_CAP_SINCE, Statistics

ROLE = "htcondor_negotiator"
INTERVAL = "NEGOTIATOR_INTERVAL"
DELAY = "NEGOTIATOR_CYCLE_DELAY"
PREEMPTION = "NEGOTIATOR_CONSIDER_PREEMPTION"
FACTORY = "SUBMIT_FACTORY_JOBS_BY_DEFAULT"
ROUNDING = "JOB_TRANSFORM_NpuopsRoundMemory"
MAX_IDLE = "JOB_TRANSFORM_NpuopsMaxIdle"
GUARD = "SUBMIT_REQUIREMENT_NpuopsNotLate"
# These take effect only when a list names them.
LISTED_IN = {ROUNDING: "JOB_TRANSFORM_NAMES", MAX_IDLE: "JOB_TRANSFORM_NAMES", GUARD: "SUBMIT_REQUIREMENT_NAMES"}
SET_BY_DEFAULT = (INTERVAL, DELAY, PREEMPTION, UPLOAD_CAP)
# All that we may write, by the daemon that reads it. condor_submit reads FACTORY afresh each time.
READ_BY = {"NEGOTIATOR": (INTERVAL, DELAY, PREEMPTION), "SCHEDD": (UPLOAD_CAP, *LISTED_IN, *set(LISTED_IN.values()))}
OPT_OUT = "_CONDOR_LATE_MATERIALIZE=false"
SUBMITTED_ON_HOLD, SPOOLING_INPUT = 15, 16
# 23.9 holds every job of a late `hold = true` submission; 25.14 holds the first and runs the others.
LOSES_HOLDS_SINCE = (23, 10)


class Setting(NamedTuple):
    name: str
    value: str
    reason: str = ""
    # Why it is not written after all.
    withheld: str = ""

    @property
    def list_entry(self) -> str:
        return self.name.rpartition("_")[2]

    def __str__(self) -> str:
        if self.withheld:
            return f"{self.name} is left alone: {self.withheld}."
        shown = f"{self.name} = {self.value}" if self.name in SET_BY_DEFAULT else self.name
        return f"{shown}: {self.reason}."


def negotiator_settings(statistics: Statistics | None, site_preempts: str, present: str) -> Iterator[Setting]:
    """Return the negotiator's settings.

    `site_preempts` cites the setting by which the site preempts, if any, and `present` is our file's text.
    """
    written = set(re.findall(r"^(\w+) = ", present, re.MULTILINE))
    for name, seconds, reason in (
        (DELAY, QUICK_TIMERS.delay, "new jobs wait at most this long after a cycle"),
        (INTERVAL, QUICK_TIMERS.interval, "a freed slot waits at most this long for a cycle"),
    ):
        # Load comes and goes. Once written the timers stay, or they would come and go with it.
        yield Setting(name, str(seconds), reason, "" if name in written else _overloaded(statistics))
    if site_preempts:
        doubt = f"the pool preempts by {site_preempts}"
    elif statistics and statistics.hosts_with_rank:
        doubt = f"{statistics.hosts_with_rank[0]} preempts by RANK"
    elif (statistics and statistics.hosts) or PREEMPTION in written:
        doubt = ""
    else:
        doubt = "no execute host could be checked for RANK"
    reason = "nothing here preempts, so busy slots need not be tried; run this role again before any host uses RANK"
    yield Setting(PREEMPTION, "false", reason, doubt)


def schedd_settings(version: tuple[int, int], round_memory_mb: int, max_idle: int) -> Iterator[Setting]:
    if version >= UPLOAD_CAP_SINCE:
        reason = "users offer all their jobs in each cycle, as before 25.11; one user can again fill the transfer queue"
        yield Setting(UPLOAD_CAP, "0", reason)
    if round_memory_mb:
        yield Setting(
            ROUNDING,
            # A request that is an expression must stay one: it is how a job asks for more on its next attempt.
            'REQUIREMENTS regexp("^[0-9]+$", unparse(RequestMemory))\n'
            f"EVALSET RequestMemory quantize(RequestMemory, {round_memory_mb})",
            f"new jobs' memory requests are rounded up to a multiple of {round_memory_mb} MB. Cost: up to "
            f"{round_memory_mb - 1} MB unused for each job, and a job that barely fitted a slot may fit none",
        )
    if max_idle:
        yield from _late_materialization(version, max_idle)


def _late_materialization(version: tuple[int, int], max_idle: int) -> Iterator[Setting]:
    # For condor_submit alone: DAGMan reads the setting too, and on 23.9 then fails every node with several jobs.
    yield Setting(
        f"SUBMIT.{FACTORY}",
        "$(LATE_MATERIALIZE:true)",
        "condor_submit leaves it to the schedd to create jobs as they are needed. Cost: a submit file can have only "
        f"one queue statement, unless the user sets {OPT_OUT}",
    )
    yield Setting(
        MAX_IDLE,
        f"DEFAULT JobMaterializeMaxIdle {max_idle}",
        f"a submission has {max_idle} jobs idle at a time, unless it sets max_idle. Cost: the rest cannot be "
        f"seen, edited or started before their turn, and {max_idle} that are held or match nothing block them",
    )
    safe, unsafe = f"HoldReasonCode =!= {SPOOLING_INPUT}", "-spool or -remote"
    if version >= LOSES_HOLDS_SINCE:
        safe += f" && (HoldReasonCode =!= {SUBMITTED_ON_HOLD} || JobMaterializeLimit == 1)"
        unsafe = "hold = true, -spool or -remote"
    yield Setting(
        GUARD,
        f"JobMaterializeLimit =?= undefined || ({safe})",
        f"a late submission with {unsafe}, which HTCondor would mishandle, is refused. Cost: users repeat it "
        f"with {OPT_OUT}",
    )
    yield Setting(
        f"{GUARD}_REASON",
        f'"Late materialization does not work with {unsafe}. Set {OPT_OUT} in the environment, and no max_idle."',
    )


def defer(setting: Setting, site: Mapping[str, str], leave: Sequence[str]) -> Setting:
    """Keep each setting that the site has made itself. `site` cites those by name."""
    if setting.name in leave:
        return setting._replace(withheld="it is in htcondor_negotiator_leave")
    if setting.name in site:
        return setting._replace(withheld=f"the site sets {site[setting.name]}")
    return setting


def render(settings: Sequence[Setting]) -> str:
    lines = []
    for setting in settings:
        if setting.withheld:
            continue
        if setting.name in LISTED_IN:
            names = LISTED_IN[setting.name]
            lines += [f"{names} = $({names}) {setting.list_entry}", f"{setting.name} @=end", setting.value, "@end"]
        else:
            lines.append(f"{setting.name} = {setting.value}")
    return HEADER.format(role=ROLE) + "\n".join(lines) + "\n" if lines else ""


def _overloaded(statistics: Statistics | None) -> str:
    if statistics is None:
        return "the pool's load is unknown"
    if longest_cycle(statistics) > QUICK_TIMERS.interval:
        return f"a cycle takes {longest_cycle(statistics)} s, so more of them would only add load"
    busy = [schedd.name for schedd in statistics.schedds if schedd.duty_cycle >= BUSY_DUTY_CYCLE]
    return f"more cycles would add to the load on {busy[0]}" if busy else ""
