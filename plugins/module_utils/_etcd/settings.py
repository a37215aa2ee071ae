"""An etcd member's settings, from each place that etcd takes them, named as its flags are."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from .._host.flags import occurrences, parse_flags

_COMMENT = re.compile(r"(^|\s)#.*")
_ENTRY = re.compile(r"( *)([\w-]+) *:(?:\s+(.*))?")
_CLIENT_SECTION = "client-transport-security"


def variable_of(flag: str) -> str:
    return f"ETCD_{flag.upper().replace('-', '_')}"


def from_command(argv: tuple[str, ...], environment: Mapping[str, str]) -> dict[str, str]:
    variables = {
        name.removeprefix("ETCD_").lower().replace("_", "-"): value
        for name, value in environment.items()
        if name.startswith("ETCD_") and value
    }
    return {**variables, **parse_flags(argv[1:])}


def from_config_file(text: str) -> dict[str, str]:
    """Read etcd's config file: JSON, or YAML with one level of sections. Hosts have no YAML library."""
    if text.lstrip().startswith("{"):
        document = json.loads(text)
        return {name: str(value) for name, value in {**document, **document.get(_CLIENT_SECTION, {})}.items() if value}
    settings = {}
    section = ""
    for line in text.splitlines():
        entry = _ENTRY.fullmatch(_COMMENT.sub("", line).rstrip())
        if not entry:
            continue
        indent, name, value = entry.groups()
        if not indent:
            section = name
        if value and (not indent or section == _CLIENT_SECTION):
            settings[name] = value.strip("'\"")
    return settings


def from_manifest(text: str) -> dict[str, str]:
    """Return the flags in a static pod's YAML or JSON, read as loose words.

    Of a flag that stands twice the first counts, since sidecars follow the etcd container.
    """
    words = [word for line in text.splitlines() for word in _COMMENT.sub("", line).split() if word != "-"]
    bare = [piece for word in words for piece in re.split(r"""["']+""", word)]
    argv = [word for word in (re.sub(r"^[\[,]+|[\],}]+$", "", piece) for piece in bare) if word]
    return {flag.name: flag.value for flag in reversed(occurrences(argv))}
