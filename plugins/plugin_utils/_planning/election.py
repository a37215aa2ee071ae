"""Whether a part of Volcano holds a leader election, so that two of its pods may run at once."""

import re

from .._components.deployments import ROWS
from .._kube.api import Json
from .command import Command

ELECT = "leader-elect"
BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_PROGRAMS = [*row.programs for row in ROWS if row.can_elect]
_DEFAULT_FROM_MINOR = 8
# MindCluster joins its own version to Volcano's, as in v1.7.0-v26.0.0. Its own never starts with 1.
_VERSION = re.compile(r"(?:^|[-_])v?1\.(\d+)\.\d+")
# These name the lock. Two pods that differ in one of them would both lead.
_LOCK = re.compile(r"leader-elect-resource-.*|lock-object-namespace|scheduler-name")


def elects_leader(container: Json) -> bool | None:
    """Return None if the container does not show it."""
    command = Command(container, _PROGRAMS)
    if ELECT in command.flags:
        return BOOLEANS.get(command.flags[ELECT].lower())
    if command.hides_flags and command.line:
        return None
    tag = str(container.get("image")).partition("@")[0].rpartition("/")[2].partition(":")[2]
    defaults = {int(minor) >= _DEFAULT_FROM_MINOR for minor in _VERSION.findall(tag)}
    return defaults.pop() if len(defaults) == 1 else None


def share_an_election(*containers: Json) -> bool:
    """Say whether only one of these would work at a time."""
    flags = [Command(container, _PROGRAMS).flags for container in containers]
    locks = {frozenset(item for item in one.items() if _LOCK.fullmatch(item[0])) for one in flags}
    return all(map(elects_leader, containers)) and len(locks) == 1
