"""Labelling's reads and writes, which outlast a busy or restarting API server."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection

from .._kube.api import ApiError, Json, KubeApi
from .._kube.selectors import UNFINISHED
from .mindcluster import MindCluster
from .model import Node
from .pods import Pod

# A static pod's restart takes up to 45 s.
_OUTAGE_SECONDS = 90
# A server that has never answered is more likely a wrong address than a restart.
_FIRST_ANSWER_SECONDS = 15
_AWAY = (0, 429, 502, 503, 504)
# A server that has just started answers so until its caches fill. If it lasts, it is a real refusal.
_STARTING, _STARTING_SECONDS = (401, 403, 500), 5
# The server scans all pods for each such query, so for more Nodes one list is cheaper.
_MOST_POD_QUERIES = 8


class Cluster:
    """Safe to share between threads."""

    def __init__(self, api: KubeApi, say: Callable[[str], None]) -> None:
        self.api = api
        self.say = say
        self._has_answered = False
        self._last_away = float("-inf")
        self._gone: ApiError | None = None

    def nodes(self, whole: bool) -> dict[str, Node]:
        """Read the Nodes. Their metadata alone is much smaller, but lacks their addresses."""
        listed = self._patiently(lambda: list(map(Node.of, self.api.items("/api/v1/nodes", metadata_only=not whole))))
        return {node.name: node for node in listed}

    def node(self, name: str) -> Node:
        return Node.of(self._patiently(lambda: self.api.get(f"/api/v1/nodes/{name}")))

    def mindcluster(self) -> MindCluster:
        return self._patiently(lambda: MindCluster.of(self.api.items("/apis/apps/v1/daemonsets")))

    def pods(self, node_names: Collection[str]) -> dict[str, list[Pod]]:
        """Return the unfinished pods on each of these Nodes."""
        few = len(node_names) <= _MOST_POD_QUERIES
        selectors = [f"spec.nodeName={name},{UNFINISHED}" for name in node_names] if few else [UNFINISHED]

        def read() -> dict[str, list[Pod]]:
            pods = defaultdict(list)
            for selector in selectors:
                for pod in self.api.items("/api/v1/pods", fieldSelector=selector):
                    if pod["spec"].get("nodeName") in node_names:
                        pods[pod["spec"]["nodeName"]].append(Pod.of(pod))
            return pods

        return self._patiently(read)

    def patch(self, node: Node, body: Json) -> None:
        """Patch a Node. The API answers 409 if it has changed since the version in `body`, and never creates one."""
        self._patiently(lambda: self.api.patch(f"/api/v1/nodes/{node.name}", body, metadata_only=True))

    def _patiently[Result](self, request: Callable[[], Result]) -> Result:
        started = time.monotonic()
        while not self._gone:
            try:
                result = request()
            except ApiError as error:
                self._wait_out(error, started)
            else:
                self._has_answered = True
                return result
        raise self._gone

    def _wait_out(self, error: ApiError, started: float) -> None:
        now = time.monotonic()
        if error.status in _AWAY or "etcdserver" in error.cause:
            patience = _OUTAGE_SECONDS if self._has_answered else _FIRST_ANSWER_SECONDS
            was_away, self._last_away = now - self._last_away < patience, now
            if now - started > patience:
                self._gone = error
                return
            if not was_away:
                self.say(f"The API server is away or busy; trying again for up to {patience} s.")
        elif error.status not in _STARTING or now - self._last_away > _STARTING_SECONDS:
            raise error
        time.sleep(0.5)
