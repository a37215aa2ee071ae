"""Stop components, and prove what runs after their start."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from .._host.cgroup import read_cgroup
from .._host.flags import duration_seconds, go_integer
from .._host.idle import ending_when_idle
from .._host.listener import admit_all, local_until_ready, refusing_connections
from .._host.probes import SECURE_PORT, api_server_ready, readyz_url
from .._host.process import Process, find_processes
from .._host.waiting import POLL_SECONDS, within
from .edit import API_SERVER, ETCD, Edit, Revision
from .proof import NotProven, not_serving, wrong_flags, wrong_weight
from .runtimes import runtime_of

_KUBELET_SECONDS = 75  # a missed event waits for the 20 s rescan, and a hung API call for 34 s more
_HUNG_KUBELET_SECONDS = 240  # it makes several calls, and each may take a minute
_RESCAN_SECONDS = 25
_HANDSHAKE_SECONDS = 1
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
    for edit in edits:
        runtime_of(edit).begin_stop()
    for edit in edits:
        _await_end(edit)


def _await_end(edit: Edit) -> None:
    if not within(edit.grace_seconds + _KUBELET_SECONDS, lambda: edit.process() is None):
        hint = "" if edit.unit else f", which may not be watching {edit.file.parent}"
        raise NotProven(edit, f"was not stopped by {runtime_of(edit).manager}{hint}")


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
        runtime_of(edit).begin_stop()
        if not within(_RESCAN_SECONDS, lambda: not api_server_ready(readyz_url(flags), process)):
            return
        within(delay - _HANDSHAKE_SECONDS, lambda: not process.alive)
    with refusing_connections(process, _port(edit)):
        within(_HANDSHAKE_SECONDS, lambda: not process.alive)
        runtime_of(edit).begin_stop()
        within(_RESCAN_SECONDS, lambda: not process.alive)


def starting(edit: Edit, has_peers: bool) -> AbstractContextManager[None]:
    """Keep other hosts from an API server until it is ready, if they have other servers to use."""
    return local_until_ready(edit.process, _port(edit)) if has_peers and edit.component == API_SERVER else nullcontext()


def reopen(edit: Edit) -> None:
    """Undo `starting` after a change that was killed."""
    if edit.component == API_SERVER:
        admit_all(edit.process(), _port(edit))


def _port(edit: Edit) -> int:
    return go_integer(edit.after.flags.get("secure-port")) or SECURE_PORT


def let_them_notice(edits: Sequence[Edit]) -> None:
    """Wait until the kubelet or systemd has seen that these have stopped."""
    time.sleep(max((runtime_of(edit).notice_seconds for edit in edits), default=0))


def prove(edit: Edit, probes: Sequence[str], since: float, timeout: float, must_serve: bool = True) -> Started:
    """Wait until the new process serves. Fail at the first sign of trouble, to keep the outage short."""
    began = time.monotonic()
    first = straggler = None
    patience, runtime = _kubelet_patience(edit), runtime_of(edit)
    while True:
        logged = first is None and runtime.has_started(since)  # read first: it may start in between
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
            problem, limit = f"was not started by {runtime.manager}, whose log says why", min(timeout, patience)
        elif _mismatch(edit.after, process) and process.alive:
            raise NotProven(edit, f"{_mismatch(edit.after, process)}")
        else:
            fault = not_serving(edit, process, probes) if must_serve else None
            if fault is None:
                return Started(edit, process, probes, since, must_serve)
            problem, limit = f"{fault} after {timeout:g} s", timeout
        if time.monotonic() - began > limit:
            raise NotProven(edit, problem, runtime.log(since))
        time.sleep(POLL_SECONDS)


def _kubelet_patience(edit: Edit) -> float:
    """Return how long the kubelet may take to start the pod.

    An API server left running without its etcd, as under NOSPACE, hangs the kubelet's calls about the mirror pod.
    """
    return _HUNG_KUBELET_SECONDS if edit.component == ETCD and find_processes(API_SERVER) else _KUBELET_SECONDS


def _is_old(edit: Edit, process: Process) -> bool:
    return bool(_mismatch(edit.after, process)) and not _mismatch(edit.before, process)


def _outwait(edit: Edit, old: Process) -> None:
    """Wait until the old process has ended.

    A kubelet that was restarting the old pod's container finishes that before it acts on the manifest.
    """
    if not within(edit.grace_seconds + _KUBELET_SECONDS, lambda: not old.alive):
        raise NotProven(edit, f"still runs from the old manifest, and was not stopped by {runtime_of(edit).manager}")
    time.sleep(_LAST_WORDS_SECONDS)


def prove_restored(edit: Edit, probes: Sequence[str], timeout: float) -> None:
    """Wait until the old definition serves again. Crashes do not end the wait, as there is no other fallback."""
    since, runtime = time.time(), runtime_of(edit)

    def problem() -> str | None:
        process = edit.process()
        return (wrong_flags(edit.before, process.flags) or not_serving(edit, process, probes)) if process else "is down"

    if not within(_kubelet_patience(edit), lambda: edit.process() is not None or runtime.has_started(since)):
        runtime.nudge()
    if not within(max(timeout, _KUBELET_SECONDS), lambda: problem() is None):
        raise NotProven(edit, problem() or "came back late", runtime.log(since))


def watch(pods: Sequence[Started], seconds: float) -> None:
    """Fail unless the same processes run for that long, and then still serve."""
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
        log = runtime_of(pod.edit).log(pod.since)
        raise NotProven(pod.edit, f"started but then {fault() or 'faltered'}", log)


def _mismatch(revision: Revision, process: Process) -> str | None:
    try:
        return wrong_flags(revision, process.flags) or wrong_weight(revision, read_cgroup(process))
    except OSError as error:
        return f"has no cgroup that can be read ({error})"


def _ended(edit: Edit, problem: str, since: float) -> NotProven:
    time.sleep(_LAST_WORDS_SECONDS)
    return NotProven(edit, problem, runtime_of(edit).log(since))
