"""Stopping and starting static pods through the kubelet, and proving what then runs.

A manifest is taken out, and its successor put in only when the kubelet has let go of the old pod. Overwriting it
instead costs a 10 s back-off, and with etcd a further 34 s while the kubelet waits on an API server that waits on etcd.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from . import files
from .cgroup import read_cgroup
from .edit import API_SERVER, ETCD, Edit, Revision
from .flags import duration_seconds
from .idle import ending_when_idle
from .kubelet import Kubelet, restart_kubelet
from .listener import refusing_connections
from .logs import last_lines
from .probes import SECURE_PORT, api_server_ready, readyz_url
from .process import Process, find_processes
from .proof import NotProven, not_serving, wrong_flags, wrong_weight
from .waiting import POLL_SECONDS, within

_KUBELET_SECONDS = 75  # a missed event waits for the 20 s rescan, and a hung API call for 34 s more
_HUNG_KUBELET_SECONDS = 240  # it makes several calls, and each may take a minute
_RESCAN_SECONDS = 25
_HANDSHAKE_SECONDS = 1
_RELIST_SECONDS = 1.5  # the kubelet looks at its containers once a second
_RELEASE_SECONDS = 10
_HICCUP_SECONDS = 20
_LAST_WORDS_SECONDS = 0.5  # for the runtime to write out the log of a process that has ended


@dataclass(frozen=True)
class Started:
    edit: Edit
    process: Process
    probes: Sequence[str]
    since: float
    must_serve: bool


def stop(*edits: Edit) -> None:
    """The kubelet sends the signal and times the grace period, as for any pod."""
    for edit in edits:
        files.take_out(edit.file)
    for edit in edits:
        _await_end(edit)


def _await_end(edit: Edit) -> None:
    if not within(edit.grace_seconds + _KUBELET_SECONDS, lambda: edit.process() is None):
        raise NotProven(edit, f"was not stopped by the kubelet, which may not be watching {edit.file.parent}")


def stop_api_server(edit: Edit, has_peers: bool) -> None:
    process = edit.process()
    with ending_when_idle(process, edit.grace_seconds + _RESCAN_SECONDS):
        if has_peers:
            _drain(edit)
        stop(edit)


def _drain(edit: Edit) -> None:
    """Begin to stop an API server behind a load balancer, however slow its health checks, with no request lost."""
    process = edit.process()
    if process is None:
        return
    flags = process.flags
    delay = min(duration_seconds(flags.get("shutdown-delay-duration", "")), edit.grace_seconds)
    if delay > _HANDSHAKE_SECONDS:
        # It serves on for that long after its /readyz has begun to fail.
        files.take_out(edit.file)
        if not within(_RESCAN_SECONDS, lambda: not api_server_ready(readyz_url(flags), process)):
            return
        within(delay - _HANDSHAKE_SECONDS, lambda: not process.alive)
    with refusing_connections(process, int(flags.get("secure-port", SECURE_PORT))):
        within(_HANDSHAKE_SECONDS, lambda: not process.alive)
        files.take_out(edit.file)
        within(_RESCAN_SECONDS, lambda: not process.alive)


def let_the_kubelet_notice() -> None:
    """It may clear away a stopped pod's folder before it frees the pod's name, so `put_in` alone can be too early."""
    time.sleep(_RELIST_SECONDS)


def put_in(edit: Edit, revision: Revision, kubelet: Kubelet) -> float:
    if not edit.file.exists():
        within(_RELEASE_SECONDS, lambda: edit.process() is not None or not kubelet.holds(edit.logs))
    since = time.time()
    files.put_in(edit.file, revision.text)
    return since


def prove(edit: Edit, probes: Sequence[str], since: float, timeout: float, must_serve: bool = True) -> Started:
    """Fails at the first sign: the sooner the old manifest is back, the shorter the outage."""
    began = time.monotonic()
    first = straggler = None
    patience = _kubelet_patience(edit)
    while True:
        logged = first is None and bool(last_lines(edit.logs, since))  # read first: it may start in between
        process = edit.process()
        if process and not (first or straggler) and _is_old(edit, process):
            straggler = process
            _outwait(edit, straggler)
            began, since = time.monotonic(), time.time()
            continue
        first = first or process
        if process != first or (logged and not process):
            raise _ended(edit, "exited", since)
        if process is None:
            problem, limit = "was not started by the kubelet, whose log says why", min(timeout, patience)
        elif _mismatch(edit.after, process) and process.alive:
            raise NotProven(edit, f"{_mismatch(edit.after, process)}")
        else:
            fault = not_serving(edit, process, probes) if must_serve else None
            if fault is None:
                return Started(edit, process, probes, since, must_serve)
            problem, limit = f"{fault} after {timeout:g} s", timeout
        if time.monotonic() - began > limit:
            raise NotProven(edit, problem, last_lines(edit.logs, since))
        time.sleep(POLL_SECONDS)


def _kubelet_patience(edit: Edit) -> float:
    """An API server left running without its etcd, as under NOSPACE, hangs the kubelet's calls about the mirror pod."""
    return _HUNG_KUBELET_SECONDS if edit.component == ETCD and find_processes(API_SERVER) else _KUBELET_SECONDS


def _is_old(edit: Edit, process: Process) -> bool:
    return bool(_mismatch(edit.after, process)) and not _mismatch(edit.before, process)


def _outwait(edit: Edit, old: Process) -> None:
    """A kubelet that was restarting the old pod's container finishes that before it acts on the manifest."""
    if not within(edit.grace_seconds + _KUBELET_SECONDS, lambda: not old.alive):
        raise NotProven(edit, "still runs from the old manifest, and was not stopped by the kubelet")
    time.sleep(_LAST_WORDS_SECONDS)


def prove_restored(edit: Edit, probes: Sequence[str], timeout: float) -> None:
    """Outlasts crashes: this manifest ran before, and there is nothing further to fall back on."""
    since = time.time()

    def problem() -> str | None:
        process = edit.process()
        return (wrong_flags(edit.before, process.flags) or not_serving(edit, process, probes)) if process else "is down"

    # Several kubelet releases lose a static pod that leaves and comes back unchanged, until they are restarted.
    if not within(_kubelet_patience(edit), lambda: edit.process() is not None or bool(last_lines(edit.logs, since))):
        restart_kubelet()
    if not within(max(timeout, _KUBELET_SECONDS), lambda: problem() is None):
        raise NotProven(edit, problem() or "came back late", last_lines(edit.logs, since))


def watch(pods: Sequence[Started], seconds: float) -> None:
    """The same processes must last that long, and then still serve."""
    within(seconds, lambda: not all(pod.process.alive for pod in pods))
    for pod in pods:
        _check_still_serving(pod)


def _check_still_serving(pod: Started) -> None:
    def fault() -> str | None:
        return not_serving(pod.edit, pod.process, pod.probes) if pod.must_serve else None

    serves = within(_HICCUP_SECONDS, lambda: not pod.process.alive or fault() is None)
    if not pod.process.alive:
        raise _ended(pod.edit, "started and then exited", pod.since)
    if not serves:
        raise NotProven(pod.edit, f"started but then {fault() or 'faltered'}", last_lines(pod.edit.logs, pod.since))


def _mismatch(revision: Revision, process: Process) -> str | None:
    try:
        return wrong_flags(revision, process.flags) or wrong_weight(revision, read_cgroup(process))
    except OSError as error:
        return f"has no cgroup that can be read ({error})"


def _ended(edit: Edit, problem: str, since: float) -> NotProven:
    time.sleep(_LAST_WORDS_SECONDS)
    return NotProven(edit, problem, last_lines(edit.logs, since))
