"""Tune the negotiator and the schedd of one host, or undo that."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from .._host.errors import NpuopsError
from . import tools
from .config import Config, OwnFile, is_true, require_listed
from .diagnosis import DEFAULT_TIMERS, Timers, find_limits, summarize
from .settings import (
    DELAY,
    FACTORY,
    INTERVAL,
    LISTED_IN,
    READ_BY,
    ROLE,
    Setting,
    defer,
    negotiator_settings,
    render,
    schedd_settings,
)
from .statistics import Statistics, read_statistics

RECONFIG_SECONDS = 120


def tune(round_memory_mb: int, max_idle: int, leave: Sequence[str], check_mode: bool) -> dict[str, Any]:
    if round_memory_mb < 0 or max_idle < 0:
        raise NpuopsError("round_memory_mb and max_idle cannot be negative", "Use 0 to turn either off.")
    version = tools.installed_version()
    file, running = OwnFile(ROLE), tools.running_daemons()
    daemons = [name.upper() for name in Config("MASTER").words("DAEMON_LIST")]
    if not set(READ_BY) & set(daemons):
        raise NpuopsError(
            "DAEMON_LIST has neither NEGOTIATOR nor SCHEDD",
            "Take this host out of htcondor_manager and htcondor_submit.",
        )
    settings: list[Setting] = []
    report: list[str] = []
    limits: list[dict[str, str]] = []
    with file.lock():
        if "NEGOTIATOR" in daemons:
            statistics, report, limits = _diagnose(running.get("NEGOTIATOR"))
            with file.site_config("NEGOTIATOR") as site:
                settings += _deferred(
                    list(negotiator_settings(statistics, _preemption(site), file.read())), site, leave
                )
        if "SCHEDD" in daemons:
            with file.site_config("SCHEDD") as site:
                if max_idle:
                    _require_late_materialization(site)
                settings += _deferred(list(schedd_settings(version, round_memory_mb, max_idle)), site, leave)
        result = _converge(file, settings, running, check_mode)
    report += [str(setting) for setting in settings if setting.reason]
    return _result(result, limits, report or ["The defaults need no change here."])


def untune(check_mode: bool) -> dict[str, Any]:
    file = OwnFile(ROLE)
    with file.lock():
        return _result(_converge(file, [], tools.running_daemons(), check_mode), [], [])


def _result(change: Mapping[str, Any], limits: list[dict[str, str]], plan: list[str]) -> dict[str, Any]:
    outcome = {"changed": change["changed"], "lines": [limit["text"] for limit in limits], "problems": []}
    return {**change, "limits": limits, "plan": plan, "outcome": outcome}


def _diagnose(negotiator: tools.Daemon | None) -> tuple[Statistics | None, list[str], list[dict[str, str]]]:
    if negotiator is None:
        return None, ["The negotiator is not running, so there are no statistics."], []
    statistics = read_statistics(negotiator)
    live = (tools.live_value("NEGOTIATOR", negotiator.address, name) for name in (INTERVAL, DELAY))
    timers = Timers(*((value and tools.evaluate(value)) or default for value, default in zip(live, DEFAULT_TIMERS)))
    limits = find_limits(statistics, timers)
    lines = [f"Limit: {limit.text}" for limit in limits] or ["The statistics show no limit in negotiation now."]
    return statistics, [summarize(statistics), *lines], [limit._asdict() for limit in limits]


def _preemption(site: Config) -> str:
    if site.value("PREEMPTION_REQUIREMENTS").lower() != "false":
        return site.cite("PREEMPTION_REQUIREMENTS")
    return site.cite("ALLOW_PSLOT_PREEMPTION") if is_true(site.value("ALLOW_PSLOT_PREEMPTION")) else ""


def _require_late_materialization(site: Config) -> None:
    for name in ("SCHEDD_ALLOW_LATE_MATERIALIZE", FACTORY):
        if name in site.sources and not is_true(site.value(name)):
            raise NpuopsError(
                f"htcondor_negotiator_max_idle needs late materialization, but the site sets {site.cite(name)}",
                "Remove one of the two.",
            )


def _deferred(settings: Sequence[Setting], site: Config, leave: Sequence[str]) -> list[Setting]:
    cited = {setting.name: site.cite(setting.name) for setting in settings if setting.name.upper() in site.sources}
    return [defer(setting, cited, leave) for setting in settings]


def _converge(
    file: OwnFile, settings: Sequence[Setting], running: Mapping[str, tools.Daemon], check_mode: bool
) -> dict[str, Any]:
    before, text = file.read(), render(settings)
    daemons = {name: running[name] for name in READ_BY if name in running}
    # The second test finds a run that was cut off between the file and the reconfiguration.
    changed = before != text or bool(text and _behind(daemons))
    for name, daemon in daemons.items() if changed else ():
        tools.require_administrator(name, daemon)
    if changed and not check_mode:
        try:
            file.write(text)
            for setting in settings:
                if setting.name in LISTED_IN and not setting.withheld:
                    require_listed("SCHEDD", LISTED_IN[setting.name], setting.list_entry)
            _reconfigure(daemons)
        except NpuopsError as error:
            file.write(before)
            _send_reconfig(_behind(daemons))
            raise NpuopsError(error.cause, f"{error.next_step} {file.path} is as it was before.") from None
    return {"changed": changed, "diff": file.diff(before, text)}


def _behind(daemons: Mapping[str, tools.Daemon]) -> list[str]:
    """Return the daemons that run with other values than those on disk."""
    behind = []
    for name, daemon in daemons.items():
        on_disk = Config(name)
        if any(tools.live_value(name, daemon.address, knob) != on_disk.value(knob) for knob in READ_BY[name]):
            behind.append(name)
    return behind


def _send_reconfig(names: Sequence[str]) -> None:
    for name in names:
        tools.run(["condor_reconfig", "-daemon", name.lower()])


def _reconfigure(daemons: Mapping[str, tools.Daemon]) -> None:
    _send_reconfig(_behind(daemons))
    deadline = time.monotonic() + RECONFIG_SECONDS
    while _behind(daemons):
        if time.monotonic() > deadline:
            names = " and ".join(_behind(daemons)).lower()
            raise NpuopsError(f"The {names} did not take the settings in {RECONFIG_SECONDS} s", "See its log.")
        time.sleep(1)
