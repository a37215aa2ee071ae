"""Compare the cluster with the plan, and write the reports."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._ansible.masking import masked
from ..plugin_utils._report import words
from ..plugin_utils._report.backups import add_backup
from ..plugin_utils._report.gather import gather
from ..plugin_utils._report.metrics import render_metrics
from ..plugin_utils._report.page import render_page
from ..plugin_utils._report.report import LEVELS, Report
from ..plugin_utils._report.terminal import render_text
from ..plugin_utils._task.action import ClusterAction
from ..plugin_utils._task.files import replace_text


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "directory": {"type": "path", "default": "reports"},
        "fail_on": {"type": "str", "choices": [*LEVELS, "never"], "default": "drift"},
        "backup_dir": {"type": "path"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        report = gather(self)
        if args["backup_dir"]:
            add_backup(report, Path(args["backup_dir"]).absolute())
        report = masked(report)
        self.say(render_text(report))
        paths = {} if self.check_mode else _write(report, Path(args["directory"]).absolute())
        if paths:
            self.say(f"\nReport: {paths['html']} (with verify.json and verify.prom beside it)")
        failing = LEVELS[: LEVELS.index(args["fail_on"]) + 1] if args["fail_on"] in LEVELS else ()
        return {
            "failed": any(report.counts[level] for level in failing),
            "msg": f"{report.verdict}: {words.tally(report)}.",
            "counts": report.counts,
            **paths,
        }


def _write(report: Report, directory: Path) -> dict[str, str]:
    data = {**asdict(report), "verdict": report.verdict, "counts": report.counts}
    texts = {"json": json.dumps(data, indent=1) + "\n", "html": render_page(report), "prom": render_metrics(report)}
    paths = {kind: directory / f"verify.{kind}" for kind in texts}
    try:
        for kind, text in texts.items():
            replace_text(paths[kind], text)
    except OSError as error:
        raise NpuopsError(
            f"The report cannot be written to {directory}: {error.strerror}", "Set verify_report_dir to another place."
        ) from None
    return {kind: str(path) for kind, path in paths.items()}
