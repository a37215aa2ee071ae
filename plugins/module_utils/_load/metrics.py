"""Samples in Prometheus' text format."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

_NAME = re.compile(r"[\w:]*")
_SAMPLE = re.compile(r"(?:\{(.*)\})? +(\S+)(?: +\S+)?\s*")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


def samples(lines: Iterable[str], names: Collection[str]) -> Iterator[Sample]:
    """Yield the samples of the named metrics. A large server prints tens of megabytes, so other lines are skipped."""
    prefixes = tuple(names)
    for line in lines:
        if line.startswith(prefixes):
            name = _NAME.findall(line)[0]
            match = _SAMPLE.fullmatch(line, len(name))
            if match and name in names:
                yield Sample(name, dict(_LABEL.findall(match.group(1) or "")), float(match.group(2)))
