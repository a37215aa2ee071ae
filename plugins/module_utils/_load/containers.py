"""The cgroup of each container on this host."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from .._host.cgroup import Cgroup, read_cgroup
from .._host.process import PROC, Process

# Every runtime and cgroup driver ends the path with the container's ID. CRI-O's monitor has a group of its own.
_CONTAINER = re.compile(r"kubepods.*[/:-](?<!conmon-)([0-9a-f]{64})(?:\.scope)?(?:/container)?$", re.MULTILINE)


def container_id(membership: str) -> str | None:
    """Return the container ID in the text of /proc/<pid>/cgroup."""
    match = _CONTAINER.search(membership)
    return match.group(1) if match else None


def container_cgroups() -> dict[str, Cgroup]:
    found = {}
    for pid in filter(str.isdigit, os.listdir(PROC)):
        with suppress(OSError):  # it has ended meanwhile
            container = container_id((PROC / pid / "cgroup").read_text())
            if container and container not in found:
                found[container] = read_cgroup(Process(int(pid), 0, ()))
    return found
