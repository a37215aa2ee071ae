"""Variables declare the state: what this collection set earlier is no floor for the plan, unlike what others set."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ...module_utils.quantity import amount, format_amount
from ...module_utils.static_pod.flags import go_integer
from .cluster import Cluster, Component
from .value import RELEASED, Value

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


def without_ours(component: Component, affordable: Iterable[Value] = ()) -> Component:
    """Return it with its originals, except where a value of ours is still within what is `affordable`."""
    values = dict(component.ours)
    for value in affordable:
        key = value.section, value.name
        if key in values and key[1] not in getattr(component.overrides, key[0]):
            values[key] = _lesser(key, present(component, key), value.planned)
    sections = {section: dict(getattr(component, section)) for section in ("flags", "requests", "limits")}
    for (section, name), text in values.items():
        sections[section].pop(name, None)
        if text is not None:
            sections[section][name] = text if section == "flags" else amount(name, text)
    return replace(component, flags=sections["flags"], requests=sections["requests"], limits=sections["limits"])


def _lesser(key: Key, ours: str | None, affordable: str | None) -> str | None:
    if ours is None or affordable is None:
        return affordable
    old, new = (go_integer(text) if key[0] == "flags" else amount(key[1], text) for text in (ours, affordable))
    # To a flag, 0 and below often mean no limit.
    return ours if old is not None and new is not None and 0 < old <= new else affordable


def against(component: Component, values: Iterable[Value]) -> tuple[Value, ...]:
    """Return the values as changes from what the component really has, with those of ours that are released."""
    planned: Mapping[Key, Value] = {(value.section, value.name): value for value in values}
    released = (
        Value(*key, None, _spelt(key, original), RELEASED)
        for key, original in component.ours.items()
        if key not in planned
    )
    every = (*planned.values(), *released)
    return tuple(replace(value, present=present(component, (value.section, value.name))) for value in every)


def _spelt(key: Key, text: str | None) -> str | None:
    return text if text is None or key[0] == "flags" else format_amount(key[1], amount(key[1], text))
