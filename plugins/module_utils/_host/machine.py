"""The IDs of this machine, which its kubelet also reports in the Node's status."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

_FILES = {"bootID": "/proc/sys/kernel/random/boot_id", "machineID": "/etc/machine-id"}


def machine_ids() -> dict[str, str]:
    """Return the IDs that can be read, under the names that they have in a Node's nodeInfo."""
    ids = {}
    for name, path in _FILES.items():
        with suppress(OSError):
            ids[name] = Path(path).read_text().strip()
    return ids
