"""Kubernetes resource quantities as whole numbers: millicores for CPU, bytes or units for the rest."""

from __future__ import annotations

import math
import re
from fractions import Fraction

from .errors import NpuopsError

_BINARY = {suffix: 1024**power for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)}
_DECIMAL = {
    suffix: Fraction(1000) ** power
    for power, suffix in enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), -3)
}
_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:([eE][+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))"
)


def _parse(quantity: object) -> Fraction:
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match:
        raise NpuopsError(
            f"'{quantity}' is not a Kubernetes quantity",
            "Write CPU as 4 or 500m, and memory as 512Mi or 8Gi.",
        )
    number, exponent, suffix = match.groups()
    if exponent:
        return Fraction(number + exponent)
    return Fraction(number) * (_BINARY.get(suffix) or _DECIMAL[suffix])


def millicores(quantity: object) -> int:
    return math.ceil(_parse(quantity) * 1000)


def to_bytes(quantity: object) -> int:
    return math.ceil(_parse(quantity))


def amount(resource: str, quantity: object) -> int:
    return millicores(quantity) if resource == "cpu" else to_bytes(quantity)


def same_quantity(resource: str, one: str | None, other: str | None) -> bool:
    """Return whether two quantities are equal. None means absent."""
    return one == other if one is None or other is None else amount(resource, one) == amount(resource, other)


def format_amount(resource: str, value: int) -> str:
    """Return the inverse of `amount`, in the largest unit that is exact."""
    if resource == "cpu":
        return f"{value}m"
    for suffix, unit in reversed(list(_BINARY.items())):
        if value and value % unit == 0:
            return f"{value // unit}{suffix}"
    return str(value)
