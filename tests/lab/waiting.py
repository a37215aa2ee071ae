"""Waiting for something to become true."""

import time
from collections.abc import Callable


def wait_for[T](what: str, probe: Callable[[], T | None], timeout: float = 120, interval: float = 0.25) -> T:
    """Return the probe's first true value. A probe that cannot connect yet counts as false."""
    deadline = time.monotonic() + timeout
    while True:
        error = None
        try:
            if value := probe():
                return value
        except OSError as failure:
            error = failure
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what} after {timeout:.0f} s") from error
        time.sleep(interval)
