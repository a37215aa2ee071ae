"""Ask a running component's binary whether it accepts a flag."""

from __future__ import annotations

import difflib
import os
import re
import subprocess
from collections.abc import Mapping

from .errors import NpuopsError
from .process import Process

_UNKNOWN = re.compile(r"(?:unknown flag|flag provided but not defined): -+([\w.-]+)")
_INVALID = re.compile(r"invalid (?:argument|(?:boolean )?value) .*")


def check_flags(process: Process, component: str, flags: Mapping[str, str]) -> None:
    """Fail if the binary refuses a flag or its value. It parses all flags before it acts on --help."""
    complaint = _ask(process, [f"--{name}={value}" for name, value in flags.items()]) if flags else ""
    unknown, invalid = _UNKNOWN.search(complaint), _INVALID.search(complaint)
    if unknown:
        real = set(re.findall(r"^\s+(?:-\w, )?--([\w-]+)", _ask(process, [], only_complaints=False), re.MULTILINE))
        nearest = difflib.get_close_matches(unknown.group(1), sorted(real), n=1)
        raise NpuopsError(
            f"The {component} that runs here has no flag --{unknown.group(1)}",
            f"Did you mean --{nearest[0]}?" if nearest else "Remove it.",
        )
    if invalid:
        raise NpuopsError(f"The {component} that runs here refuses a value: {invalid.group()}", "Correct it.")


def _ask(process: Process, arguments: list[str], only_complaints: bool = True) -> str:
    """Run the binary and return its output. Return nothing if it cannot run: the restart is still proven."""
    try:
        reply = subprocess.run(
            ["npuops-ask", *arguments, "--help"],  # under another name, so that nobody takes it for the component
            executable=os.readlink(process.path / "exe"),
            preexec_fn=lambda: os.chroot(process.path / "root"),  # where its image's libraries are
            env={},
            check=False,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=30,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return reply.stdout if reply.returncode or not only_complaints else ""
