"""Clients of a lab's API that run beside a change, and what they saw of it."""

import csv
import http.client
import itertools
import select
import socket
import ssl
import threading
import time
import urllib.error
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from tests.lab.cluster import Lab
from tests.lab.host import Host

_CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
_NETWORK_ERRORS = (OSError, http.client.HTTPException)


@contextmanager
def _repeating(step: Callable[[], object], pause: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(pause):
            step()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@dataclass
class Requests:
    succeeded: int = 0
    failed: list[str] = field(default_factory=list)


@contextmanager
def reading_and_writing(lab: Lab) -> Iterator[Requests]:
    """Write a value through the load balancer and read it back, again and again. Nothing is retried here."""
    seen, counter = Requests(), itertools.count()
    name = lab.api.request("POST", _CONFIG_MAPS, {"metadata": {"generateName": "traffic-"}})["metadata"]["name"]

    def step() -> None:
        data = {"count": str(next(counter))}
        try:
            lab.api.request("PATCH", f"{_CONFIG_MAPS}/{name}", {"data": data})
            if lab.api.get(f"{_CONFIG_MAPS}/{name}")["data"] == data:
                seen.succeeded += 2
            else:
                seen.failed.append(f"{time.strftime('%X')} a stale read")
        except _NETWORK_ERRORS as error:
            body = error.read()[:200] if isinstance(error, urllib.error.HTTPError) else b""
            seen.failed.append(f"{time.strftime('%X')} {error!r} {body!r}")

    with _repeating(step, 0.005):
        yield seen


@contextmanager
def watchers(lab: Lab) -> Iterator[None]:
    """Keep a watch open on every API server, as a fleet's kubelets do. It is what makes one slow to stop."""
    tls = ssl.create_default_context(cafile=lab.api.ca_cert)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as in api.py
    tls.load_cert_chain(lab.api.client_cert, lab.api.client_key)

    def watch(master: Host) -> None:
        with (
            suppress(*_NETWORK_ERRORS),
            lab.network(),
            closing(http.client.HTTPSConnection(master.address, 6443, context=tls, timeout=60)) as connection,
        ):
            connection.request("GET", "/api/v1/namespaces?watch=true")
            response = connection.getresponse()
            while not (leaving.is_set() or response.isclosed()):
                if select.select([response], [], [], 1)[0] and not response.read1():
                    return

    leaving = threading.Event()
    with ExitStack() as stack:
        for master in lab.masters:
            stack.enter_context(_repeating(partial(watch, master), 0.5))
        try:
            yield
        finally:
            leaving.set()


@contextmanager
def beliefs(lab: Lab) -> Iterator[list[tuple[set[str], set[str]]]]:
    """Note again and again which masters haproxy believes in, and which really serve."""
    samples = []

    def serves(master: Host) -> bool:
        with suppress(*_NETWORK_ERRORS):
            return lab.api_at(f"{master.address}:6443").ready()
        return False

    def look() -> None:
        with socket.socket(socket.AF_UNIX) as haproxy:
            haproxy.connect(str(lab.switch.path("/run/haproxy.sock")))
            haproxy.sendall(b"show stat\n")
            rows = list(csv.DictReader(haproxy.makefile()))
        believed = {row["svname"] for row in rows if row["status"].startswith("UP")} & lab.nodes.keys()
        samples.append((believed, {master.name for master in lab.masters if serves(master)}))

    with _repeating(look, 0.5):
        yield samples


@contextmanager
def outages(lab: Lab) -> Iterator[dict[str, float]]:
    """For each master, the seconds for which its own /readyz did not say ok within 2 s."""
    seconds = {master.name: 0.0 for master in lab.masters}

    def poller(master: Host) -> Callable[[], None]:
        api, last = lab.api_at(f"{master.address}:6443"), time.monotonic()

        def poll() -> None:
            nonlocal last
            ready = False
            with suppress(*_NETWORK_ERRORS):
                ready = api.ready()
            elapsed, last = time.monotonic() - last, time.monotonic()
            seconds[master.name] += 0 if ready else elapsed

        return poll

    with ExitStack() as stack:
        for master in lab.masters:
            stack.enter_context(_repeating(poller(master), 0.2))
        yield seconds
