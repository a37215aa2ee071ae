"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import jinja2

from ...module_utils._etcd.plan import NEAR_QUOTA
from ...module_utils._host.text import human_bytes
from . import words
from .report import LEVELS, Budget, Member, Report, Worker

Part = tuple[str, int, str]  # of a bar: its colour's class, its size and its label

_COLOURS = 9  # page.css has the classes c0 to c8


def render_page(report: Report) -> str:
    components = dict.fromkeys(usage.name for budget in report.masters for usage in budget.components)
    colours = {name: f"c{index % _COLOURS}" for index, name in enumerate(components)}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html.j2").render(
        report=report,
        words=words,
        colours=colours,
        cpu_parts=partial(_cpu_parts, colours),
        space_parts=_space_parts,
        fleet_figures=_fleet_figures,
        fleet_versions=_fleet_versions,
        gravest_first=_gravest_first,
    )


def _cpu_parts(colours: Mapping[str, str], budget: Budget) -> list[Part]:
    parts = [(colours[usage.name], usage.reserved, usage.name) for usage in budget.components]
    parts.append(("other", budget.other_requests, "other pods"))
    return [(kind, size, f"{name}: {words.cores(size)}") for kind, size, name in parts]


def _space_parts(member: Member) -> list[Part]:
    size, free = member.size or 0, member.reclaimable or 0
    used = "fault" if member.quota and size >= NEAR_QUOTA * member.quota else "c1"
    return [(used, size - free, f"in use: {human_bytes(size - free)}"), ("free", free, f"free: {human_bytes(free)}")]


def _fleet_figures(product: str, workers: list[Worker]) -> str:
    figures = zip(words.FLEET_HEADER[1:], words.fleet_row(product, workers)[1:], strict=True)
    return ", ".join(
        f"{heading.lower()}: {figure}" for heading, figure in figures if figure not in ("0", words.UNKNOWN)
    )


def _fleet_versions(workers: list[Worker]) -> str:
    versions = {
        "accelerator-type": words.spread(worker.accelerator_type for worker in workers),
        "kubelet": words.spread(worker.kubelet for worker in workers),
        "driver": words.spread(worker.driver for worker in workers),
    }
    return " · ".join(f"{name} {text}" for name, text in versions.items() if text != words.UNKNOWN)


def _gravest_first(workers: list[Worker]) -> list[Worker]:
    return sorted(workers, key=lambda worker: (*LEVELS, None).index(worker.level))
