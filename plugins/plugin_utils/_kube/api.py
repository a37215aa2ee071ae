"""The one Kubernetes API client."""

import http.client
import json
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, LifoQueue
from typing import Any
from urllib.parse import urlencode

from ...module_utils._host.errors import NpuopsError
from .kubeconfig import Credentials

Json = dict[str, Any]
Dial = Callable[[tuple[str, int]], socket.socket]

CONNECT_SECONDS = 4
_REPLY_SECONDS = 70  # the server gives up on a request after 60
_RETRY_PAUSES = (0, 0.2, 0.5, 1, 2, 4)
_BUSY = (429, 502, 503, 504)
_PAGE = 500
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}
_NEXT_STEPS = {
    0: "Check that the API server is up, and that the kubeconfig names the right address.",
    401: "Renew the kubeconfig's credentials.",
    403: "Use a kubeconfig whose user may do this.",
    409: "Something else changed it meanwhile: run again.",
}


class ApiError(NpuopsError):
    """`status` is the HTTP status, or 0 when the server could not be reached."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause, _NEXT_STEPS.get(status, "Correct that and run again."))
        self.status = status


def dial_directly(address: tuple[str, int]) -> socket.socket:
    connection = socket.create_connection(address, CONNECT_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class KubeApi:
    """Safe to share between threads; each borrows a kept-alive connection for one request."""

    def __init__(self, credentials: Credentials, dial: Dial = dial_directly, concurrency: int = 16) -> None:
        self._credentials = credentials
        self._dial = dial
        self._concurrency = concurrency
        self._idle: LifoQueue[http.client.HTTPConnection] = LifoQueue()
        self.server = f"{credentials.server.scheme}://{credentials.server.netloc}"

    def connect(self) -> None:
        """Open the first connection now, with no second try, to learn whether this route works."""
        try:
            self._idle.put(self._open())
        except OSError as error:
            raise self._unreachable(error) from None

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def get(self, path: str, **query: object) -> Json:
        return dict(json.loads(self._request("GET", path, query)))

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def text(self, path: str, **query: object) -> str:
        return self._request("GET", path, query, accept="*/*").decode(errors="replace")

    def items(self, path: str, metadata_only: bool = False, **query: object) -> Iterator[Json]:
        """Yield every object of a list, holding one page at a time."""
        accept = _METADATA_LIST if metadata_only else "application/json"
        query = {"limit": _PAGE, **query}
        while True:
            page = json.loads(self._request("GET", path, query, accept=accept))
            yield from page.pop("items", None) or []  # popped, so that it is freed before the next is read
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def patch(
        self, path: str, body: object, kind: str = "merge", dry_run: bool = False, metadata_only: bool = False
    ) -> Json:
        query = {"fieldManager": "npuops", **({"dryRun": "All"} if dry_run else {})}
        accept = _METADATA if metadata_only else "application/json"
        return dict(json.loads(self._request("PATCH", path, query, accept, json.dumps(body), _PATCH_TYPES[kind])))

    def create(self, path: str, body: Json) -> Json:
        """Give the object a name: a request that is sent again after a lost reply is then refused with 409."""
        return dict(json.loads(self._request("POST", path, {"fieldManager": "npuops"}, body=json.dumps(body))))

    def try_creating(self, path: str, body: Json) -> Json:
        """Return the object as admission would let it in, or raise the refusal. Nothing is created."""
        return dict(json.loads(self._request("POST", path, {"dryRun": "All"}, body=json.dumps(body))))

    def delete(self, path: str) -> None:
        self._request("DELETE", path, {})

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call `function` on each item, with as many at once as there are connections. Keep the order."""
        with ThreadPoolExecutor(self._concurrency) as pool:
            return list(pool.map(function, items))

    def _request(
        self,
        method: str,
        path: str,
        query: Json,
        accept: str = "application/json",
        body: str | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        headers = [("Accept", accept), ("Content-Type", content_type), ("User-Agent", "npuops.cluster")]
        headers += self._credentials.impersonation
        if self._credentials.token:
            headers.append(("Authorization", f"Bearer {self._credentials.token}"))
        url = self._credentials.server.path.rstrip("/") + path + (f"?{urlencode(query)}" if query else "")
        # Reads and our patches state a result rather than a step, so sending one twice is harmless.
        for pause in _RETRY_PAUSES:
            time.sleep(pause)
            try:
                status, reply = self._exchange(method, url, (body or "").encode(), headers)
            except TimeoutError as error:
                raise self._unreachable(error) from None
            except (OSError, http.client.HTTPException) as error:
                self.close()  # the other idle connections went to the same server
                failure = self._unreachable(error)
                continue
            if status < 300:
                return reply
            failure = ApiError(status, f"The API server refused {method} {path} ({status}): {_message(reply)}")
            if status not in _BUSY:
                break
        raise failure

    def _exchange(self, method: str, url: str, body: bytes, headers: list[tuple[str, str]]) -> tuple[int, bytes]:
        try:
            connection = self._idle.get_nowait()
        except Empty:
            connection = self._open()
        try:
            # One by one, because a header such as Impersonate-Group may repeat.
            connection.putrequest(method, url)
            for name, value in [*headers, ("Content-Length", str(len(body)))]:
                connection.putheader(name, value.encode())
            connection.endheaders(body or None)
            response = connection.getresponse()
            reply = response.read()
        except BaseException:
            connection.close()
            raise
        if not response.will_close:
            self._idle.put(connection)
        return response.status, reply

    def _open(self) -> http.client.HTTPConnection:
        proxy = self._credentials.proxy
        stream = self._dial(proxy.address if proxy else self._credentials.address)
        if proxy:
            try:
                proxy.tunnel(stream, self._credentials.address)
            except BaseException:
                stream.close()
                raise
        if self._credentials.server.scheme == "https":
            stream = self._credentials.tls.wrap_socket(stream, server_hostname=self._credentials.tls_name)
        stream.settimeout(_REPLY_SECONDS)
        connection = http.client.HTTPConnection(*self._credentials.address)
        connection.sock = stream
        return connection

    def _unreachable(self, error: Exception) -> ApiError:
        route = f" through the proxy {self._credentials.proxy}" if self._credentials.proxy else ""
        return ApiError(0, f"The API server at {self.server} does not answer{route}: {error}")


def _message(reply: bytes) -> str:
    try:
        return str(json.loads(reply)["message"])
    except ValueError, KeyError, TypeError:
        return reply[:300].decode(errors="replace").strip()
