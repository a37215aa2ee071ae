"""Ask the container runtime where it keeps images.

Not every host has crictl, so this makes the one gRPC call itself: ImageFsInfo of the Container Runtime Interface.
"""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Iterator

from .errors import NpuopsError

_VERSIONS = ("v1", "v1alpha2")
_SECONDS = 30
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS = 0, 1, 3, 4
_END_STREAM, _END_HEADERS, _ACK = 1, 4, 1
_FRAME_HEADER, _MESSAGE_HEADER = 9, 5


def image_stores(socket_path: str) -> list[str]:
    """Return the directories that hold images and containers."""
    try:
        replies = (_call(socket_path, f"/runtime.{version}.ImageService/ImageFsInfo") for version in _VERSIONS)
        stores = mount_points(next(filter(None, replies), b""))
        problem = "it named no directory"
    except (OSError, EOFError) as error:
        stores, problem = [], str(error)
    if not stores:
        raise NpuopsError(
            f"The container runtime at {socket_path} does not say where its images are: {problem}",
            "Check that it runs, because no pod starts without it.",
        )
    # containerd names its snapshotter's folder, and keeps its databases beside that.
    stores += [os.path.dirname(store) for store in stores if "io.containerd." in os.path.basename(store)]
    if "docker" in os.path.basename(socket_path) and os.path.isdir("/var/lib/containerd"):
        stores.append("/var/lib/containerd")  # from Docker 29 the images are there, whatever its root is
    return list(dict.fromkeys(stores))


def mount_points(reply: bytes) -> list[str]:
    """Read an ImageFsInfoResponse: each file system (fields 1 and 2), its ID (2), and the ID's mount point (1)."""
    systems = (usage for number in (1, 2) for usage in _fields(reply, number))
    return [
        os.fsdecode(path) for usage in systems for identifier in _fields(usage, 2) for path in _fields(identifier, 1)
    ]


def _fields(message: bytes, wanted: int) -> Iterator[bytes]:
    """Yield the values of one field of a protobuf message that has only numbers and nested values."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        size, position = _varint(message, position)
        if key & 7 == 2:
            if key >> 3 == wanted:
                yield message[position : position + size]
            position += size


def _varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(message[start:]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise EOFError("its reply is cut short")


def _call(socket_path: str, method: str) -> bytes:
    """Send an empty request over HTTP/2. Return the reply, which is empty if the runtime lacks the method."""
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers.update({"content-type": "application/grpc", "te": "trailers"})
    block = b"".join(b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in pair) for pair in headers.items())
    with socket.socket(socket.AF_UNIX) as runtime, runtime.makefile("rb") as incoming:
        runtime.settimeout(_SECONDS)
        runtime.connect(socket_path)
        request = _frame(_HEADERS, _END_HEADERS, 1, block) + _frame(_DATA, _END_STREAM, 1, bytes(_MESSAGE_HEADER))
        runtime.sendall(_PREFACE + _frame(_SETTINGS, 0, 0) + request)
        reply = b""
        while len(header := incoming.read(_FRAME_HEADER)) == _FRAME_HEADER:
            kind, flags = header[3], header[4]
            payload = incoming.read(int.from_bytes(header[:3], "big"))
            reply += payload if kind == _DATA else b""
            if kind == _SETTINGS and not flags & _ACK:
                runtime.sendall(_frame(_SETTINGS, _ACK, 0))
            elif kind == _RESET or (kind in (_DATA, _HEADERS) and flags & _END_STREAM):
                return reply[_MESSAGE_HEADER:]
    raise EOFError("it closed the connection")


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload
