"""The flags that this collection sets or documents: which versions have them, and what they take."""

import difflib
import re
from dataclasses import dataclass

from ...module_utils._host.errors import NpuopsError
from .._components.table import STATIC_PODS
from .manifest import API_SERVER, ETCD


@dataclass(frozen=True)
class Values:
    pattern: str
    description: str


@dataclass(frozen=True)
class Flag:
    values: Values
    since: tuple[int, int] = (0, 0)


_GO_DURATION = r"(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+"
# Go reads a leading zero as octal.
_COUNT = Values(r"0|[1-9][0-9]{0,17}", "a whole number")
_RATE = Values(r"-1|[0-9]{1,6}(\.[0-9]+)?", "a number of requests a second")
_BOOLEAN = Values(r"true|True|TRUE|t|T|1|false|False|FALSE|f|F|0", "true or false")
_DURATION = Values(f"0|{_GO_DURATION}", "a duration such as 5s")
_CACHE_SIZE = r"[a-z0-9]+s(\.[a-z0-9.-]+)?#[0-9]+"

KNOWN_FLAGS = {
    API_SERVER: {
        "max-requests-inflight": Flag(_COUNT),
        "max-mutating-requests-inflight": Flag(_COUNT),
        "watch-cache": Flag(_BOOLEAN),
        "watch-cache-sizes": Flag(
            Values(f"{_CACHE_SIZE}(,{_CACHE_SIZE})*", "plural names with sizes, such as nodes#1000,pods#2000")
        ),
        "goaway-chance": Flag(Values(r"0|0?\.0([01][0-9]*|20*)?", "a share from 0 to 0.02"), since=(1, 18)),
        "shutdown-delay-duration": Flag(_DURATION),
        "shutdown-send-retry-after": Flag(_BOOLEAN, since=(1, 23)),
        "shutdown-watch-termination-grace-period": Flag(_DURATION, since=(1, 27)),
    },
    **{
        name: dict(zip(row.rate.flags, (Flag(_RATE), Flag(_COUNT)), strict=True))
        for name, row in STATIC_PODS.items()
        if row.rate
    },
    ETCD: {
        "quota-backend-bytes": Flag(Values(f"-1|{_COUNT.pattern}", "a number of bytes, such as 8589934592")),
        "auto-compaction-mode": Flag(Values("periodic|revision", "periodic or revision")),
        "auto-compaction-retention": Flag(Values(f"[0-9]+|{_GO_DURATION}", "a duration such as 1h, or a number")),
    },
}
_NEARLY = 0.85  # alike enough to be a slip of the pen; no other real flag comes this close to one of ours


def has_flag(component: str, name: str, version: tuple[int, int]) -> bool:
    flag = KNOWN_FLAGS.get(component, {}).get(name)
    return flag is not None and version >= flag.since


def check_flag(component: str, name: str, value: str, version: tuple[int, int] | None) -> None:
    """Refuse what the table shows to be wrong. Other flags are left to the binary."""
    known = KNOWN_FLAGS.get(component, {})
    if name not in known:
        _check_unknown(component, name)
    elif version and not has_flag(component, name, version):
        raise NpuopsError(
            "{} {}.{} has no --{}, which came with {}.{}".format(component, *version, name, *known[name].since),
            "Leave the flag out until the cluster is upgraded.",
        )
    elif not re.fullmatch(known[name].values.pattern, value):
        raise NpuopsError(f"--{name} cannot be '{value}'", f"Give it {known[name].values.description}.")


def _check_unknown(component: str, name: str) -> None:
    if component not in KNOWN_FLAGS:
        return
    for nearest in difflib.get_close_matches(name, KNOWN_FLAGS[component], n=1, cutoff=_NEARLY):
        raise NpuopsError(f"{component} has no flag --{name}", f"Did you mean --{nearest}?")
    for owner, flags in KNOWN_FLAGS.items():
        if name in flags:
            raise NpuopsError(f"{component} has no flag --{name}", f"It belongs to {owner}.")
