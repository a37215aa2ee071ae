"""Which rows the job benchmark measures, and the table that it prints."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from tests.lab.job_cluster import CARDS_PER_NODE
from tests.lab.job_runs import Step
from tests.lab.job_settings import PROGRAMS
from tests.lab.spec import LabError
from tests.lab.volcano import Shape

# The shape of Volcano's Deployments that goes with each kind of job.
JOBS: Mapping[str, Shape | None] = {"batch": None, "upstream": "upstream", "mindcluster": "vendor"}
SETTINGS = ("stock", "vendor", "site")
COLUMNS = ("start", "restart", "delete", "delete + start")


@dataclass(frozen=True)
class Row:
    job: str
    settings: str

    def __str__(self) -> str:
        return f"{self.job}/{self.settings}"

    @property
    def shape(self) -> Shape | None:
        return JOBS[self.job]

    @property
    def is_baseline(self) -> bool:
        return self.settings != "site"


@dataclass(frozen=True)
class Choice:
    pods: int
    cards: int
    rows: list[Row]
    volcano: Path | None
    applied: Path | None


def choose(variables: Mapping[str, str]) -> Choice:
    """Read the JOBS_ variables, and refuse bad ones before minutes are spent."""
    pods = _count(variables, "JOBS_PODS", 1250)
    cards = _count(variables, "JOBS_CARDS", pods * CARDS_PER_NODE)
    volcano, applied = (_path(variables, name) for name in ("JOBS_VOLCANO", "JOBS_APPLIED"))
    if volcano:
        missing = [name for name in (*PROGRAMS.values(), "*.yaml") if not any(volcano.glob(name))]
        if missing:
            raise LabError(f"{volcano} lacks {', '.join(missing)}. Put Volcano's two programs and its CRDs there.")
    possible = [Row(job, settings) for job in JOBS for settings in SETTINGS if volcano or not JOBS[job]]
    patterns = (variables.get("JOBS_ROWS") or "*").split(",")
    for pattern in patterns:
        if not any(fnmatchcase(str(row), pattern) for row in possible):
            more = "" if volcano else " Set JOBS_VOLCANO for Volcano's rows."
            raise LabError(f"JOBS_ROWS has '{pattern}', which matches none of {', '.join(map(str, possible))}.{more}")
    rows = [row for row in possible if any(fnmatchcase(str(row), pattern) for pattern in patterns)]
    return Choice(pods, cards, rows, volcano, applied)


def _count(variables: Mapping[str, str], name: str, default: int) -> int:
    text = variables.get(name) or str(default)
    if not re.fullmatch(r"[1-9][0-9]*", text):
        raise LabError(f"{name} is '{text}'. Give a whole number above 0, such as {default}.")
    return int(text)


def _path(variables: Mapping[str, str], name: str) -> Path | None:
    return Path(variables[name]).resolve() if variables.get(name) else None


def table(results: Mapping[Row, Mapping[str, Step]]) -> Iterator[str]:
    """Yield the lines. Below each row of site.yml is how many times faster it is than the vendor's table."""
    yield _line("seconds", [*COLUMNS, "429s"])
    for row, steps in results.items():
        seconds = _seconds(steps)
        cells = [f"{seconds[column]:.1f}" if column in seconds else "" for column in COLUMNS]
        yield _line(str(row), [*cells, str(sum(step.rejected for step in steps.values()))])
        if row.settings == "site" and (baseline := results.get(Row(row.job, "vendor"))):
            before = _seconds(baseline)
            ratios = [f"{before[column] / seconds[column]:.1f}x" if column in seconds else "" for column in COLUMNS]
            yield _line("  against vendor", ratios)


def _seconds(steps: Mapping[str, Step]) -> dict[str, float]:
    seconds = {name: step.seconds for name, step in steps.items()}
    return {**seconds, "delete + start": seconds["delete"] + seconds["start"]}


def _line(title: str, cells: list[str]) -> str:
    return (f"{title:<20}" + "".join(f"{cell:>16}" for cell in cells)).rstrip()
