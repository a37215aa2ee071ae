"""Let the plan lower a value that this collection set, but never one that somebody else set."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ...module_utils._host.flags import go_integer
from ...module_utils._host.quantity import amount, format_amount
from .cluster import Cluster, Component
from .value import RELEASED, Value

_HELD = "set by an earlier run. A new pod there, or an inventory with fewer workers, does not lower it"

Key = tuple[str, str]  # a section, and a name in it
# Is given a component's name, its host if it is a static pod, and the component.
Rewrite = Callable[[str, str | None, Component], Component]


def rewritten(cluster: Cluster, rewrite: Rewrite) -> Cluster:
    machines = tuple(
        replace(one, static_pods={name: rewrite(name, one.host, pod) for name, pod in one.static_pods.items()})
        for one in cluster.machines
    )
    deployments = {name: rewrite(name, None, part) for name, part in cluster.deployments.items()}
    return replace(cluster, machines=machines, deployments=deployments)


def present(component: Component, key: Key) -> str | None:
    section, name = key
    if section == "flags":
        return component.flags.get(name)
    size = getattr(component, section).get(name)
    return None if size is None else format_amount(name, size)


def without_ours(component: Component) -> Component:
    """Return it as it would be had this collection set nothing."""
    sections = {section: dict(getattr(component, section)) for section in ("flags", "requests", "limits")}
    for (section, name), text in component.ours.items():
        sections[section].pop(name, None)
        if text is not None:
            sections[section][name] = text if section == "flags" else amount(name, text)
    return replace(component, flags=sections["flags"], requests=sections["requests"], limits=sections["limits"])


def settled(component: Component, least: Iterable[Value], most: Iterable[Value]) -> tuple[Value, ...]:
    """Return the planned values as changes from what the component really has.

    They are those of `least`, but a value of ours is lowered no further than to that of `most`.
    """
    planned = {(value.section, value.name): value for value in least}
    upper = {(value.section, value.name): value for value in most}
    for key, original in component.ours.items():
        low = planned.setdefault(key, Value(*key, None, _spelt(key, original), RELEASED))
        ours, high = present(component, key), upper.get(key, low)
        if low.planned not in (ours, high.planned):
            sizes = [_size(key, text) for text in (low.planned, ours, high.planned)]
            if ours == high.planned or sizes[0] < sizes[1] <= sizes[2]:
                planned[key] = replace(high, planned=ours, reason=_HELD)
            elif sizes[0] < sizes[2] < sizes[1]:
                planned[key] = high
    return tuple(replace(value, present=present(component, key)) for key, value in planned.items())


def _size(key: Key, text: str | None) -> int:
    return (go_integer(text) if key[0] == "flags" or text is None else amount(key[1], text)) or 0


def _spelt(key: Key, text: str | None) -> str | None:
    return text if text is None or key[0] == "flags" else format_amount(key[1], amount(key[1], text))
