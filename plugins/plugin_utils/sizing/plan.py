"""One plan for the API server, etcd and Volcano."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...module_utils.text import table
from .cluster import Cluster, Note
from .flags import flag_notes, planned_flags
from .resources import static_pod_resources, volcano_resources
from .tiers import CONTROLLERS, SCHEDULER, STATIC_PODS, VOLCANO, Tier, tier_for
from .value import Value

STOPS_FIRST = {
    SCHEDULER: "its old pod stops first: scheduling pauses until the new one is up, and running jobs carry on",
    CONTROLLERS: "its old pod stops first: new jobs wait until the new one is up, and running jobs carry on",
}


@dataclass(frozen=True)
class Target:
    """One component in one place. Volcano has neither host nor node."""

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
        """None where that host has no such static pod, or the Deployment is absent."""
        return next((target for target in self.targets if (target.component, target.host) == (component, host)), None)

    def table(self, components: Collection[str] = (*STATIC_PODS, *VOLCANO)) -> str:
        """Hosts that agree on a value share its row."""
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
    tier = tier_for(cluster.cards)
    targets = tuple(_targets(cluster, tier))
    pauses = [
        (target.component, f"{target.component} shows no leader election, so {STOPS_FIRST[target.component]}.")
        for target in targets
        if target.component in VOLCANO and target.changes and not cluster.volcano[target.component].elects_leader
    ]
    return Plan(cluster, tier, targets, (*flag_notes(cluster, tier), *cluster.notes, *pauses))


def _targets(cluster: Cluster, tier: Tier) -> Iterator[Target]:
    for name in STATIC_PODS:
        for machine in cluster.machines:
            if machine.host and name in machine.static_pods:
                values = planned_flags(cluster, tier, machine, name) + static_pod_resources(
                    cluster, tier, machine, name
                )
                yield Target(name, machine.host, machine.node, tuple(values))
    for name in cluster.volcano:
        yield Target(name, None, None, tuple(volcano_resources(cluster, tier, name)))
