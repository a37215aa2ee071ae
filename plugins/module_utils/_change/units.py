"""A component that runs as a systemd unit: the files that define it, and its process."""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

from .._etcd.settings import from_command
from .._etcd.tools import version_in
from .._host import systemd
from .._host.files import MAX_MANIFEST_BYTES
from .._host.process import Process, find_processes

SUFFIX = ".service"
_ENVIRONMENT_FILE = re.compile(r"^[ \t]*EnvironmentFile[ \t]*=[ \t]*-?(/.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """All that defines a unit. As `text` it takes the place of a static pod's manifest, also in backups."""

    path: str
    binary: str
    version: str
    systemd_version: int
    # By path: the unit file and its drop-ins, and the environment files that they name.
    unit_files: Mapping[str, str]
    environment_files: Mapping[str, str]

    @classmethod
    def parse(cls, text: str) -> Unit:
        return cls(**json.loads(text))

    @property
    def text(self) -> str:
        return json.dumps(asdict(self), indent=2, sort_keys=True) + "\n"

    @property
    def files(self) -> dict[str, str]:
        """An environment file comes before the drop-in that names it."""
        return {**self.environment_files, **self.unit_files}


def is_unit(path: str) -> bool:
    return path.endswith(SUFFIX)


def find_units(components: Iterable[str]) -> dict[str, str]:
    """Return the text of each component's unit, by its path."""
    units = filter(None, (read_unit(name + SUFFIX) for name in components if systemd.is_running()))
    return {unit.path: unit.text for unit in units}


def read_unit(name: str) -> Unit | None:
    """Return None unless the unit is in use and starts the program itself, not through a shell or a container."""
    shown = dict(systemd.show(name, "FragmentPath", "DropInPaths", "ExecStart", "UnitFileState", "ActiveState"))
    found = re.search(r"path=(\S+)", shown.get("ExecStart", ""))
    in_use = shown.get("UnitFileState") == "enabled" or shown["ActiveState"] != "inactive" or stop_marker(name).exists()
    if not (found and in_use and os.path.basename(found[1]) + SUFFIX == name and _is_program(found[1])):
        return None
    drop_ins = [*shown.get("DropInPaths", "").split(), *glob.glob(f"{systemd.UNITS}/{name}.d/*.conf")]
    unit_files = _texts([shown["FragmentPath"], *{os.path.basename(path): path for path in drop_ins}.values()])
    patterns = _ENVIRONMENT_FILE.findall("\n".join(unit_files.values()))
    environment_files = _texts(path for pattern in patterns for path in glob.glob(pattern))
    return Unit(shown["FragmentPath"], found[1], _version(found[1]), _systemd_version(), unit_files, environment_files)


def stop_marker(name: str) -> Path:
    """Return the file that exists while a change has the unit stopped. A reboot removes it."""
    return Path(f"/run/npuops-{name}.stopped")


def unit_process(name: str) -> Process | None:
    return next((one for one in component_processes(name.removesuffix(SUFFIX)) if unit_of(one) == name), None)


def component_processes(component: str) -> list[Process]:
    """Return a component's processes. The environment of a unit's etcd counts as its flags."""
    found = []
    for process in find_processes(component):
        with suppress(OSError):  # it has just ended
            implied = from_command((), process.environment) if component == "etcd" and process.unit else {}
            found.append(replace(process, implied=tuple(implied.items())))
    return found


def unit_of(process: Process) -> str | None:
    try:
        return process.unit
    except OSError:
        return None


def read_file(path: str) -> str | None:
    """Return a file's text, or None. Bytes that are not UTF-8 survive when the text is written back."""
    file = Path(path)
    readable = file.is_file() and file.stat().st_size <= MAX_MANIFEST_BYTES
    return file.read_bytes().decode(errors="surrogateescape") if readable else None


def _texts(paths: Iterable[str]) -> dict[str, str]:
    return {path: text for path in paths if (text := read_file(path)) is not None}


def _is_program(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"
    return False


@cache
def _version(binary: str) -> str:
    return version_in(subprocess.run([binary, "--version"], env={}, capture_output=True, text=True).stdout)


@cache
def _systemd_version() -> int:
    return int(re.findall(r"\d+", systemd.systemctl("--version"))[0])
