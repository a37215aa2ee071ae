"""Refuse explicit flags that cannot be written, or that would stop a component from working."""

import difflib
import re
from collections.abc import Mapping

from ...module_utils._host.errors import NpuopsError
from .._components.deployments import ROWS, DeploymentRow
from .._planning.deployment import Deployment
from .._planning.election import BOOLEANS, ELECT

_RATE_VALUES = (
    (r"-1|(?=.*[1-9])[0-9]{1,6}(\.[0-9]+)?", "a number of requests a second, above 0"),
    (r"[1-9][0-9]{0,8}", "a whole number above 0"),
)
_NEARLY = 0.85


def check_explicit_flags(deployment: Deployment, flags: Mapping[str, str | None]) -> None:
    row = deployment.row
    variable = f"{row.prefix}_flags"
    if flags and deployment.command.hides_flags:
        raise NpuopsError(
            f"{variable} cannot be applied: {deployment.name} takes flags from a script, a variable or its image",
            f"Set them there, and remove {variable}.",
        )
    for name, value in flags.items():
        if value == deployment.command.flags.get(name):
            continue
        if name in row.fixed_flags:
            raise NpuopsError(
                f"{variable} changes --{name}, by which the API server reaches {deployment.name} through its Service",
                "Leave it out, and change it together with the Service.",
            )
        if value is not None and (advice := _mistake(row, name, value)):
            raise NpuopsError(f"{variable} sets {name} to '{value}', which {deployment.name} cannot use", advice)


def _mistake(row: DeploymentRow, name: str, value: str) -> str | None:
    own = row.rate.flags if row.rate else ()
    if name in own:
        pattern, description = _RATE_VALUES[own.index(name)]
        return None if re.fullmatch(pattern, value) else f"Give it {description}."
    if name == ELECT and not row.can_elect:
        return "Leave it out: this program holds no leader election."
    if name == ELECT:
        is_valid = value.lower() in BOOLEANS and value in (value.lower(), value.upper(), value.title())
        return None if is_valid else "Give it true or false."
    places = {flag: at for other in ROWS if other.rate for at, flag in enumerate(other.rate.flags)}
    for nearest in difflib.get_close_matches(name, places, 1, _NEARLY):
        return (
            f"Did you mean {own[places[nearest]]}?" if own else "Leave it out: this program has no flag for its rate."
        )
    return None
