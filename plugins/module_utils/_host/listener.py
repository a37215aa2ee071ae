"""Turning new connections away from an API server just before it stops.

A stopping server fails the connections that are in their TLS handshake at that moment, and a load balancer cannot send
those elsewhere. It can send a refused one elsewhere. So the listening socket is tied to the loopback device a moment
earlier. Open connections carry on, and unlike a firewall rule this cannot outlive the process.
"""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from .process import Process

# The same on x86-64 and Arm, from Linux 5.6.
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438


@contextmanager
def refusing_connections(process: Process, port: int) -> Iterator[None]:
    """Does nothing where the kernel or Python cannot: the server then stops as it would for any other cause."""
    _bind_to_device(process, port, b"lo")
    try:
        yield
    finally:
        _bind_to_device(process, port, b"")


def _bind_to_device(process: Process, port: int, device: bytes) -> None:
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
                        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
                        return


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
