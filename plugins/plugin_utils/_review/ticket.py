"""The plan as Markdown, for a change ticket."""

import math
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .._inventory.inventory import some
from .model import Change, Restart, RunPlan

_MOST_HOSTS = 12


def render_ticket(plan: RunPlan, kind: str, path: Path, digest: str) -> str:
    cluster = f"Cluster {_text(plan.server)}, {plan.size}. " if plan.server else ""
    deferred = [change for change in plan.changes if change.deferred]
    option = shlex.quote(f"npuops_plan={shlex.quote(str(path))}")
    sections = {
        "Restarts, in order": _restarts(plan.restarts),
        "How to go back": _WAY_BACK if plan.due else [],
        "Refusals": _listed(plan.refusals),
        "Needs attention": _listed(plan.attention),
        "Changes": _changes(plan.due),
        "Left for a run that may restart": _changes(deferred),
        "Files": list(_files(plan.due)),
        "Notes": _listed(plan.notes),
        "To apply": [
            "With the same inventory, tags and variables:",
            "",
            f"    ansible-playbook site.yml -e {option}",
            "",
            *(f"- {name}: {value}" for name, value in plan.options.items()),
        ]
        if plan.due and not plan.refusals
        else [],
    }
    lines = [f"# {kind}", "", f"{cluster}Written {plan.created}. Checksum `{digest[:16]}`.", ""]
    lines += [f"- {_text(line)}" for line in headline(plan)]
    for title, body in sections.items():
        lines += ["", f"## {title}", "", *body] if body else []
    return "\n".join(lines) + "\n"


def headline(plan: RunPlan) -> list[str]:
    lines = [f"REFUSED: this plan cannot be applied, for {_count(len(plan.refusals), 'reason')}."] * bool(plan.refusals)
    if not plan.due:
        return [*lines, "Nothing would change."]
    took = f"{_count(len(plan.restarts), 'restart')}, about {_duration(total_seconds(plan.restarts))} in all"
    lines.append(f"{_count(len(plan.due), 'change')}. {took if plan.restarts else 'Nothing restarts'}.")
    pauses = dict.fromkeys(restart.effect for restart in plan.restarts if "scheduling pauses" in restart.effect.lower())
    return [*lines, *(pauses or ["Scheduling does not pause."]), "Running jobs carry on."]


def total_seconds(restarts: Sequence[Restart]) -> int:
    steps: list[int] = []
    for restart in restarts:
        steps.append(max(restart.seconds, steps.pop() if restart.overlaps and steps else 0))
    return sum(steps)


_WAY_BACK = [
    "- A step that fails is undone by itself, and the run stops there.",
    "- To undo one value later, remove or change its variable, then plan and apply again.",
    "- `ansible-playbook revert.yml` restores every flag and request from before this collection's first run. "
    "It works while the API is down. Labels stay.",
    "- etcd gets a snapshot before its first restart.",
]


def _restarts(restarts: Sequence[Restart]) -> list[str]:
    rows, step = [], 0
    for restart in restarts:
        step += not restart.overlaps
        rows.append(
            (str(step), restart.where, ", ".join(restart.components), _duration(restart.seconds), restart.effect)
        )
    return _table(("Step", "Where", "Restarts", "About", "Meanwhile"), rows)


def _changes(changes: Sequence[Change]) -> list[str]:
    rows = [
        (
            change.component,
            some(hosts, _MOST_HOSTS) if any(hosts) else "the cluster",
            change.setting,
            "unset" if change.present is None else change.present,
            "removed" if change.planned is None else change.planned,
            change.set_by,
            change.reason,
        )
        for change, hosts in _grouped(changes)
    ]
    return _table(("Component", "Where", "Setting", "Now", "Planned", "Set by", "Why"), rows)


def _files(changes: Sequence[Change]) -> Iterator[str]:
    for change, hosts in _grouped(change for change in changes if change.lines):
        yield from (f"{_text(change.setting)} on {_text(some(hosts, _MOST_HOSTS))}:", "")
        yield from (*(f"    {line}" for line in change.lines), "")


def _grouped(changes: Iterable[Change]) -> list[tuple[Change, list[str]]]:
    """Group the hosts that get the same change."""
    groups: dict[str, tuple[Change, list[str]]] = {}
    for change in changes:
        groups.setdefault(repr(replace(change, host="", node="")), (change, []))[1].append(change.host)
    return list(groups.values())


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)] if rows else []
    return [f"| {' | '.join(line)} |" for line in lines]


def _listed(lines: Iterable[str]) -> list[str]:
    return [f"- {_text(line)}" for line in lines]


def _text(text: str) -> str:
    """Keep a user's text from becoming markup. An underscore inside a word is none."""
    return re.sub(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _duration(seconds: int) -> str:
    return f"{seconds} s" if seconds < 120 else f"{math.ceil(seconds / 60)} min"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
