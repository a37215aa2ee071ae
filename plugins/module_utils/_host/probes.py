"""Health checks, made from the host as its kubelet makes them."""

from __future__ import annotations

import http.client
import ssl
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

from .process import Process

SECURE_PORT = 6443
_SECONDS = 3


def readyz_url(flags: Mapping[str, str | None], address: str | None = None) -> str:
    """Return the /readyz of the API server with these flags, at its own address."""
    bound = flags.get("bind-address")
    host = bound if bound and bound not in ("0.0.0.0", "::") else flags.get("advertise-address")
    if not host or "$" in host:
        host = address or "127.0.0.1"
    return f"https://{f'[{host}]' if ':' in host else host}:{flags.get('secure-port') or SECURE_PORT}/readyz"


def passes(url: str) -> bool:
    return status(url, None) == 200


def api_server_ready(url: str, local: Process) -> bool:
    """Return whether /readyz passes. If anonymous requests are off, use the local server's certificate."""
    code = status(url, None)
    if code in (401, 403) and client_files(local):
        code = status(url, client_files(local))
    return code == 200


def client_files(api_server: Process) -> list[str] | None:
    """Return the certificate and the key that an API server holds for the kubelets."""
    files = [api_server.flags.get(f"kubelet-client-{part}") for part in ("certificate", "key")]
    return [f"{api_server.path}/root{file}" for file in files] if all(files) else None


def connect(url: str, identity: list[str] | None, seconds: float = _SECONDS) -> http.client.HTTPConnection:
    target = urlsplit(url)
    if target.scheme != "https":
        return http.client.HTTPConnection(target.netloc, timeout=seconds)
    # Like the kubelet's probes, this sends no secret, so it does not verify the server.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if identity:
        tls.load_cert_chain(identity[0], identity[1])
    return http.client.HTTPSConnection(target.netloc, timeout=seconds, context=tls)


def status(url: str, identity: list[str] | None) -> int:
    target = urlsplit(url)
    try:
        with closing(connect(url, identity)) as connection:
            connection.request("GET", target.path + (f"?{target.query}" if target.query else ""))
            return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return 0
