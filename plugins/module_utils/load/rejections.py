"""How many requests this host's API server has turned away for load. A load balancer would show just any server."""

from __future__ import annotations

import http.client
import ssl
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing

from ..errors import NpuopsError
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


def read_rejections(flags: Mapping[str, str]) -> dict[str, int]:
    """Asks the server that runs with these flags, with the client certificate that it holds for the kubelets."""
    bound = flags.get("bind-address", "0.0.0.0")
    address = "localhost" if bound == "::" else "127.0.0.1" if bound == "0.0.0.0" else bound
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False  # its certificate does not name the loopback address
        context.load_verify_locations(flags["client-ca-file"])
        context.load_cert_chain(flags["kubelet-client-certificate"], flags["kubelet-client-key"])
        port = int(flags.get("secure-port", 6443))
        with closing(http.client.HTTPSConnection(address, port, timeout=_TIMEOUT_SECONDS, context=context)) as server:
            server.request("GET", "/metrics")
            reply = server.getresponse()
            if reply.status == 200:
                return count_rejections(line.decode(errors="replace") for line in reply)
            cause = f"it answered {reply.status}"
    except KeyError as flag:
        cause = f"it runs without --{flag.args[0]}"
    except (OSError, http.client.HTTPException) as error:
        cause = str(error)
    raise NpuopsError(f"Its /metrics could not be read: {cause}", "Rejected requests are not counted.")
