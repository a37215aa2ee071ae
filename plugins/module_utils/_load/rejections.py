"""How many requests this host's API server has turned away for load. A load balancer would show just any server."""

from __future__ import annotations

import http.client
from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from .._host.admin import privileged_files
from .._host.errors import NpuopsError
from .._host.probes import connect, readyz_url
from .._host.process import Process
from .metrics import samples

_SERVED = "apiserver_request_total"
_TERMINATED = "apiserver_request_terminations_total"
_BY_FAIRNESS = "apiserver_flowcontrol_rejected_requests_total"
_TIMEOUT_SECONDS = 30


def count_rejections(lines: Iterable[str]) -> dict[str, int]:
    """Count since the process started. The two counters of rejection overlap.

    apiserver_dropped_requests_total is not used: 1.17 adds an administrator's requests to it, and then serves them.
    """
    totals: Counter[str] = Counter()
    for name, labels, value in samples(lines, (_SERVED, _TERMINATED, _BY_FAIRNESS)):
        for_load = labels.get("code") == "429" if name == _TERMINATED else labels.get("reason") != "cancelled"
        totals[name] += int(value) * for_load
    return {"served": totals.pop(_SERVED, 0), "rejected": max(totals.values(), default=0)}


def read_rejections(api_server: Process) -> dict[str, int]:
    try:
        with closing(connect(readyz_url(api_server.flags), privileged_files(api_server), _TIMEOUT_SECONDS)) as server:
            server.request("GET", "/metrics")
            reply = server.getresponse()
            if reply.status == 200:
                return count_rejections(line.decode(errors="replace") for line in reply)
            cause = f"it answered {reply.status}"
    except (OSError, http.client.HTTPException) as error:
        cause = str(error)
    raise NpuopsError(f"Its /metrics could not be read: {cause}", "Rejected requests are not counted.")
