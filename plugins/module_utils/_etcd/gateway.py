"""etcd's JSON gateway, spoken with the standard library.

64-bit numbers arrive as decimal strings, bytes as base64, and zero, false and empty fields are left out.
"""

from __future__ import annotations

import base64
import http.client
import json
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from .._host.errors import NpuopsError

Reply = dict[str, Any]

DEFAULT_PORT = 2379
TIMEOUT = 5.0
_DROPPED = (ssl.SSLEOFError, ssl.SSLZeroReturnError, http.client.IncompleteRead, ConnectionResetError, BrokenPipeError)

_CHECK_MEMBER = "Check that the member runs, and read its log."
_CHECK_DROPPED = (
    "Read the member's log. If it runs, check the endpoint's scheme, and that the client's certificate and the "
    "member's own both allow clientAuth."
)
_CHECK_CERTIFICATES = (
    "Give ca_cert, client_cert and client_key of this cluster (kubeadm: ca.crt and healthcheck-client.crt and .key "
    "in /etc/kubernetes/pki/etcd), and an endpoint that the server's certificate names. Both need clientAuth usage."
)
_TURN_GATEWAY_ON = (
    "Set 'enable-grpc-gateway: true' in etcd's config file, or --enable-grpc-gateway=true, and restart each in turn."
)
_GIVE_CLIENT_USAGE = (
    "The gateway calls etcd with the member's own server certificate: "
    "reissue that with both serverAuth and clientAuth usage, from the CA in --trusted-ca-file."
)


class RequestFailed(NpuopsError):
    """A failure that may pass, unlike one of set-up such as a wrong certificate."""


class Unreachable(RequestFailed):
    """No connection, or it broke: the member is down or was killed."""


class NoAnswer(RequestFailed):
    """The time ran out. The member may still be working on the request."""


class Refused(RequestFailed):
    """etcd answered with an error."""


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def normal_url(endpoint: str) -> str:
    """Return `scheme://host:port` for an endpoint in any form that etcdctl accepts."""
    text = endpoint.strip()
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        host, port = parts.hostname or "", parts.port or DEFAULT_PORT
        valid = parts.scheme in ("http", "https") and not parts.path.strip("/") and "@" not in text
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[a-z0-9_.:%-]+", host):
        raise NpuopsError(f"'{endpoint}' is not an etcd endpoint", "Write it as https://192.0.2.1:2379.")
    return f"{parts.scheme}://[{host}]:{port}" if ":" in host else f"{parts.scheme}://{host}:{port}"


# The CA may be an intermediate. Python names this flag from 3.10.
PARTIAL_CHAIN = 0x80000


def tls_context(ca_cert: str | None, client_cert: str | None, client_key: str | None) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it demands extensions that older cluster CAs lack.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= PARTIAL_CHAIN
    loading = ca_cert
    try:
        if ca_cert:
            context.load_verify_locations(ca_cert)
        else:
            context.load_default_certs()
        if client_cert:
            loading = f"{client_cert} with the key {client_key}"
            # An empty password makes an encrypted key an error, not a prompt.
            context.load_cert_chain(client_cert, client_key, password="")
    except OSError as error:
        raise NpuopsError(
            f"Cannot load the certificate {loading}: {error.strerror}",
            "Run as root (become: true), with unencrypted PEM files that are on the managed host.",
        ) from error
    return context


class Gateway:
    """One connection to one member. Nothing is ever sent twice."""

    def __init__(self, url: str, context: ssl.SSLContext, timeout: float = TIMEOUT) -> None:
        self.url = url
        self._timeout = timeout
        address = urlsplit(url).netloc
        self._connection = (
            http.client.HTTPSConnection(address, timeout=timeout, context=context)
            if url.startswith("https:")
            else http.client.HTTPConnection(address, timeout=timeout)
        )

    def __enter__(self) -> Gateway:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def call(self, path: str, body: Reply | None = None, timeout: float | None = None) -> Reply:
        with self._response("POST", f"/v3/{path}", json.dumps(body or {}), timeout) as response:
            return self._decoded(response.read())

    def stream(self, path: str, timeout: float) -> Iterator[Reply]:
        with self._response("POST", f"/v3/{path}", "{}", timeout) as response:
            pending = b""
            for block in iter(lambda: response.read(1 << 20), b""):
                *lines, pending = (pending + block).split(b"\n")
                yield from map(self._decoded, lines)
            if pending:
                yield self._decoded(pending)

    def metrics(self) -> str:
        with self._response("GET", "/metrics", None, None) as response:
            return response.read().decode()

    def _decoded(self, raw: bytes) -> Reply:
        reply = json.loads(raw)
        if not isinstance(reply, dict):
            raise ValueError("not a JSON object")
        # A stream wraps each message, and reports a failure after its HTTP status has gone out.
        if "error" in reply:
            raise self._refusal(raw)
        result: Reply = reply.get("result", reply)
        return result

    def _refusal(self, raw: bytes) -> NpuopsError:
        try:
            reply = json.loads(raw)
            message = str(reply.get("message") or reply["error"]["message"])
        except (ValueError, LookupError, TypeError, AttributeError):
            message = raw.decode(errors="replace").strip()[:300]
        if "CommonName" in message or "user name is empty" in message:
            return NpuopsError(
                f"etcd at {self.url} has user authentication on, and its gateway takes no certificate as a user",
                "Maintain this cluster with etcdctl.",
            )
        # The gateway's own call was turned away. 3.4 does not say why.
        next_step = _GIVE_CLIENT_USAGE if "tls: " in message else _CHECK_DROPPED if "connection" in message else None
        return Refused(f"etcd at {self.url} said: {message}", next_step or _CHECK_MEMBER)

    @contextmanager
    def _response(
        self, method: str, path: str, body: str | None, timeout: float | None
    ) -> Iterator[http.client.HTTPResponse]:
        waited = self._timeout
        try:
            self._connection.request(method, path, body)
            waited = timeout or self._timeout
            self._connection.sock.settimeout(waited)
            response = self._connection.getresponse()
            if response.status == 404:
                raise NpuopsError(f"The JSON gateway is off at {self.url}, or that is not etcd", _TURN_GATEWAY_ON)
            if response.status != 200:
                raise self._refusal(response.read(4096))
            yield response
        except socket.timeout as error:
            raise NoAnswer(f"etcd at {self.url} did not answer in {waited:g} s", _CHECK_MEMBER) from error
        except _DROPPED as error:
            raise Unreachable(f"etcd at {self.url} broke off the connection", _CHECK_DROPPED) from error
        except ssl.SSLError as error:
            raise NpuopsError(f"TLS with etcd at {self.url} failed: {error}", _CHECK_CERTIFICATES) from error
        except OSError as error:
            raise Unreachable(f"Cannot reach etcd at {self.url}: {error.strerror or error}", _CHECK_MEMBER) from error
        except (http.client.HTTPException, ValueError) as error:
            raise Refused(
                f"The answer from {self.url} is cut short or is not from etcd's JSON gateway",
                "Check the scheme and port. With --listen-client-http-urls, give every member's as endpoints.",
            ) from error
