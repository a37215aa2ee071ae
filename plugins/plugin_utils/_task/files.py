"""Write a file on the controller."""

import os
from pathlib import Path


def replace_text(file: Path, text: str) -> None:
    """Write the file in one step, because a web server, a collector or another run may be reading it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
