"""Reach the API server through the HTTP proxy that a kubeconfig names in proxy-url."""

import base64
import http.client
import socket
from dataclasses import dataclass, field
from urllib.parse import SplitResult, unquote_to_bytes

from ...module_utils._host.errors import NpuopsError


@dataclass(frozen=True)
class Proxy:
    address: tuple[str, int]
    login: str | None = field(repr=False)

    @classmethod
    def of(cls, url: SplitResult) -> Proxy:
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        return cls((url.hostname or "", url.port or 80), base64.b64encode(login).decode() if url.username else None)

    def __str__(self) -> str:
        return _authority(self.address)

    def tunnel(self, stream: socket.socket, server: tuple[str, int]) -> None:
        """Ask the proxy at the other end of `stream` to connect it to the server."""
        lines = [f"CONNECT {_authority(server)} HTTP/1.1", f"Host: {_authority(server)}"]
        if self.login:
            lines.append(f"Proxy-Authorization: Basic {self.login}")
        stream.sendall("\r\n".join([*lines, "", ""]).encode())
        with http.client.HTTPResponse(stream, method="CONNECT") as reply:
            try:
                reply.begin()
            except http.client.HTTPException:
                raise ConnectionError("the proxy gave no HTTP answer") from None
        if reply.status == http.HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            raise NpuopsError(f"The proxy {self} refused the login", "Correct it in the kubeconfig's proxy-url.")
        if reply.status != http.HTTPStatus.OK:
            raise ConnectionRefusedError(f"the proxy answered {reply.status} {reply.reason}")


def _authority(address: tuple[str, int]) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
