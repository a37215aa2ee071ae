"""End a stopping API server when only watches are left.

Without --shutdown-send-retry-after it keeps its watches open until the kubelet kills it, 30 s later. To kill it sooner
is safe only when no other request is in flight. It takes no new request by then, so we begin ours before it stops, and
hold back their bodies. Each one that we finish returns the server's goroutines at that moment.
"""

from __future__ import annotations

import http.client
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from urllib.parse import urlsplit

from .admin import privileged_files
from .probes import connect, readyz_url
from .process import Process

_LOOKS = 12
_LOOK_SECONDS = 0.5
_REPLY_SECONDS = 15  # a busy server is slow to list its goroutines
_QUESTION = b"debug=1"
# Every request but a watch or a stream has one goroutine that waits for it at the top of this function.
_WAITING = re.compile(
    r"^(\d+) @ .*\n(?:# labels: .*\n)?#\t\S+\t\S+/filters\.\(\*timeoutHandler\)\.ServeHTTP\+", re.MULTILINE
)
_ORDINARY_REQUEST = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def requests_in_flight(goroutines: str) -> int:
    return sum(map(int, _WAITING.findall(goroutines)))


@contextmanager
def ending_when_idle(process: Process | None, seconds: float) -> Iterator[None]:
    """While the block stops the server, kill it once it is shown to be idle. Without that proof, do nothing."""
    over = threading.Event()
    with ExitStack() as opened:
        with suppress(OSError, http.client.HTTPException):
            if process and _lingers(process) and (identity := privileged_files(process)):
                ours = _begin(process, identity, _ORDINARY_REQUEST, "application/json", opened)
                looks = [
                    _begin(process, identity, "/debug/pprof/goroutine", "application/x-www-form-urlencoded", opened)
                    for _look in range(_LOOKS)
                ]
                watcher = threading.Thread(target=_watch, args=(process, ours, looks, over, seconds))
                watcher.start()
                opened.callback(watcher.join)
                opened.callback(over.set)
        yield


def _lingers(process: Process) -> bool:
    flags = process.flags
    # An audit backend that sends in batches needs the time.
    batches = "audit-webhook-config-file" in flags or flags.get("audit-log-mode") == "batch"
    leaves = flags.get("shutdown-send-retry-after") == "true"
    return not (batches or leaves or flags.get("profiling") == "false")


def _begin(
    process: Process, identity: list[str], path: str, kind: str, opened: ExitStack
) -> http.client.HTTPConnection:
    connection = opened.enter_context(closing(connect(readyz_url(process.flags), identity, _REPLY_SECONDS)))
    connection.request("POST", path, headers={"Content-Type": kind, "Content-Length": str(len(_QUESTION))})
    return connection


def _watch(
    process: Process,
    ours: http.client.HTTPConnection,
    looks: list[http.client.HTTPConnection],
    over: threading.Event,
    seconds: float,
) -> None:
    idle = False
    with suppress(OSError, http.client.HTTPException):
        idle = _stops_listening(process, over, seconds) and _becomes_idle(looks, over)
    # Our own requests must not keep it from ending by itself.
    for connection in (ours, *looks):
        connection.close()
    # The pause lets the last answers leave its buffers.
    if idle and not over.wait(_LOOK_SECONDS) and process.alive:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)


def _stops_listening(process: Process, over: threading.Event, seconds: float) -> bool:
    """Wait until the server stops listening. It then tells its clients to send no more requests."""
    target = urlsplit(readyz_url(process.flags))
    for _try in range(int(seconds / _LOOK_SECONDS)):
        try:
            socket.create_connection((target.hostname, target.port or 0), timeout=_LOOK_SECONDS).close()
        except ConnectionRefusedError:
            return True
        except (socket.timeout, ConnectionResetError):
            pass  # it is busy, or is closing its listener just now
        if over.wait(_LOOK_SECONDS):
            break
    return False


def _becomes_idle(looks: list[http.client.HTTPConnection], over: threading.Event) -> bool:
    """Return True once two goroutine lists in a row show only our own request."""
    quiet = 0
    for number, look in enumerate(looks):
        if over.wait(_LOOK_SECONDS * (1 + number // 4)):
            break
        look.send(_QUESTION)
        quiet = quiet + 1 if requests_in_flight(look.getresponse().read().decode(errors="replace")) == 1 else 0
        if quiet == 2:
            return True
    return False
