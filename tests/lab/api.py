"""The tests' own view of a Kubernetes API, which shares no code with the collection's client."""

import json
import ssl
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Api:
    url: str
    ca_cert: Path
    client_cert: Path
    client_key: Path

    def text(self, method: str, path: str, body: object = None, timeout: float = 30) -> str:
        """Return the answer's body. PATCH is a merge patch, and an error status raises urllib's HTTPError."""
        context = ssl.create_default_context(cafile=self.ca_cert)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # an old kubeadm's certificates lack extensions it demands
        context.load_cert_chain(self.client_cert, self.client_key)
        request = urllib.request.Request(
            self.url + path,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"},
            method=method,
        )
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        with opener.open(request, timeout=timeout) as response:
            answer: bytes = response.read()
        return answer.decode()

    def request(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.text(method, path, body))

    def get(self, path: str) -> Any:
        return self.request("GET", path)

    def ready(self) -> bool:
        return self.text("GET", "/readyz", timeout=2) == "ok"
