"""What a container's variables make of its flags, as far as the manifest shows."""

import re
from collections.abc import Mapping

from ...module_utils._host.flags import occurrences, parse_flags
from .._kube.api import Json
from .cluster import Component, Overrides
from .fit import amounts

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


def component_of(container: Json, flags: Mapping[str, str], overrides: Overrides) -> Component:
    resources = container.get("resources") or {}
    environment = frozenset(variable["name"] for variable in container.get("env") or ())
    requests, limits = amounts(resources.get("requests")), amounts(resources.get("limits"))
    return Component(
        requests,
        limits,
        flags,
        environment,
        overrides,
        expanded={flag: value for flag, value in expanded_flags(container).items() if value != flags.get(flag)},
        hides_flags=hides_flags(container),
        environment_prefixes=tuple(source.get("prefix") or "" for source in container.get("envFrom") or ()),
    )


def is_unread(value: str | None) -> bool:
    """Say whether a value still depends on a variable."""
    return "$(" in (value or "")


def expanded_flags(container: Json) -> dict[str, str]:
    """Return the flags as the program gets them. A variable from valueFrom or envFrom stays as $(NAME)."""
    return parse_flags(_expanded_words(container))


def hides_flags(container: Json) -> bool:
    """Say whether an unknown variable stands where a flag's name could, so that it may set any flag."""
    words = _expanded_words(container)
    values = {flag.position + 1 for flag in occurrences(words) if flag.words == 2}
    return any(is_unread(word.partition("=")[0]) for at, word in enumerate(words) if at and at not in values)


def _expanded_words(container: Json) -> list[str]:
    known: dict[str, str] = {}
    for variable in container.get("env") or ():
        if variable.get("valueFrom"):
            known.pop(variable["name"], None)
        else:
            value = variable.get("value")
            known[variable["name"]] = _expand("" if value is None else str(value), known)
    return [_expand(str(word), known) for key in ("command", "args") for word in container.get(key) or ()]


def _expand(text: str, known: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda match: "$" if match[1] is None else known.get(match[1], match[0]), text)
