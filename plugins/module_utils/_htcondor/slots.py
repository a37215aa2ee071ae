"""Bring one host to its slot layout, or back to the site's own."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._host.errors import NpuopsError
from . import tools
from .config import Config, OwnFile, is_true, require_listed
from .execute_dirs import check_execute_dirs, make_execute_dirs, missing_execute_dirs
from .layout import Facts, Layout, plan_layout
from .machine import discover_gpus, read_machine
from .slots_file import MARK, ROLE, conflicts, differences, keep_memory_shares, render, size_of
from .startd import Startd, find_startd, require_stopped, restart_peacefully, wait_for_successor, wait_for_turn
from .trial import try_layout


class Pace(NamedTuple):
    batch: int
    wait: int
    check_mode: bool


class Target(NamedTuple):
    text: str
    # How a startd's ads differ from it.
    differences: Callable[[Sequence[tools.Ad]], list[str]]
    execute_dirs: Sequence[str] = ()


class Progress(NamedTuple):
    status: str
    changed: bool
    line: str


def apply_layout(numa: Facts, per: str, with_npus: bool, execute_dirs: Sequence[str], pace: Pace) -> dict[str, Any]:
    version = tools.installed_version()
    file = OwnFile(ROLE)
    with file.lock(), file.site_config("STARTD") as site:
        if "STARTD" not in map(str.upper, site.words("DAEMON_LIST")):
            raise NpuopsError(f"{site.cite('DAEMON_LIST')} has no STARTD", "Take this host out of htcondor_execute.")
        gpu_inventory = discover_gpus(site)
        layout = plan_layout(numa, read_machine(site, gpu_inventory), per, with_npus, execute_dirs)
        _refuse_conflicts(site, layout)
        check_execute_dirs(execute_dirs, Config("STARTD"))
        keep_memory_shares(layout, file.read())
        text = render(layout, version)
        target = Target(text, lambda ads: differences(ads, layout, text), execute_dirs)
        startd = find_startd()
        if text != file.read() or (startd and not startd.leaving and target.differences(startd.ads)):
            try_layout(layout, text, site, gpu_inventory)
        result = _converge(file, target, startd, pace)
    return {
        **result,
        "outcome": _outcome(result, layout.describe_largest_job()),
        "plan": [*layout.describe(), *_outsized_jobs(startd, layout)],
        "largest_jobs": [size._asdict() for size in layout.largest_jobs()],
    }


def remove_layout(pace: Pace) -> dict[str, Any]:
    file = OwnFile(ROLE)
    target = Target("", lambda ads: ["it has our layout"] if any(MARK in ad for ad in ads) else [])
    with file.lock():
        result = _converge(file, target, find_startd(), pace)
    return {**result, "outcome": _outcome(result, result["msg"]), "plan": [], "largest_jobs": []}


def _outcome(result: Facts, when_done: str) -> dict[str, Any]:
    """Return this host's part of the summary. Only a host that is not done is named."""
    line = when_done if result["status"] in ("live", "planned") else f"{os.uname().nodename}: {result['msg']}"
    return {"changed": result["changed"], "lines": [line], "problems": []}


def _refuse_conflicts(site: Config, layout: Layout) -> None:
    names = [name for name in conflicts(site.sources, layout) if site.value(name)]
    for name, needed in (("ENFORCE_CPU_AFFINITY", True), ("ASSIGN_CPU_AFFINITY", False)):
        if name in site.sources and is_true(site.value(name)) != needed:
            names.append(name)
    if names:
        raise NpuopsError(
            f"The site's own slot settings conflict with one slot per NUMA node: {'; '.join(map(site.cite, names))}",
            "Remove them, without restarting HTCondor, and run again. Nothing was changed.",
        )


def _outsized_jobs(startd: Startd | None, layout: Layout) -> list[str]:
    sizes = [size_of(ad) for ad in startd.claimed] if startd else []
    outsized = [size for size in sizes if not any(map(size.fits_in, layout.largest_jobs()))]
    return [f"Running now, and too large for any new slot: a job of {size}." for size in sorted(set(outsized))]


def _converge(file: OwnFile, target: Target, startd: Startd | None, pace: Pace) -> dict[str, Any]:
    before = file.read()
    progress = _advance(file, target, startd, pace)
    after = before if progress.status == "waiting" and not pace.check_mode else target.text
    return {
        "changed": progress.changed,
        "status": progress.status,
        "msg": progress.line,
        "diff": file.diff(before, after),
    }


def _advance(file: OwnFile, target: Target, startd: Startd | None, pace: Pace) -> Progress:
    before, config = file.read(), Config("STARTD")
    differs = before != target.text or bool(missing_execute_dirs(target.execute_dirs, config))
    must_restart = bool(startd and (target.differences(startd.ads) or (differs and startd.leaving)))
    if startd is None and differs:
        require_stopped(config)
    if startd and must_restart and not startd.leaving:
        tools.require_administrator("STARTD", startd.daemon)
        obstacle = _obstacle(startd, pace)
        if obstacle:
            return Progress("waiting", pace.check_mode, f"Left as it is: {obstacle}. Run again later.")
    changed = differs or bool(startd and must_restart and not startd.leaving)
    if pace.check_mode and changed:
        restart = f" The startd would restart, after {_jobs(startd)}." if startd and must_restart else ""
        return Progress("planned", True, f"{file.path} would be brought up to date.{restart}")
    try:
        if changed:
            make_execute_dirs(target.execute_dirs, config)
            file.write(target.text)
            if target.text:
                require_listed("STARTD", "STARTD_ATTRS", MARK)
        if startd is None:
            return Progress("stopped", changed, "The startd is not running. It takes this layout when it starts.")
        if must_restart:
            if changed:
                restart_peacefully()
            successor = wait_for_successor(startd, 0 if pace.check_mode else pace.wait)
            if successor.daemon.pid == startd.daemon.pid:
                line = f"Restart pending: the startd takes no new job, and restarts after {_jobs(successor)}."
                return Progress("pending", changed, line)
            _require_layout(successor, target, file, before)
    except NpuopsError as error:
        file.write(before)
        raise NpuopsError(error.cause, f"{error.next_step} {file.path} is as it was before.") from None
    return Progress("live", changed, "The startd runs this layout." if target.text else "The site's layout runs.")


def _obstacle(startd: Startd, pace: Pace) -> str | None:
    if startd.drained_by_site:
        return "condor_drain holds this host, and a restart would put it back in service"
    in_the_way = wait_for_turn(pace.batch, 0 if pace.check_mode else pace.wait) if startd.claimed else []
    if in_the_way:
        return f"it runs jobs, and a batch of {len(in_the_way)} is still draining ({', '.join(in_the_way[:3])})"
    return None


def _require_layout(startd: Startd, target: Target, file: OwnFile, before: str) -> None:
    found = target.differences(startd.ads)
    if found and before != target.text:
        file.write(before)
        restart_peacefully()
    if found:
        raise NpuopsError(f"The startd came back with another layout: {'; '.join(found)}", "See its StartLog.")


def _jobs(startd: Startd) -> str:
    count = len(startd.claimed)
    return f"{count} running job{'s' * (count != 1)}"
