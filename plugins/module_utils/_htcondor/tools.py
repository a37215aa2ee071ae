"""HTCondor's command line tools, which every host with HTCondor has."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._host.errors import NpuopsError

Ad = dict[str, Any]
OLDEST_VERSION = (23, 0)
TIMEOUT_SECONDS = 120


class ToolError(NpuopsError):
    """A tool ran and failed."""


class Daemon(NamedTuple):
    pid: int
    address: str


def attempt(command: Sequence[str], env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise NpuopsError(
            f"{command[0]} was not found",
            "Install HTCondor, or put its bin and sbin directories on the PATH in the play's environment.",
        ) from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"{command[0]} gave no answer in {TIMEOUT_SECONDS} s", "Check HTCondor's logs.") from None


def run(command: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    done = attempt(command, env)
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())[:500]
        raise ToolError(f"{command[0]} failed: {said or 'no message'}", "Put that right, then run again.")
    return done.stdout


def status(attributes: Sequence[str], *options: str, env: Mapping[str, str] | None = None) -> list[Ad]:
    """Return the ads of condor_status. An attribute that is an expression comes as text."""
    output = run(["condor_status", *options, "-json", "-attributes", ",".join(attributes)], env)
    ads: list[Ad] = json.loads(output.strip() or "[]")
    return ads


def parse_version(text: str) -> tuple[int, int]:
    found = re.search(r"CondorVersion: (\d+)\.(\d+)", text)
    if not found:
        raise NpuopsError(f"No HTCondor version in {text[:100]!r}", "Check what condor_version prints.")
    return int(found.group(1)), int(found.group(2))


def installed_version() -> tuple[int, int]:
    version = parse_version(run(["condor_version"]))
    if version < OLDEST_VERSION:
        raise NpuopsError(
            f"HTCondor {version[0]}.{version[1]} is older than {OLDEST_VERSION[0]}.{OLDEST_VERSION[1]}",
            "Upgrade it, or leave this host out.",
        )
    return version


def running_daemons() -> dict[str, Daemon]:
    """Return what this host's condor_master has running, by name: STARTD, SCHEDD and so on."""
    facts = dict(re.findall(r'^(\w+) = "?(.*?)"?$', attempt(["condor_who", "-quick"]).stdout, re.MULTILINE))
    pids = {name.removesuffix("_PID"): int(pid) for name, pid in facts.items() if name.endswith("_PID")}
    return {name: Daemon(pid, facts.get(f"{name}_Addr", "")) for name, pid in pids.items() if pid > 0}


def require_administrator(name: str, daemon: Daemon) -> None:
    """Ask first, since the tools that send commands report success even when the daemon refuses them."""
    if attempt(["condor_ping", "-address", daemon.address, "ADMINISTRATOR"]).returncode:
        raise NpuopsError(
            f"The {name.lower()} takes no ADMINISTRATOR commands from this account on its own host",
            "Add the account to ALLOW_ADMINISTRATOR, then run again.",
        )


def live_value(daemon: str, address: str, name: str) -> str:
    """Return a setting as a running daemon has it, which is empty where it has none or does not answer."""
    done = attempt(["condor_config_val", "-address", address, f"-{daemon.lower()}", name])
    return "" if done.returncode or done.stdout.startswith("Not defined") else done.stdout.strip()


def evaluate(expression: str) -> int | None:
    """Return the integer value of a ClassAd expression, as numeric settings may be."""
    env = {"CONDOR_CONFIG": "ONLY_ENV", "_CONDOR_EXPRESSION": expression, "_CONDOR_NUMBER": "$INT(EXPRESSION)"}
    done = attempt(["condor_config_val", "NUMBER"], {**os.environ, **env})
    return None if done.returncode else int(done.stdout)
