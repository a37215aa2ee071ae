"""The closing summary, from the outcome that each part of the run leaves on its hosts."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .._ansible.internals import command_line_playbooks
from .._inventory.selection import started_playbooks

_TITLES = {
    "control_plane": "Control plane",
    "etcd_maintenance": "etcd's space",
    "worker_labels": "Labels",
    "volcano_sizing": "Volcano",
    "mindcluster_sizing": "MindCluster",
    "htcondor_slots": "HTCondor slots",
    "htcondor_negotiator": "HTCondor negotiator",
}
_MOST_LINES = 60


def summarise(outcomes_of_hosts: Iterable[Mapping[str, Any]]) -> tuple[str, list[str]]:
    """Return the text, and the problems. What several hosts report alike is said once."""
    outcomes = [*by_part.items() for by_part in outcomes_of_hosts]
    outcomes.sort(key=lambda named: named[0])
    text = []
    for part, title in _TITLES.items():
        own = [outcome for name, outcome in outcomes if name.startswith(part)]
        lines = list(dict.fromkeys(line for outcome in own for line in outcome["lines"]))
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more lines, which the tasks above show"]
        if own:
            text.append(f"{title}: {'changed' if any(outcome['changed'] for outcome in own) else 'no change'}")
            text += [f"  {row}" for line in lines for row in line.splitlines()]
    problems = dict.fromkeys(problem for name, outcome in outcomes for problem in outcome["problems"])
    return "\n".join(text) or "Nothing was selected.", list(problems)


def next_command(variables: Mapping[str, Any], playbook: str, **extra: str) -> str:
    """Return the command for another of our playbooks, with this run's inventory, as the user names playbooks."""
    by_file = all(Path(name).suffix == ".yml" and Path(name).is_file() for name in command_line_playbooks())
    words = ["ansible-playbook", f"{playbook}.yml" if by_file and started_playbooks() else f"npuops.cluster.{playbook}"]
    for source in variables.get("ansible_inventory_sources", ()):
        words += ["-i", source]
    for name, value in extra.items():
        words += ["-e", f"{name}={shlex.quote(value)}"]
    return f"{shlex.join(words)}  # with this run's other options"
