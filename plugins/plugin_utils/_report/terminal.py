"""The report as a few short tables."""

import re

from ...module_utils._host.text import table
from .._inventory.inventory import some
from . import words
from .report import Finding, Report

_MOST_FINDINGS = 25
# A Node's version string is the Node's to choose, escape sequences included.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def render_text(report: Report) -> str:
    cpu = [(budget.name, *words.cpu_row(usage)) for budget in report.masters for usage in budget.components]
    rejected = [(budget.name, words.rejections(budget)) for budget in report.masters if budget.rejected is not None]
    tables = (
        (("CPU in cores", *words.CPU_HEADER), cpu),
        (("API server", "Requests since it started"), rejected),
        (words.ETCD_HEADER, [words.etcd_row(member) for member in report.etcd]),
        (words.FLEET_HEADER, [words.fleet_row(*entry) for entry in report.fleet.items()]),
    )
    lines = [*words.backup(report), *report.notes, f"{report.verdict}: {words.tally(report)}.", *words.not_read(report)]
    lines += map(_line, report.findings[:_MOST_FINDINGS])
    if len(report.findings) > _MOST_FINDINGS:
        lines.append(f"The page and the JSON file have {len(report.findings) - _MOST_FINDINGS:,} more.")
    return _CONTROL.sub("?", "\n\n".join([*(table(header, rows) for header, rows in tables if rows), "\n".join(lines)]))


def _line(finding: Finding) -> str:
    where = f" on {some(finding.where)}" if finding.where else ""
    return f"{finding.level.upper():<8}{finding.subject}{where}: {finding.text}"
