"""Waiting for something on the host."""

from __future__ import annotations

import time
from collections.abc import Callable

POLL_SECONDS = 0.1


def within(seconds: float, condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True
