"""The plan's file."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...module_utils._host.errors import NpuopsError
from .._task.files import replace_text
from .model import Change, Restart, RunPlan
from .ticket import render_ticket

DEFAULT_PATH = "reports/plan.json"
KIND = "npuops.cluster plan"
FORMAT = 1
# 12,500 new workers take about 20 MiB.
_MOST_BYTES = 256 * 1024**2
_PLAN_AGAIN = "Write it again with plan.yml. Nothing was changed."


def write_plan(plan: RunPlan, path: Path) -> Path:
    """Write the JSON, and the Markdown beside it. Returns the Markdown's path."""
    content = {"kind": KIND, "format": FORMAT, **asdict(plan)}
    ticket = path.with_suffix(".md")
    if ticket == path:
        raise NpuopsError(f"npuops_plan is {path}, where its Markdown copy goes", "Give a name that ends in .json.")
    digest = _digest(content)
    texts = {
        path: json.dumps({**content, "sha256": digest}, indent=1) + "\n",
        ticket: render_ticket(plan, KIND, path, digest),
    }
    try:
        for file in texts:
            if (start := _start(file)) and KIND.encode() not in start:
                raise NpuopsError(f"{file} exists, and is not a plan", "Set npuops_plan to another path.")
        for file, text in texts.items():
            replace_text(file, text)
    except OSError as error:
        raise NpuopsError(
            f"The plan cannot be written to {path}: {error.strerror}", "Set npuops_plan to another path."
        ) from None
    return ticket


def read_plan(path: Path) -> RunPlan:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise NpuopsError(f"The plan {path} is larger than 256 MiB", "Check npuops_plan.")
        return _parsed(path, json.loads(path.read_bytes()))
    except OSError as error:
        raise NpuopsError(
            f"The plan {path} cannot be read: {error.strerror}", "Check npuops_plan, or write the plan with plan.yml."
        ) from None
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        if path.suffix == ".md":
            raise NpuopsError(f"{path} is the copy for people", "Set npuops_plan to the JSON file beside it.") from None
        raise NpuopsError(f"The plan {path} is damaged, or is not a plan", _PLAN_AGAIN) from None


def _parsed(path: Path, content: dict[str, Any]) -> RunPlan:
    if content["kind"] == KIND and content["format"] > FORMAT:
        raise NpuopsError(
            f"The plan {path} has format {content['format']}, from a later release of npuops.cluster",
            f"Apply it with that release. Or: {_PLAN_AGAIN}",
        )
    if content.pop("sha256") != _digest(content):
        raise NpuopsError(f"The plan {path} is damaged, or was edited: its checksum does not match", _PLAN_AGAIN)
    del content["kind"], content["format"]
    parts = {
        "changes": [Change(**change) for change in content["changes"]],
        "restarts": [Restart(**restart) for restart in content["restarts"]],
    }
    return RunPlan(**{**content, **parts})


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _start(file: Path) -> bytes:
    if not file.exists():
        return b""
    with file.open("rb") as opened:
        return opened.read(200)
