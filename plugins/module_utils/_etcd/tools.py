"""The etcdctl and etcdutl of a member's own release, which are beside its binary or in its image."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from .._host.errors import NpuopsError
from .._host.process import Process


@dataclass(frozen=True)
class Tool:
    """An open program, which still runs after its container has gone."""

    name: str
    descriptor: int

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [self.name, *arguments],
            executable=f"/proc/self/fd/{self.descriptor}",
            pass_fds=[self.descriptor],
            env={"ETCDCTL_API": "3"},  # a host's own ETCDCTL_ variables would clash with the flags
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )

    def finish(self, process: subprocess.Popen[str], timeout: float | None = None) -> str:
        output = process.communicate(timeout=timeout)[0]
        if process.returncode:
            said = re.findall(r"^Error: (.*)", output, re.MULTILINE) or output.strip().splitlines() or ["no output"]
            raise NpuopsError(f"{self.name} failed: {said[-1][:500]}", "Correct that, and run again.")
        return output

    def run(self, *arguments: str) -> str:
        return self.finish(self.start(*arguments))


def version_in(text: str) -> str:
    found = re.search(r"\d+\.\d+\.\d+", text)
    return found[0] if found else ""


def release(version: str) -> tuple[int, ...]:
    """Return (3, 5) for 3.5.16."""
    return tuple(map(int, version.split(".")[:2])) if version else ()


def directory_of(process: Process) -> str:
    """Return where we find the directory of a process's program. Empty if the process has ended."""
    with suppress(OSError):
        return f"{process.path}/root{os.path.dirname(os.readlink(process.path / 'exe'))}"
    return ""


@contextmanager
def open_tool(directory: str, *names: str) -> Iterator[Tool | None]:
    """Give the first of these programs that the directory has, or None."""
    for name in names if directory else ():
        try:
            descriptor = os.open(os.path.join(directory, name), os.O_RDONLY)
        except OSError:
            continue
        try:
            yield Tool(name, descriptor)
        finally:
            os.close(descriptor)
        return
    yield None
