"""The running startd, and its peaceful restart."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._host.errors import NpuopsError
from . import tools
from .config import Config
from .slots_file import SLOT_ATTRIBUTES

# condor_master waits about 10 s before it starts a daemon again, and longer if it has just done so.
START_SECONDS = 300
POLL_SECONDS = 0.5
# A peaceful shutdown gives jobs all the time there is. condor_drain and preemption give a limited time.
DRAINING_FOR_RESTART = 'Activity == "Retiring" && RetirementTimeRemaining > 1000000000'


class Startd(NamedTuple):
    daemon: tools.Daemon
    ads: list[tools.Ad]

    @property
    def claimed(self) -> list[tools.Ad]:
        return [ad for ad in self.ads if ad["State"] in ("Claimed", "Preempting") and ad["SlotType"] != "Partitionable"]

    @property
    def drained_by_site(self) -> bool:
        return any(ad.get("Draining") is True for ad in self.ads)

    @property
    def leaving(self) -> bool:
        return not self.drained_by_site and all(ad.get("Requirements") is False for ad in self.ads)


def find_startd() -> Startd | None:
    daemon = tools.running_daemons().get("STARTD")
    if daemon is None:
        return None
    ads = tools.status([*SLOT_ATTRIBUTES, "State", "Draining", "Requirements"], "-direct", daemon.address)
    if not ads:
        raise tools.ToolError("The startd runs but shows no slots", "Check its StartLog and ALLOW_READ.")
    return Startd(daemon, ads)


def require_stopped(config: Config) -> None:
    """Fail if a startd runs that we cannot restart.

    CPU lists reach the next job at once, so they may not land beside a startd that we cannot restart.
    """
    with suppress(OSError, tools.ToolError):
        address = Path(config.value("STARTD_ADDRESS_FILE")).read_text().partition("\n")[0]
        if tools.status(["Name"], "-direct", address):
            raise NpuopsError(
                "A startd runs here, but no condor_master answers for it",
                "Check `condor_who -quick`: only the master can start it again.",
            )


def wait_for_turn(batch: int, patience: float) -> list[str]:
    """Wait until fewer than `batch` hosts of the pool are draining. Return the hosts that still block this one."""
    deadline = time.monotonic() + patience
    while True:
        ads = tools.status(["Machine", "EnteredCurrentActivity"], "-constraint", DRAINING_FOR_RESTART)
        hosts = sorted({ad["Machine"] for ad in ads})
        if len(hosts) < batch:
            return []
        # Hosts that have outlasted the wait are not waited for again, or every other host would sit it out in turn.
        if time.monotonic() > deadline or all(time.time() - ad["EnteredCurrentActivity"] > patience for ad in ads):
            return hosts
        time.sleep(min(patience, 5))


def restart_peacefully() -> None:
    tools.run(["condor_restart", "-peaceful", "-daemon", "startd"])


def wait_for_successor(old: Startd, patience: float) -> Startd:
    """Return the new startd, or the old one if jobs still hold it after `patience` seconds."""
    began = last_draining = time.monotonic()
    while time.monotonic() - last_draining < START_SECONDS:
        # It does not answer while it leaves or starts.
        with suppress(tools.ToolError):
            startd = find_startd()
            if startd and startd.daemon.pid != old.daemon.pid:
                return startd
            if startd and startd.leaving and startd.claimed:
                last_draining = time.monotonic()
                if last_draining - began >= patience:
                    return startd
        time.sleep(POLL_SECONDS)
    raise NpuopsError(f"No new startd answered within {START_SECONDS} s", "See its StartLog and MasterLog.")
