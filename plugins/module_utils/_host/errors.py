"""The one exception that plugins turn into a failed task."""

from __future__ import annotations


class NpuopsError(Exception):
    """A failure the user can act on: what was found, and what to do next."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.next_step}"


class WordedError(NpuopsError):
    """A failure whose message already ends with the next step, such as one from a host."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "")

    def __str__(self) -> str:
        return self.cause
