"""Flags on a Go program's command line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

_FLAG = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_INTEGER = re.compile(r"[+-]?(?:(?P<octal>0[0-9_]+)|[0-9][0-9A-Za-z_]*)")
_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


class Occurrence(NamedTuple):
    name: str
    value: str
    position: int
    words: int


def normal_name(name: str) -> str:
    # Kubernetes components read an underscore in a flag's name as a dash.
    return name.replace("_", "-")


def occurrences(argv: Sequence[str]) -> list[Occurrence]:
    """Return each flag in order, whether written `--name=value`, `--name value` or, for true, `--name`."""
    found = []
    for position, word in enumerate(argv):
        match = _FLAG.fullmatch(word)
        if not match:
            continue
        name, value = match.groups()
        following = argv[position + 1] if position + 1 < len(argv) else None
        if value is not None:
            found.append(Occurrence(normal_name(name), value, position, 1))
        elif following is None or _FLAG.fullmatch(following):
            found.append(Occurrence(normal_name(name), "true", position, 1))
        else:
            # Neither etcd nor a Kubernetes component takes a positional argument, so the word is a value.
            found.append(Occurrence(normal_name(name), following, position, 2))
    return found


def parse_flags(argv: Sequence[str]) -> dict[str, str]:
    """Return each flag's value by its name, without dashes. If a flag is given twice, the last counts."""
    return {flag.name: flag.value for flag in occurrences(argv)}


def duration_seconds(text: str) -> float:
    """Return the seconds in a valid Go duration, such as 1m30s."""
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(r"([\d.]+)([nuµm]?s|m|h)", text))


def go_integer(text: str | None) -> int | None:
    """Read a flag's number as Go does, where 010 is 8 and 0x10 is 16. Return None if it is not a number."""
    match = _INTEGER.fullmatch(text or "")
    try:
        return int(match[0], 8 if match["octal"] else 0) if match else None
    except ValueError:
        return None
