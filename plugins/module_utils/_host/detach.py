"""Run a change so that a lost SSH connection or a killed controller does not stop it."""

from __future__ import annotations

import json
import os
import signal
import traceback
from collections.abc import Callable
from typing import Any

from .errors import NpuopsError

Result = dict[str, Any]


def run_detached(work: Callable[[], Result], rescue: Callable[[], Result]) -> Result:
    """Run `work` in its own session. If it is killed, its parent runs `rescue`."""
    read_end, write_end = os.pipe()
    first = os.fork()
    if first == 0:
        try:
            os.close(read_end)
            _leave_session()
            if not _in_child(work, write_end):
                _in_child(rescue, write_end)
        finally:
            os._exit(0)
    os.close(write_end)
    os.waitpid(first, 0)
    with open(read_end, "rb") as pipe:
        reports = pipe.readlines()
    if not reports:
        raise NpuopsError("The process that was making the change was killed", "Run again to finish or undo it.")
    return {key: value for report in reports for key, value in json.loads(report).items()}


def _leave_session() -> None:
    os.setsid()
    if os.fork():
        os._exit(0)
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    os.chdir("/")


def _in_child(work: Callable[[], Result], write_end: int) -> bool:
    child = os.fork()
    if child == 0:
        status = 1
        try:
            try:
                result, status = work(), 0
            except NpuopsError as error:
                result, status = {"failed": True, "msg": str(error)}, 0
            except Exception:
                result = {"traceback": traceback.format_exc()}
            with open(write_end, "w") as pipe:  # fails, harmlessly, if nobody listens any more
                pipe.write(json.dumps(result) + "\n")
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0
