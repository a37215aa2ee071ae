"""Call systemctl, and read systemd's environment files."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator

from .errors import NpuopsError

UNITS = "/etc/systemd/system"
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(\w+)[ \t]*=[ \t]*("(?:[^"\\]|\\.)*"|'[^']*'|(?:[^\n\\]|\\.)*)""", re.MULTILINE | re.DOTALL
)


def is_running() -> bool:
    return os.path.isdir("/run/systemd/system")


def systemctl(*arguments: str) -> str:
    done = subprocess.run(["systemctl", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise NpuopsError(f"`systemctl {' '.join(arguments)}` failed: {done.stderr.strip()}", "Repair the unit.")
    return done.stdout


def show(unit: str, *properties: str) -> list[tuple[str, str]]:
    """Return these properties of a unit, or all. A name can occur several times."""
    options = [f"--property={name}" for name in properties]
    return [line.partition("=")[::2] for line in systemctl("show", *options, unit).splitlines()]


def failure(unit: str) -> str | None:
    """Return systemd's word for how a unit that was started has ended, or None if it runs or is about to."""
    now = dict(show(unit, "Job", "ActiveState", "SubState", "Result"))
    is_down = now["SubState"] == "auto-restart" or (now["ActiveState"] in ("failed", "inactive") and not now["Job"])
    return now["Result"] if is_down else None


def assignments(text: str) -> Iterator[re.Match[str]]:
    """Yield each line of an environment file. The groups are the name, and the value as it is written."""
    return _ASSIGNMENT.finditer(text)


def variables(text: str) -> dict[str, str]:
    """Return the variables in an environment file."""
    return {match[1]: _unquoted(match[2].rstrip()) for match in assignments(text)}


def _unquoted(value: str) -> str:
    if value.startswith("'"):
        return value[1:-1]
    quoted = value.startswith('"')
    escape = r"""\\(?:\n|(["\\`$]))""" if quoted else r"\\(?:\n|(.))"
    return re.sub(escape, lambda match: match[1] or "", value[1:-1] if quoted else value)
