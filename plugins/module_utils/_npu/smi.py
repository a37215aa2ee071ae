"""Running npu-smi, which may be absent, fail or never return."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
from typing import NamedTuple

# Where the driver's installer puts it. sudo's PATH often lacks these.
_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/local/Ascend/driver/tools")


class Answer(NamedTuple):
    """`exit_status` is None if the call timed out. Errors come on either stream, so `text` has both."""

    exit_status: int | None
    text: str


def find_npu_smi(path: str | None) -> str | None:
    if path and os.path.isfile(path):
        return os.path.abspath(path)
    return shutil.which(path or "npu-smi", path=os.pathsep.join([*os.get_exec_path(), *_FOLDERS]))


def run_npu_smi(program: str, timeout: float, arguments: list[str]) -> Answer:
    try:
        # Ansible's run_command has no timeout.
        process = subprocess.Popen(  # pylint: disable=ansible-bad-function
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        return Answer(126, str(error))
    try:
        text = process.communicate(timeout=timeout)[0]
    except subprocess.TimeoutExpired:
        # Not waited for: a process stuck inside the driver outlives even this signal.
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        return Answer(None, "")
    return Answer(process.returncode, text)
