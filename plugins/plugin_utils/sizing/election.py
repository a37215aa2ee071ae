"""Whether a part of Volcano holds a leader election, so that two of its pods may run at once."""

import re

from ..kube.api import Json

_DEFAULT_FROM_MINOR = 8
_FLAG = re.compile(r"""(?<![^\s'"])--leader[-_]elect(?:=([^\s;]*))?(?![^\s;'"])""")
_PROGRAM = re.compile(r"\bvc-(scheduler|controller-manager|controllers)(?![^\s;])")
# MindCluster joins its own version to Volcano's, as in v1.7.0-v26.0.0. Its own never starts with 1.
_VERSION = re.compile(r"(?:^|[-_])v?1\.(\d+)\.\d+")
_BOOLEANS = {"": True, "true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def elects_leader(container: Json) -> bool | None:
    """Return None if the container does not show it. The vendor's flags are all in one shell string."""
    line = " ".join([*container.get("command", ()), *container.get("args", ())])
    flags = list(_FLAG.finditer(line))
    if "$" in line[flags[-1].start() if flags else 0 :]:
        return None  # a variable may hold the flag, and the last one counts
    if flags:
        return _BOOLEANS.get((flags[-1][1] or "").strip("'\"").lower())
    if container.get("command") and not _PROGRAM.search(line):
        return None  # a script starts the program, with flags of its own
    tag = str(container.get("image")).partition("@")[0].rpartition("/")[2].partition(":")[2]
    defaults = {int(minor) >= _DEFAULT_FROM_MINOR for minor in _VERSION.findall(tag)}
    return defaults.pop() if len(defaults) == 1 else None
