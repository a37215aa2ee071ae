"""A site's own labels and taints: the variables that declare them, and the record of those that we set."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...module_utils._host.errors import NpuopsError
from .ownership import KEYS

# The annotation on a Node. It tells ours from those of others, so that only ours are changed or removed.
RECORD = "npuops.cluster/site-values"
_FORMAT = 1
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_NAME = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"(?=[^/]{1,253}/)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
_SYNTAX = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


class SiteValues(NamedTuple):
    labels: Mapping[str, str] = {}
    # By "key:Effect", as a Node can have one key with several effects.
    taints: Mapping[str, str] = {}


def declared_values(labels: Mapping[str, object], taints: Sequence[str]) -> SiteValues:
    """Check worker_labels_extra and worker_labels_taints against Kubernetes' syntax. A null label is not declared."""
    given = {key: value for key, value in labels.items() if value is not None}
    for key, value in given.items():
        if key in KEYS:
            raise NpuopsError(f"worker_labels_extra has {key}, which is MindCluster's label", "Leave it out.")
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise NpuopsError(f"worker_labels_extra.{key} is {value!r}, which is not text", "Put the value in quotes.")
        _check_pair("worker_labels_extra", key, str(value))
    by_name: dict[str, str] = {}
    for text in taints:
        pair, _colon, effect = text.rpartition(":")
        key, _equals, value = pair.partition("=")
        if effect not in _EFFECTS:
            raise NpuopsError(
                f"worker_labels_taints has '{text}'", f"Write key=value:Effect, with one of {', '.join(_EFFECTS)}."
            )
        _check_pair("worker_labels_taints", key, value)
        if by_name.setdefault(f"{key}:{effect}", value) != value:
            raise NpuopsError(f"worker_labels_taints has two values for {key}:{effect}", "Keep one.")
    return SiteValues({key: str(value) for key, value in given.items()}, by_name)


def read_record(text: str | None) -> SiteValues | None:
    """Return None if the annotation is damaged, or from a later release."""
    if text is None:
        return SiteValues()
    with suppress(ValueError, LookupError, TypeError):
        record = json.loads(text)
        if record["format"] == _FORMAT:
            return SiteValues(dict(record["labels"]), dict(record["taints"]))
    return None


def record_text(values: SiteValues) -> str | None:
    return json.dumps({"format": _FORMAT, **values._asdict()}, sort_keys=True) if any(values) else None


def taint_name(taint: Mapping[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def taint_object(name: str, value: str) -> dict[str, str]:
    key, _colon, effect = name.partition(":")
    return {"key": key, "value": value, "effect": effect}


def _check_pair(variable: str, key: str, value: str) -> None:
    if not re.fullmatch(f"({_DOMAIN}/)?{_NAME}", key):
        raise NpuopsError(
            f"{variable} has the key '{key}'", f"Use {_SYNTAX}. A lower-case domain and '/' may stand before it."
        )
    if not re.fullmatch(f"({_NAME})?", value):
        raise NpuopsError(f"{variable} gives {key} the value '{value}'", f"Use {_SYNTAX}.")
