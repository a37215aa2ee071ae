"""The cluster-wide lock that lets only one run defragment or restart at a time.

It is one key on a short lease, so that a dead holder frees it, and a snapshot that holds it loses it once restored.
"""

from __future__ import annotations

import base64
import json
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from .._host.errors import NpuopsError
from .cluster import Cluster
from .gateway import Refused, encode

KEY = "/npuops/lock"
TTL = 20
PATIENCE = 900.0
# Short enough to try every member of five before the lease ends.
_RENEW_TIMEOUT = 2.0
_POLL_SECONDS = 0.5


class Locked(NpuopsError):
    """Another run holds the lock."""


class Holding(NamedTuple):
    owner: str
    holder: str
    revision: int = 0
    lease: str | None = None


class Lock:
    """`owner` is the id of one playbook run, and `holder` says who does what, such as "master1: defragmenting etcd".

    A run takes the lock over from its own earlier holder. For another run's holder it waits up to `wait` seconds, since
    that may be the last step of a killed run. When the holder changes that run is alive, and this one gives up.
    With `linger`, leaving lets the lock run out instead of freeing it, which keeps it for the run's next host.
    """

    def __init__(self, cluster: Cluster, owner: str, holder: str, wait: float = PATIENCE, linger: bool = False) -> None:
        self.linger = linger
        self._cluster = cluster
        self._owner = owner
        self._holder = holder
        self._wait = wait
        self._lease: str | None = None
        self._leaving = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Lock:
        while not self._claim(self.wait_for_turn()):
            time.sleep(_POLL_SECONDS)
        self._keeper.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._leaving.set()
        self._keeper.join()
        if self._lease:
            # Whatever fails here, the lease runs out by itself.
            with suppress(NpuopsError):
                self._cluster.call("lease/keepalive" if self.linger else "lease/revoke", {"ID": self._lease})

    def wait_for_turn(self) -> Holding | None:
        """Return once no other run holds the lock, without taking it."""
        deadline = time.monotonic() + self._wait
        first = holding = self._read()
        while first and holding and holding.owner != self._owner:
            if holding[:2] != first[:2] or time.monotonic() >= deadline:
                raise _locked_by(holding)
            time.sleep(_POLL_SECONDS)
            # The holder may be restarting or defragmenting the only member.
            with suppress(NpuopsError):
                holding = self._read()
        return holding

    def taken(self) -> bool:
        return self._read() is not None

    def check(self) -> None:
        """Call before each disruptive step: the lease can run out while the cluster has no quorum."""
        holding = self._read()
        if holding and holding.owner != self._owner:
            raise _locked_by(holding)

    def _read(self) -> Holding | None:
        for entry in self._cluster.call("kv/range", {"key": encode(KEY)}).get("kvs", ()):
            try:
                record = json.loads(base64.b64decode(entry["value"]))
                return Holding(record["owner"], record["holder"], int(entry["mod_revision"]), entry.get("lease"))
            except (ValueError, LookupError, TypeError):
                return Holding("", f"an unknown writer of the key {KEY}")
        return None

    def _claim(self, seen: Holding | None) -> bool:
        """Write the key, or return False if it has changed. Under NOSPACE nothing can be written, so go on unlocked."""
        record = json.dumps({"format": 1, "owner": self._owner, "holder": self._holder})
        try:
            lease = self._cluster.call("lease/grant", {"TTL": TTL})["ID"]
            unchanged = {"key": encode(KEY), "target": "MOD", "mod_revision": str(seen.revision if seen else 0)}
            put = {"request_put": {"key": encode(KEY), "value": encode(record), "lease": lease}}
            if not self._cluster.call("kv/txn", {"compare": [unchanged], "success": [put]}).get("succeeded"):
                return False
        except Refused as error:
            if "space exceeded" not in error.cause:
                raise
            # Renewing needs no write, so the run's earlier lease still serves.
            self._lease = seen.lease if seen else None
            return True
        self._lease = lease
        return True

    def _keep(self) -> None:
        while not self._leaving.wait(TTL / 10):
            with suppress(NpuopsError):
                if not self._renew() and self._read() is None:
                    self._claim(None)

    def _renew(self) -> bool:
        if not self._lease:
            return False
        return int(self._cluster.call("lease/keepalive", {"ID": self._lease}, _RENEW_TIMEOUT).get("TTL", 0)) > 0


def _locked_by(holding: Holding) -> Locked:
    return Locked(
        f"Another run is working on the control plane ({holding.holder})",
        f"Run again when it has finished. The lock of a run that died frees itself in {TTL} s.",
    )
