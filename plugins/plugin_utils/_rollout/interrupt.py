"""Let a change be taken back before Ctrl-C ends the task."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Interrupted = Callable[[], bool]


def never() -> bool:
    return False


@contextmanager
def deferred_interrupt() -> Iterator[Interrupted]:
    """Hold SIGINT and SIGTERM back until the block ends, and let it ask whether one has come.

    On Ctrl-C Ansible sends its worker SIGINT and then SIGTERM, and either ends it with no `finally` run.
    Ansible then waits for the worker, but prints nothing more from it.
    """
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _frame: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(caught)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
