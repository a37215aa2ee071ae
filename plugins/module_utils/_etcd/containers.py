"""Remove a stopped pod's containers, through the Container Runtime Interface.

The kubelet would remove them within a minute. While one is there, it delays the pod's next start by its back-off, which
is five minutes for an etcd that has been crashing.
"""

from __future__ import annotations

import socket
from contextlib import suppress

from .._host.cri import _fields, _frame

_DATA, _HEADERS, _RESET, _SETTINGS = 0, 1, 3, 4


def remove_containers(socket_path: str, namespace: str, pod: str) -> None:
    """Do nothing if the runtime does not answer: the pod then only starts later."""
    labels = {"io.kubernetes.pod.namespace": namespace, "io.kubernetes.pod.name": pod}
    selector = b"".join(_field(4, _field(1, key.encode()) + _field(2, value.encode())) for key, value in labels.items())
    for service in ("/runtime.v1.RuntimeService", "/runtime.v1alpha2.RuntimeService"):
        with suppress(OSError, EOFError):
            for container in _fields(_call(socket_path, f"{service}/ListContainers", _field(1, selector)), 1):
                _call(socket_path, f"{service}/RemoveContainer", _field(1, next(_fields(container, 1))))


def _field(number: int, value: bytes) -> bytes:
    """Encode a protobuf field of less than 16 KiB."""
    size = [len(value)] if len(value) < 128 else [len(value) % 128 + 128, len(value) // 128]
    return bytes([number << 3 | 2, *size]) + value


def _call(socket_path: str, method: str, message: bytes) -> bytes:
    """Make one gRPC call. In a frame's flags, 1 ends the stream or acknowledges, and 4 ends the headers."""
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers.update({"content-type": "application/grpc", "te": "trailers"})
    block = b"".join(b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in pair) for pair in headers.items())
    request = _frame(_HEADERS, 4, 1, block) + _frame(_DATA, 1, 1, len(message).to_bytes(5, "big") + message)
    with socket.socket(socket.AF_UNIX) as runtime, runtime.makefile("rb") as incoming:
        runtime.settimeout(10)
        runtime.connect(socket_path)
        runtime.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(_SETTINGS, 0, 0) + request)
        reply = b""
        while len(header := incoming.read(9)) == 9:
            kind, ends, payload = header[3], header[4] & 1, incoming.read(int.from_bytes(header[:3], "big"))
            reply += payload if kind == _DATA else b""
            if kind == _SETTINGS and not ends:
                runtime.sendall(_frame(_SETTINGS, 1, 0))
            elif kind == _RESET or (kind in (_DATA, _HEADERS) and ends):
                return reply[5:]
    raise EOFError
