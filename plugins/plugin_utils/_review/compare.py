"""Whether a run would do exactly what a saved plan says."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ...module_utils._host.errors import NpuopsError
from .._inventory.inventory import some
from .model import Change, RunPlan

_MOST_LINES = 20
# Returns what a setting is now, for a change that is no longer due. Raises LookupError if this run has not read it.
Present = Callable[[Change], str | None]


def check_cluster(saved: RunPlan, path: Path, cluster: str | None, server: str | None) -> None:
    if saved.cluster and cluster and saved.cluster != cluster:
        raise NpuopsError(
            f"The plan {path} is for another cluster: {saved.server}, whose kube-system has the UID {saved.cluster}. "
            f"The cluster at {server} has {cluster}",
            "Check npuops_plan and the inventory. Nothing was changed.",
        )


def check_plan(saved: RunPlan, path: Path, now: RunPlan, present: Present) -> None:
    """Fail if the run differs from the saved plan. A change that is already made is no difference."""
    check_cluster(saved, path, now.cluster, now.server)
    lines = differences(saved, now, present)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more differences"]
    if lines:
        raise NpuopsError(
            f"This run differs from the plan {path}:\n" + "\n".join(f"- {line}" for line in lines),
            "It stops here. Undo that, or write a new plan with plan.yml and have it reviewed.",
        )


def differences(saved: RunPlan, now: RunPlan, present: Present) -> list[str]:
    """List the differences. Hosts that differ in the same way share a line."""
    hosts: dict[tuple[str, str], list[str]] = {}
    for change, text in _of_changes(saved, now, present):
        hosts.setdefault((change.component, f"{change.setting} {text}"), []).append(change.host)
    return [
        *(
            f"{name} is {value}, and was {saved.options[name]} in the plan"
            for name, value in now.options.items()
            if saved.options.get(name, value) != value
        ),
        *(
            f"{component}{f' on {some(names)}' if any(names) else ''}: {text}"
            for (component, text), names in hosts.items()
        ),
    ]


def _of_changes(saved: RunPlan, now: RunPlan, present: Present) -> Iterator[tuple[Change, str]]:
    approved = {change.key: change for change in saved.due}
    for change in now.due:
        planned = approved.pop(change.key, None)
        if planned is None:
            yield change, f"would go from {_said(change.present)} to {_said(change.planned)}, which is not in the plan"
        elif planned.planned != change.planned:
            yield change, f"would become {_said(change.planned)} ({change.reason}), and not {_said(planned.planned)}"
        elif planned.present != change.present:
            yield change, f"is now {_said(change.present)}, and was {_said(planned.present)} in the plan"
        elif change.disrupts and change.disrupts != planned.disrupts:
            yield change, f"would now disrupt otherwise: {change.disrupts}"
    for planned in approved.values():
        try:
            if (value := present(planned)) != planned.planned:
                yield planned, f"would stay {_said(value)}, and the plan makes it {_said(planned.planned)}"
        except LookupError:
            yield planned, "is in the plan, and not in this run: check the inventory, the tags and --limit"


def _said(value: str | None) -> str:
    return "unset" if value is None else value or "empty"
