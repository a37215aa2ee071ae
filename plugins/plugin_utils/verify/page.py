"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ...module_utils.etcd.plan import NEAR_QUOTA
from ...module_utils.text import human_bytes
from ..inventory import some
from ..sizing.tiers import STATIC_PODS, VOLCANO
from . import words
from .report import DRIFT, FAULT, LEVELS, Budget, Finding, Member, Report, Worker

_COLOURS = {name: f"c{index}" for index, name in enumerate((*STATIC_PODS, *VOLCANO))}
_FINDINGS_IN_VIEW = 12
_HOSTS_IN_VIEW = 4


class Markup(str):
    """Text that is HTML already. Every other string is escaped on its way into the page."""


def tag(element: str, /, *children: str, **attributes: str) -> Markup:
    written = "".join(f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f"<{element}{written}>" if element == "meta" else f"<{element}{written}>{inner}</{element}>")


def render_page(report: Report) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("title", f"{report.verdict}: NPU cluster report"),
        tag("style", Markup(Path(__file__).with_name("page.css").read_text())),
    )
    sections = (
        _header(report),
        _attention(report.findings),
        _cpu(report),
        _etcd(report),
        _fleet(report),
        _plan(report),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', *sections), lang='en')}\n"


def _header(report: Report) -> Markup:
    level = next((level for level in (FAULT, DRIFT) if report.counts[level]), "ok")
    size = f"{report.cards:,} cards, tier {report.tier:,}" if report.cards is not None else None
    about = filter(None, (report.server, size, report.generated.replace("T", " ").replace("Z", " UTC")))
    title = tag("h1", report.verdict, tag("span", words.tally(report)))
    return tag("header", title, *(tag("p", line) for line in (" · ".join(about), *report.notes)), class_=level)


def _section(title: str, explanation: str, *content: str) -> Markup:
    return tag("section", tag("h2", title), tag("p", explanation, class_="hint"), *content) if content else Markup()


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], class_: str = "") -> Markup:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    heading = tag("thead", tag("tr", *(tag("th", cell) for cell in header)))
    return tag("div", tag("table", heading, tag("tbody", *body), class_=class_), class_="scroll")


def _attention(findings: list[Finding]) -> Markup:
    first, rest = findings[:_FINDINGS_IN_VIEW], findings[_FINDINGS_IN_VIEW:]
    more = tag("details", tag("summary", f"{len(rest):,} more"), tag("ul", *map(_finding, rest))) if rest else ""
    return tag("section", tag("h2", "Needs attention"), tag("ul", *map(_finding, first)), more) if first else Markup()


def _finding(finding: Finding) -> Markup:
    where: str = some(finding.where, _HOSTS_IN_VIEW)
    if len(finding.where) > _HOSTS_IN_VIEW:
        where = tag("details", tag("summary", where), ", ".join(finding.where))
    place = tag("div", tag("b", finding.subject), tag("div", where, class_="hint"))
    return tag("li", tag("span", finding.level, class_=f"badge {finding.level}"), place, tag("div", finding.text))


def _bar(whole: int, parts: Iterable[tuple[str, int, str]]) -> Markup:
    """`parts` are a class, an amount and what it is."""
    parts = [part for part in parts if part[1]]
    pieces = (
        tag("i", class_=kind, title=what, style=f"width:{size / max(whole, 1):.2%}") for kind, size, what in parts
    )
    label = "; ".join(what for _kind, _size, what in parts)
    return tag("div", *pieces, class_="bar", role="img", aria_label=label)


def _key(kind: str, text: str) -> Markup:
    return tag("span", tag("i", class_=f"key {kind}"), text, class_="keyed")


def _cpu(report: Report) -> Markup:
    return _section(
        "CPU on each master",
        "In cores. A request reserves room and sets a share for when all pods are busy; it never caps. "
        "A limit caps, even on an idle host: throttled is how often it did.",
        *([tag("div", *map(_budget, report.masters), class_="cards")] if report.masters else []),
    )


def _budget(budget: Budget) -> Markup:
    parts = [(_COLOURS[usage.name], usage.request, usage.name) for usage in budget.components]
    parts.append(("other", budget.other_requests, "other pods"))
    taken = sum(size for _kind, size, _what in parts)
    rows = [(_key(_COLOURS[usage.name], usage.name), *words.cpu_row(usage)[1:]) for usage in budget.components]
    rows.append((_key("other", "other pods"), words.cores(budget.other_requests), "", "", ""))
    return tag(
        "article",
        tag(
            "h3", budget.name, tag("span", f"{words.cores(taken)} of {words.cores(budget.allocatable)} cores requested")
        ),
        _bar(
            max(budget.allocatable, taken), ((kind, size, f"{what}: {words.cores(size)}") for kind, size, what in parts)
        ),
        _table(words.CPU_HEADER, rows, "figures"),
        tag("p", f"API requests: {words.rejections(budget)}", class_="hint") if words.rejections(budget) else "",
    )


def _etcd(report: Report) -> Markup:
    rows = [(*words.etcd_row(member)[:2], _space(member), *words.etcd_row(member)[2:]) for member in report.etcd]
    keys = tag("span", _key("c1", "in use"), _key("free", "a defrag would free"))
    header = (*words.ETCD_HEADER[:2], keys, *words.ETCD_HEADER[2:])
    explanation = "The whole file counts against the quota, free pages included. One full member stops all writes."
    return _section("etcd's space", explanation, *([_table(header, rows, "space")] if rows else []))


def _space(member: Member) -> Markup:
    size, free = member.size or 0, member.reclaimable or 0
    used = "fault" if member.quota and size >= NEAR_QUOTA * member.quota else "c1"
    parts = [(used, size - free, f"in use: {human_bytes(size - free)}"), ("free", free, f"free: {human_bytes(free)}")]
    return _bar(max(member.quota or 0, size), parts)


def _fleet(report: Report) -> Markup:
    return _section(
        "Fleet by product",
        "One square for each worker, coloured by its gravest finding. Point at one for its name.",
        *(_product(*entry) for entry in report.fleet.items()),
    )


def _product(product: str, workers: list[Worker]) -> Markup:
    _name, *figures = words.fleet_row(product, workers)
    counts = ", ".join(
        f"{heading.lower()}: {figure}"
        for heading, figure in zip(words.FLEET_HEADER[1:], figures, strict=True)
        if figure not in ("0", words.UNKNOWN)
    )
    facts = {
        "accelerator-type": words.spread(worker.accelerator_type for worker in workers),
        "kubelet": words.spread(worker.kubelet for worker in workers),
        "driver": words.spread(worker.driver for worker in workers),
    }
    gravest_first = sorted(workers, key=lambda worker: (*LEVELS, None).index(worker.level))
    squares = (tag("i", class_=worker.level or "ok", title=worker.name) for worker in gravest_first)
    return tag(
        "article",
        tag("h3", product, tag("span", counts)),
        tag("div", *squares, class_="squares"),
        tag("p", " · ".join(f"{name} {text}" for name, text in facts.items() if text != words.UNKNOWN), class_="hint"),
    )


def _plan(report: Report) -> Markup:
    rows = [(s.component, s.where, s.name, s.present or "-", s.planned or "-", s.reason) for s in report.plan]
    listing = _table(("Component", "Where", "Setting", "Now", "Plan", "Why"), rows)
    return tag("section", tag("details", tag("summary", "The plan, with its reasons"), listing)) if rows else Markup()
