"""A container's output, from the files that the runtime writes for the kubelet."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

POD_LOGS = Path("/var/log/pods")
_TAIL_BYTES = 64 * 1024
_LINES = 12
_RUNTIME_PREFIX = re.compile(r"\S+ std(?:out|err) [FP] ?")
_ERROR = re.compile(r"[Ee]rror: |[EF]\d{4} ")


def last_lines(pattern: str, since: float) -> list[str]:
    """Return the end of what matching containers have written since then."""
    written = []
    for path in POD_LOGS.glob(pattern):
        with suppress(OSError), path.open("rb") as log:  # the kubelet deletes logs as it goes
            stat = path.stat()
            if stat.st_mtime >= since:
                log.seek(max(stat.st_size - _TAIL_BYTES, 0))
                written.append((stat.st_mtime, log.read().decode(errors="replace")))
    lines = [
        _RUNTIME_PREFIX.sub("", line, count=1)[:500] for mtime, text in sorted(written) for line in text.splitlines()
    ]
    lines = [line for line in lines if line.strip()]
    # Old API servers print pages of usage after the one line that matters.
    errors = [line for line in lines[:-_LINES] if _ERROR.match(line)]
    return errors[-2:] + lines[-_LINES:]
