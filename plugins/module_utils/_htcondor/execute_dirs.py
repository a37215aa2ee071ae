"""Execute directories of the slots' own. The startd empties them whenever it starts, so they are chosen with care."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from .._host.errors import NpuopsError
from .config import Config

OWN_DIRECTORIES = ("LOG", "SPOOL", "LOCK", "RUN")


def check_execute_dirs(names: Sequence[str], config: Config) -> None:
    """Check the slots' execute directories.

    `config` is what is on disk now, our present file included.
    """
    for name in names:
        if not re.fullmatch(r"(/[\w.+-]+)+/?", name):
            raise _refusal(f"{name!r} is not an absolute path of letters, digits and . + - _")
    wanted = [Path(name).resolve() for name in names]
    in_use = _paths(config, [name for name in config.sources if re.fullmatch(r"SLOT\d+_EXECUTE", name)] + ["EXECUTE"])
    for first, second in permutations(wanted, 2):
        if first == second or first in second.parents:
            raise _refusal(f"{second} is the same as {first}, or inside it")
    for path in wanted:
        for other in in_use:
            if other in path.parents or path in other.parents:
                raise _refusal(f"{path} and the present execute directory {other} lie one inside the other")
        if path in _paths(config, OWN_DIRECTORIES) or (path.exists() and not path.is_dir()):
            raise _refusal(f"{path} is in use for something else")
        if path.exists() and path not in in_use and set(os.listdir(path)) - {"lost+found"}:
            raise _refusal(f"{path} is not empty, and the startd would delete what it holds")


def missing_execute_dirs(names: Sequence[str], config: Config) -> list[Path]:
    """Return the directories that are absent, or that the startd could not write to."""
    paths = [Path(name).resolve() for name in names]
    return [path for path in paths if not path.exists() or path.stat().st_uid != _model(config).st_uid]


def make_execute_dirs(names: Sequence[str], config: Config) -> None:
    """Create them with the owner and mode of the site's EXECUTE. Jobs can pass through any new parent."""
    for path in missing_execute_dirs(names, config):
        for directory in reversed([path, *path.parents]):
            if not directory.exists():
                directory.mkdir()
                directory.chmod(0o755)
        os.chown(path, _model(config).st_uid, _model(config).st_gid)
        path.chmod(_model(config).st_mode & 0o7777)


def _model(config: Config) -> os.stat_result:
    return os.stat(config.value("EXECUTE"))


def _paths(config: Config, settings: Sequence[str]) -> set[Path]:
    return {Path(value).resolve() for value in map(config.value, settings) if value}


def _refusal(cause: str) -> NpuopsError:
    return NpuopsError(cause, "Give each slot an empty or new directory of its own in htcondor_slots_execute_dirs.")
