"""A TCP relay on loopback that a test can make lose traffic."""

import select
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

_REMEMBERED_BYTES = 4096


class Relay:
    """Passes connections at `url` on to `target`.

    `silence` is shown the start of what a client has sent, and when it says so nothing more reaches that client.
    `cut_after` closes a connection once that many bytes have gone to its client.
    """

    def __init__(self, target: str) -> None:
        self.target = target
        self.silence: Callable[[bytes], bool] = lambda sent: False
        self.cut_after = float("inf")
        serve = self._serve

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                serve(self.request)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.url = f"{urlsplit(target).scheme}://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Relay:
        threading.Thread(target=self._server.serve_forever, args=(0.05,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, client: socket.socket) -> None:
        sent, answered = b"", 0
        with suppress(OSError), socket.create_connection(("127.0.0.1", urlsplit(self.target).port)) as upstream:
            for end in (client, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while answered < self.cut_after:
                source = select.select([client, upstream], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is client:
                    sent = (sent + data)[:_REMEMBERED_BYTES]
                    upstream.sendall(data)
                elif not self.silence(sent):
                    answered += len(data)
                    client.sendall(data)
