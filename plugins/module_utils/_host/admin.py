"""A client certificate on this host that may read the API server's /metrics and /debug."""

from __future__ import annotations

import base64
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from .probes import client_files, readyz_url, status
from .process import Process

ADMIN_CONF = "/etc/kubernetes/admin.conf"
_REFUSED = (401, 403)


def privileged_files(api_server: Process) -> list[str] | None:
    """Return the API server's certificate for the kubelets, or admin.conf's if kubeadm has limited the first."""
    own = client_files(api_server)
    # A path that does not exist costs nothing, and needs the same rights.
    url = readyz_url(api_server.flags).replace("/readyz", "/debug/npuops")
    return own if own and status(url, own) not in _REFUSED else _admin_files() or own


@cache
def _admin_files() -> list[str] | None:
    """Return admin.conf's certificate and key as files that exist in this process's memory alone."""
    with suppress(OSError, ValueError):
        config, paths = Path(ADMIN_CONF).read_text("utf-8-sig"), []
        for part in ("certificate", "key"):
            (data,) = re.findall(rf"""client-{part}-data["']?: *["']?([\w+/=]+)""", config)
            handle = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)  # it has no name
            os.write(handle, base64.b64decode(data))
            paths.append(f"/proc/self/fd/{handle}")
        return paths
    return None
