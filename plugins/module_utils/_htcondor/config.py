"""HTCondor's configuration as HTCondor itself reads it, and our one file in it."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .._host.errors import NpuopsError
from .._host.files import locked, remove, write_durably
from . import tools

HEADER = "# Written by the Ansible role npuops.cluster.{role}. The next run undoes any edit; revert.yml removes it.\n"


class Config:
    """The configuration on disk, as one kind of daemon would see it."""

    def __init__(self, subsystem: str, env: Mapping[str, str] | None = None) -> None:
        self._subsystem = subsystem
        self._env = env
        self.sources = parse_sources(tools.run(["condor_config_val", "-dump", "-verbose"], env), subsystem)

    def value(self, name: str) -> str:
        """Return the expanded value, which is empty where none is defined."""
        done = tools.attempt(["condor_config_val", "-subsystem", self._subsystem, name], self._env)
        return "" if done.returncode else done.stdout.strip()

    def words(self, name: str) -> list[str]:
        return self.value(name).replace(",", " ").split()

    def integer(self, name: str) -> int | None:
        """Return the value of a setting that may be a ClassAd expression."""
        value = self.value(name)
        if not value:
            return None
        number = int(value) if value.isdigit() else tools.evaluate(value)
        if number is None:
            raise NpuopsError(f"{self.cite(name)} is not a number", "Correct it, then run again.")
        return number

    def cite(self, name: str) -> str:
        value = " ".join(self.value(name).split())
        return f"{name} = {value} ({self.sources.get(name.upper(), 'the default')})"


def parse_sources(dump: str, subsystem: str) -> dict[str, str]:
    """Return where each setting that is not a default was last set, by upper-case name."""
    entry = r"^([\w.]+) (?:= [^\n]*|@=(\w+)\n.*?^@\2)\n # at: ([^\n]*)$"
    sources = {}
    for name, _tag, source in re.findall(entry, dump, re.MULTILINE | re.DOTALL):
        prefix, _dot, bare = name.upper().rpartition(".")
        if prefix in ("", subsystem) and source not in ("<Default>", "<Detected>"):
            sources[bare] = re.sub(r"\+\d+$", "", source)
    return sources


def is_true(value: str) -> bool:
    return value.lower() in ("true", "1")


class OwnFile:
    """A role's file in config.d."""

    def __init__(self, role: str) -> None:
        self._root = Path(tools.run(["condor_config_val", "-config"]).strip().splitlines()[0].strip())
        directories = [Path(word) for word in Config("MASTER").words("LOCAL_CONFIG_DIR") if os.path.isdir(word)]
        if not directories:
            raise NpuopsError(
                "HTCondor's LOCAL_CONFIG_DIR names no existing directory",
                f"Set it in {self._root}, usually to /etc/condor/config.d.",
            )
        paths = [directory / f"99-npuops-{role.replace('htcondor_', '')}.conf" for directory in directories]
        self.path = next((path for path in paths if path.exists()), paths[-1])

    def read(self) -> str:
        return self.path.read_text("utf-8", "replace") if self.path.exists() else ""

    def write(self, text: str) -> None:
        """Write the file, or remove it if there is no text."""
        if not text:
            remove(self.path)
        elif text != self.read():
            write_durably(self.path, text, like=self._root)

    def diff(self, before: str, after: str) -> dict[str, str]:
        return {"before_header": str(self.path), "before": before, "after_header": str(self.path), "after": after}

    @contextmanager
    def lock(self) -> Iterator[None]:
        with locked(self.path.parent, patience=10):
            yield

    @contextmanager
    def site_config(self, subsystem: str) -> Iterator[Config]:
        """Yield the configuration without this file, which would hide the site's own settings."""
        with tempfile.NamedTemporaryFile("w", prefix="npuops-") as wrapper:
            wrapper.write(
                f"CONFIG_ROOT = {self._root.parent}\n"
                f"include : {self._root}\n"
                f"LOCAL_CONFIG_DIR_EXCLUDE_REGEXP = $(LOCAL_CONFIG_DIR_EXCLUDE_REGEXP:^[.])|^{self.path.name}$\n"
            )
            wrapper.flush()
            yield Config(subsystem, {**os.environ, "CONDOR_CONFIG": wrapper.name})


def require_listed(subsystem: str, name: str, word: str) -> None:
    """Check that a word we added to a list is still in it once every file has been read."""
    config = Config(subsystem)
    if word not in config.words(name):
        raise NpuopsError(
            f"{config.cite(name)} drops {word}, which this role adds",
            f"Extend the list there instead: {name} = $({name}) ...",
        )
