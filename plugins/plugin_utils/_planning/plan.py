"""The planned flags and resources of every component."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...module_utils._host.text import table
from .._components.table import COMPONENTS, DEPLOYMENTS, STATIC_PODS
from .cluster import Cluster, Component, Note
from .declared import rewritten, settled, without_ours
from .flags import flag_notes, planned_flags
from .resources import deployment_resources, has_room_for, static_pod_resources
from .tiers import Tier, tier_for
from .value import EXPLICIT, Value


def stops_first(component: str) -> str:
    return f"its old pod stops first: {DEPLOYMENTS[component].pause} until the new one is up, and running jobs carry on"


@dataclass(frozen=True)
class Target:
    """One component in one place. A Deployment has neither host nor node."""

    component: str
    host: str | None
    node: str | None
    values: tuple[Value, ...]

    @property
    def flags(self) -> dict[str, str | None]:
        """As static_pod_patch takes them."""
        return {value.name: value.planned for value in self.values if value.section == "flags"}

    @property
    def resources(self) -> dict[str, dict[str, str | None]]:
        """As static_pod_patch, or a strategic merge patch, takes them."""
        resources: dict[str, dict[str, str | None]] = {}
        for value in self.values:
            if value.section != "flags":
                resources.setdefault(value.section, {})[value.name] = value.planned
        return resources

    @property
    def changes(self) -> list[Value]:
        return [value for value in self.values if value.changes]


@dataclass(frozen=True)
class Plan:
    cluster: Cluster
    tier: Tier
    targets: tuple[Target, ...]
    notes: tuple[Note, ...]

    def target(self, component: str, host: str | None = None) -> Target | None:
        """Return a component's plan on a host, or None if it does not run there."""
        return next((target for target in self.targets if (target.component, target.host) == (component, host)), None)

    def table(self, components: Collection[str] = tuple(COMPONENTS)) -> str:
        """Return the plan as a table. Hosts with the same value share a row."""
        places: dict[tuple[str, Value], list[str]] = {}
        for target in self.targets:
            for value in target.values if target.component in components else ():
                places.setdefault((target.component, value), []).append(target.host or "Deployment")
        rows = [
            (
                component,
                ", ".join(hosts),
                value.label,
                value.present or "-",
                (value.planned or "removed") if value.changes else "same",
                value.reason,
            )
            for (component, value), hosts in places.items()
        ]
        lines = [f"Plan for {self.cluster.cards:,} cards ({self.tier})"]
        if self.cluster.cards > self.tier.serves_up_to:
            lines.append("That is past the largest tier and Kubernetes' 5,000 nodes: override what needs more.")
        if rows:
            lines.append(table(("COMPONENT", "WHERE", "SETTING", "NOW", "PLAN", "WHY"), rows))
        return "\n".join([*lines, *(note for component, note in self.notes if component in components)])


def make_plan(cluster: Cluster) -> Plan:
    """Plan as if this collection had set nothing yet, so that a removed override or a smaller size takes effect.

    A pod that has come to a master, or an inventory with fewer workers than the cluster, must not restart anything.
    So a value of ours stays while a second plan, which overlooks those two, would give as much.
    """
    basis = rewritten(cluster, lambda _name, _host, component: without_ours(component))
    machines = tuple(replace(machine, guests={}) for machine in basis.machines)
    roomy = replace(basis, machines=machines, cards=max(cluster.cards, cluster.cards_of_nodes))
    tier = tier_for(cluster.cards)
    targets = tuple(
        replace(least, values=settled(component_at(cluster, least), least.values, most.values))
        for least, most in zip(_targets(basis), _targets(roomy), strict=True)
    )
    pauses = [
        (target.component, f"{target.component} shows no leader election, so {stops_first(target.component)}.")
        for target in targets
        if not target.host and target.changes and not cluster.deployments[target.component].elects_leader
    ]
    return Plan(cluster, tier, targets, (*flag_notes(basis, tier), *cluster.notes, *pauses))


def component_at(cluster: Cluster, target: Target) -> Component:
    pods = (machine.static_pods for machine in cluster.machines if target.host and machine.host == target.host)
    return next(pods, cluster.deployments)[target.component]


def _targets(cluster: Cluster) -> Iterator[Target]:
    tier = tier_for(cluster.cards)
    for name in STATIC_PODS:
        for machine in cluster.machines:
            if machine.host and name in machine.static_pods:
                flags = planned_flags(cluster, tier, machine, name)
                yield Target(
                    name, machine.host, machine.node, (*flags, *static_pod_resources(cluster, tier, machine, name))
                )
    for name in cluster.deployments:
        flags = planned_flags(cluster, tier, None, name)
        if not has_room_for(cluster, name):  # a new flag replaces its pod, which might find no place again
            flags = [value for value in flags if value.reason == EXPLICIT]
        yield Target(name, None, None, (*flags, *deployment_resources(cluster, tier, name)))
