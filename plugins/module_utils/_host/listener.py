"""Keep new connections from other hosts away from an API server while it stops or starts.

A stopping server fails the connections that are in their TLS handshake. A starting one answers 403 until it has read
the access rules. A load balancer cannot send those elsewhere, but it can send a connection that was never made. So an
option is set on the listening socket. Open connections carry on, and unlike a firewall rule this ends with the process.

Nothing is done where the kernel or Python cannot do it.
"""

from __future__ import annotations

import os
import socket
import struct
import threading
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from .process import Process

# The same on x86-64 and Arm, from Linux 5.6.
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
_ATTACH_FILTER, _DETACH_FILTER = 26, 27
# Classic BPF: load the packet's device. If it is the loopback device, keep the packet, and else drop it.
_LOOPBACK_ONLY = ((0x20, 0, 0, -0x1000 + 8), (0x15, 0, 1, 1), (0x06, 0, 0, -1), (0x06, 0, 0, 0))
_FIND_SECONDS, _LOOK_SECONDS, _LISTEN_SECONDS = 0.03, 0.0005, 30


@contextmanager
def refusing_connections(process: Process, port: int) -> Iterator[None]:
    _on_listener(process, port, lambda theirs: theirs.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo"))
    try:
        yield
    finally:
        _on_listener(process, port, lambda theirs: theirs.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b""))


@contextmanager
def local_until_ready(find: Callable[[], Process | None], port: int) -> Iterator[None]:
    """While the block starts a server, drop the packets that other hosts send to its port."""
    over = threading.Event()

    def guard() -> None:
        # It accepts what has queued up since it began to listen, so each millisecond counts.
        while not (process := find()) and not over.wait(_FIND_SECONDS):
            pass
        deadline = time.monotonic() + _LISTEN_SECONDS
        while process and time.monotonic() < deadline and not over.wait(_LOOK_SECONDS):
            if _on_listener(process, port, _drop_other_hosts):
                return

    watcher = threading.Thread(target=guard)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        admit_all(find(), port)


def admit_all(process: Process | None, port: int) -> None:
    if process:
        _on_listener(process, port, lambda theirs: theirs.setsockopt(socket.SOL_SOCKET, _DETACH_FILTER, 0))


def _drop_other_hosts(theirs: socket.socket) -> None:
    program = array("B", b"".join(struct.pack("HBBi", *instruction) for instruction in _LOOPBACK_ONLY))
    theirs.setsockopt(
        socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(_LOOPBACK_ONLY), program.buffer_info()[0])
    )


def _on_listener(process: Process, port: int, change: Callable[[socket.socket], None]) -> bool:
    """Return False if it does not listen yet, and True if there is nothing more to try."""
    with suppress(ImportError, OSError), ExitStack() as opened:
        handle = _system_call(_PIDFD_OPEN, process.pid, 0)
        opened.callback(os.close, handle)
        # The handle is of this process only if it is still alive now. Its listener is among its first descriptors.
        for number in sorted(map(int, os.listdir(process.path / "fd"))) if process.alive else ():
            with suppress(OSError):  # it has just been closed
                if not os.readlink(process.path / f"fd/{number}").startswith("socket:"):
                    continue
                with socket.socket(fileno=_system_call(_PIDFD_GETFD, handle, number, 0)) as theirs:
                    if _listens_on(theirs, port):
                        change(theirs)
                        return True
        return False
    return True


def _listens_on(candidate: socket.socket, port: int) -> bool:
    is_ip = candidate.family in (socket.AF_INET, socket.AF_INET6)
    return (
        is_ip
        and candidate.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN) == 1
        and candidate.getsockname()[1] == port
    )


def _system_call(*numbers: int) -> int:
    import ctypes  # a Python that was built without libffi lacks it

    result = int(ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, numbers)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
