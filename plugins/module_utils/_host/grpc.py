"""Make a gRPC call on a Unix socket, with the standard library alone."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterator

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS = 0, 1, 3, 4
_END_STREAM, _END_HEADERS, _ACK = 1, 4, 1
_FRAME_HEADER, _MESSAGE_HEADER = 9, 5


def field(number: int, value: bytes) -> bytes:
    """Encode a protobuf field of less than 16 KiB."""
    size = [len(value)] if len(value) < 128 else [len(value) % 128 + 128, len(value) // 128]
    return bytes([number << 3 | 2, *size]) + value


def fields(message: bytes, wanted: int) -> Iterator[bytes]:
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


def call(socket_path: str, method: str, message: bytes = b"", seconds: float = 30) -> bytes:
    """Send one request. Return the reply, which is empty if the server lacks the method."""
    headers = {":method": "POST", ":scheme": "http", ":path": method, ":authority": "localhost"}
    headers.update({"content-type": "application/grpc", "te": "trailers"})
    block = b"".join(b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in pair) for pair in headers.items())
    data = len(message).to_bytes(_MESSAGE_HEADER, "big") + message
    request = _frame(_HEADERS, _END_HEADERS, 1, block) + _frame(_DATA, _END_STREAM, 1, data)
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as incoming:
        server.settimeout(seconds)
        server.connect(socket_path)
        server.sendall(_PREFACE + _frame(_SETTINGS, 0, 0) + request)
        reply = b""
        while len(header := incoming.read(_FRAME_HEADER)) == _FRAME_HEADER:
            kind, flags = header[3], header[4]
            payload = incoming.read(int.from_bytes(header[:3], "big"))
            reply += payload if kind == _DATA else b""
            if kind == _SETTINGS and not flags & _ACK:
                server.sendall(_frame(_SETTINGS, _ACK, 0))
            elif kind == _RESET or (kind in (_DATA, _HEADERS) and flags & _END_STREAM):
                return reply[_MESSAGE_HEADER:]
    raise EOFError("it closed the connection")


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload
