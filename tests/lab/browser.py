"""Opens a local page in headless Chromium, with no network."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
)
_DARK = "--blink-settings=preferredColorScheme=0"
_FRAME = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe src="{url}" width="{width}" height="800" onload="report(this.contentDocument)"></iframe>
"""


def evaluate(page: Path, expression: str, width: int = 1200, dark: bool = False) -> Any:
    """Return a JavaScript expression over `page`, the document as it is laid out at this width."""
    script = f"function report(page) {{ document.querySelector('pre').textContent = JSON.stringify({expression}) }}"
    with tempfile.TemporaryDirectory() as scratch:
        frame = Path(scratch, "frame.html")
        frame.write_text(f"<script>{script}</script>" + _FRAME.format(url=page.as_uri(), width=width))
        dom = _chromium("--allow-file-access-from-files", *[_DARK] * dark, "--dump-dom", frame.as_uri())
    return json.loads(html.unescape(re.findall(r"<pre>(.*?)</pre>", dom, re.DOTALL)[0]))


def printed_text(page: Path) -> str:
    """Return the text that is on paper when a user who prefers dark colours prints the page."""
    with tempfile.TemporaryDirectory() as scratch:
        paper = Path(scratch, "page.pdf")
        _chromium(_DARK, "--no-pdf-header-footer", f"--print-to-pdf={paper}", page.as_uri())
        return subprocess.run(["pdftotext", "-layout", paper, "-"], capture_output=True, text=True, check=True).stdout


def screenshot(page: Path, picture: Path, width: int = 1200) -> None:
    height = evaluate(page, "page.body.offsetHeight", width)
    _chromium(f"--window-size={width},{height}", f"--screenshot={picture}", page.as_uri())


def _chromium(*arguments: str) -> str:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise RuntimeError("the report's page is tested in Chromium. Run: apt-get install chromium")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [program, *_FLAGS, *as_root, f"--user-data-dir={profile}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
