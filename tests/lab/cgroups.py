"""A control group for each host, which the host sees as the root of a fresh tree. Both cgroup v1 and v2."""

import os
from pathlib import Path

from tests.lab.waiting import wait_for

MOUNT = Path("/sys/fs/cgroup")
IS_V2 = (MOUNT / "cgroup.controllers").exists()


def create(name: str) -> list[Path]:
    """Create the group in every hierarchy."""
    if IS_V2:
        # Only the root may both hold processes and hand controllers down, so our own group cannot be the parent.
        controllers = (MOUNT / "cgroup.controllers").read_text().split()
        (MOUNT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
        parents = [MOUNT]
    else:
        parents = [MOUNT / _directory(controllers) / own.lstrip("/") for controllers, own in _v1_hierarchies().items()]
    for parent in parents:
        (parent / name).mkdir()
    if not IS_V2:
        # A new v1 cpuset is empty, and so admits no process.
        for parent in parents:
            for setting in (parent / "cpuset.cpus", parent / "cpuset.mems"):
                if setting.exists():
                    (parent / name / setting.name).write_text(setting.read_text())
    return [parent / name for parent in parents]


def remove(group: Path) -> None:
    def removed() -> bool:
        for directory, _children, _files in os.walk(group, topdown=False):
            os.rmdir(directory)
        return True

    wait_for(f"the processes of {group} to end", removed, timeout=30, interval=0.05)


def mount_script() -> str:
    """Return the shell commands with which a host's first process mounts its tree."""
    if IS_V2:
        return f"""
            mount -t cgroup2 cgroup2 {MOUNT}
            mkdir {MOUNT}/init.scope
            echo $$ > {MOUNT}/init.scope/cgroup.procs
            for controller in $(cat {MOUNT}/cgroup.controllers); do
                echo +$controller > {MOUNT}/cgroup.subtree_control
            done
        """
    lines = [f"mount -t tmpfs -o mode=755 tmpfs {MOUNT}"]
    for controllers in _v1_hierarchies():
        target = MOUNT / _directory(controllers)
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        lines.append(f"mount --mkdir -t cgroup -o {options} cgroup {target}")
        lines += [f"ln -s {target.name} {MOUNT / name}" for name in controllers.split(",") if "," in controllers]
    return "\n".join(lines)


def _v1_hierarchies() -> dict[str, str]:
    """Map each hierarchy's controllers to this process's group in it."""
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return {controllers: group for _number, controllers, group in rows if controllers}


def _directory(controllers: str) -> str:
    return controllers.removeprefix("name=")
