"""Read a component's process from /proc, which, unlike a mirror pod, is never out of date."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from .flags import parse_flags

PROC = Path("/proc")
_SERVICE = re.compile(r"^\d+:(?:name=systemd)?:.*/([^/\n]+\.service)$", re.MULTILINE)


@dataclass(frozen=True)
class Process:
    pid: int
    started: int  # clock ticks after boot; tells a process from a later one with its pid
    argv: tuple[str, ...]
    # The settings that a unit's etcd has from its environment, named as flags.
    implied: tuple[tuple[str, str], ...] = ()

    @property
    def flags(self) -> dict[str, str]:
        return {**dict(self.implied), **parse_flags(self.argv[1:])}

    @property
    def environment(self) -> dict[str, str]:
        """Raises OSError when the process has ended."""
        variables = os.fsdecode((self.path / "environ").read_bytes()).split("\0")
        return dict(variable.partition("=")[::2] for variable in variables)

    @property
    def unit(self) -> str | None:
        """The systemd service that it belongs to. Raises OSError when the process has ended."""
        found = _SERVICE.search((self.path / "cgroup").read_text())
        return found[1] if found else None

    @property
    def path(self) -> Path:
        return PROC / str(self.pid)

    @property
    def alive(self) -> bool:
        now = read_process(self.pid)
        return now is not None and now.started == self.started

    @property
    def in_host_network(self) -> bool:
        """False for a tenant's own etcd or API server in an ordinary pod, and for one that has just ended."""
        try:
            return os.readlink(self.path / "ns/net") == os.readlink(PROC / "self/ns/net")
        except OSError:
            return False


def read_process(pid: int) -> Process | None:
    try:
        stat = (PROC / str(pid) / "stat").read_bytes()
        cmdline = (PROC / str(pid) / "cmdline").read_bytes()
    except OSError:
        return None
    if not cmdline:  # a zombie or a kernel thread
        return None
    # The second field is the program's name in brackets, and may hold spaces.
    started = int(stat.rpartition(b")")[2].split()[19])
    return Process(pid, started, tuple(os.fsdecode(cmdline)[:-1].split("\0")))


def find_processes(program: str) -> list[Process]:
    """Return the processes of a program in the host's own network, oldest first."""
    every = (read_process(int(entry)) for entry in os.listdir(PROC) if entry.isdigit())
    named = (process for process in every if process and os.path.basename(process.argv[0]) == program)
    return sorted((process for process in named if process.in_host_network), key=lambda process: process.started)
