"""Health checks, made from the host as its kubelet makes them."""

from __future__ import annotations

import http.client
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit

from .process import Process

SECURE_PORT = 6443
_SECONDS = 3


def readyz_url(flags: Mapping[str, str | None], address: str | None = None) -> str:
    """An API server's own address, never the load balancer's."""
    bound = flags.get("bind-address")
    host = bound if bound and bound not in ("0.0.0.0", "::") else flags.get("advertise-address")
    if not host or "$" in host:
        host = address or "127.0.0.1"
    return f"https://{f'[{host}]' if ':' in host else host}:{flags.get('secure-port') or SECURE_PORT}/readyz"


def passes(url: str) -> bool:
    return _status(url, None) == 200


def api_server_ready(url: str, local: Process) -> bool:
    """Where anonymous requests are off, this shows the client certificate that the local API server holds."""
    status = _status(url, None)
    files = [local.flags.get(f"kubelet-client-{part}") for part in ("certificate", "key")]
    if status in (401, 403) and all(files):
        status = _status(url, [f"{local.path}/root{file}" for file in files])
    return status == 200


def _status(url: str, client_files: list[str] | None) -> int:
    target = urlsplit(url)
    # Like the kubelet's, this check sends no secret and reads only a status, so it does not verify the server.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    connection = (
        http.client.HTTPSConnection(target.netloc, timeout=_SECONDS, context=tls)
        if target.scheme == "https"
        else http.client.HTTPConnection(target.netloc, timeout=_SECONDS)
    )
    try:
        if client_files:
            tls.load_cert_chain(client_files[0], client_files[1])
        connection.request("GET", target.path + (f"?{target.query}" if target.query else ""))
        return connection.getresponse().status
    except (OSError, http.client.HTTPException):
        return 0
    finally:
        connection.close()
