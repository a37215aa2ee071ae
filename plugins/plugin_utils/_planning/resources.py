"""Requests and limits: the tier, then the user's overrides, then the fit to each machine."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.quantity import format_amount
from .._definitions.manifest import API_SERVER
from .cluster import Cluster, Component, Machine, Quota
from .tiers import RESOURCES, Tier, along, furthest
from .value import EXPLICIT, Value, spoken


def static_pod_resources(cluster: Cluster, tier: Tier, machine: Machine, name: str) -> list[Value]:
    fits = {
        resource: (furthest(tier, _fits(cluster, machine, resource)), _fitted_to(machine)) for resource in RESOURCES
    }
    return list(_values(f"{name} on {machine.name}", name, machine.static_pods[name], tier, fits))


def deployment_resources(cluster: Cluster, tier: Tier, name: str) -> list[Value]:
    """Plan a Deployment's resources to fit the smallest machine that it can run on."""
    homes = [machine for machine in cluster.machines if name in _tenants(cluster, machine)]

    def position(home: Machine, resource: str) -> int:
        # A pod is replaced whole: short of one resource, it might find no place again after a change to the other.
        return 0 if _crowded(cluster, home) else furthest(tier, _fits(cluster, home, resource))

    def fit(resource: str) -> tuple[int, str]:
        by_machines = min(
            ((position(home, resource), _fitted_to(home, by_name=True)) for home in homes),
            default=(0, "as no Node that it may run on is large enough"),
        )
        by_quotas = (
            (furthest(tier, _within(cluster, quota)), f"by the ResourceQuota {quota.name}")
            for quota in cluster.quotas
            if quota.resource == resource and name in quota.replicas
        )
        return min([by_machines, *by_quotas], key=lambda found: found[0])

    fits = {resource: fit(resource) for resource in RESOURCES}
    return list(_values(name, name, cluster.deployments[name], tier, fits))


def has_room_for(cluster: Cluster, name: str) -> bool:
    """Return whether some machine can carry that Deployment, as it is, beside everything else."""
    return any(name in _tenants(cluster, machine) and not _crowded(cluster, machine) for machine in cluster.machines)


def _crowded(cluster: Cluster, machine: Machine) -> bool:
    return not all(_fits(cluster, machine, resource)(0) for resource in RESOURCES)


def _computed(name: str, resource: str, position: int) -> int:
    return along(position, resource, lambda tier: tier.request(name, resource))


def _request(name: str, component: Component, resource: str, position: int) -> int:
    overrides = component.overrides
    if resource in overrides.requests:
        explicit = overrides.requests[resource]
        return explicit if explicit is not None else overrides.limits.get(resource, component.limits.get(resource)) or 0
    computed, allowed = _computed(name, resource, position), component.allows(resource)
    computed = min(computed, overrides.limits.get(resource) or computed)
    computed = min(computed, computed if allowed.most is None else allowed.most)
    present = component.request(resource)
    # A LimitRange that came after the pod is no reason by itself to replace it.
    changes = computed > present or resource in overrides.limits
    return max(present, computed, allowed.least if changes else 0)


def _within(cluster: Cluster, quota: Quota) -> Callable[[int], bool]:
    def taken(name: str, position: int) -> int:
        component, resource = cluster.deployments[name], quota.resource
        request = _request(name, component, resource, position)
        if quota.section == "requests":
            return request
        limit = component.overrides.limits.get(resource, component.limits.get(resource))
        return max(limit, request) if limit else component.allows(resource).default_limit

    def fits(position: int, spare: bool) -> bool:
        pods = {name: count + (spare and _overlaps(cluster, name)) for name, count in quota.replicas.items()}
        return quota.left >= sum(count * taken(name, position) for name, count in pods.items())

    return partial(fits, spare=fits(0, spare=True))


def _overlaps(cluster: Cluster, name: str) -> bool:
    """Return whether the new pod may start beside the old one, which needs a leader election."""
    return bool(cluster.deployments[name].elects_leader)


def _tenants(cluster: Cluster, machine: Machine) -> dict[str, Component]:
    """Return the machine's static pods, and each Deployment that can run on it, wherever that runs now."""

    def holds(components: Mapping[str, Component]) -> bool:
        return all(
            sum(_request(name, component, resource, 0) for name, component in components.items())
            <= machine.free(resource)
            for resource in RESOURCES
        )

    guests = {
        name: component
        for name, component in cluster.deployments.items()
        if name in machine.admits and holds({**machine.static_pods, name: component})
    }
    return {**machine.static_pods, **guests}


def _fits(cluster: Cluster, machine: Machine, resource: str) -> Callable[[int], bool]:
    tenants = _tenants(cluster, machine)
    kept_clear = {API_SERVER: machine.api_server_memory()} if resource == "memory" else {}

    # Where another machine keeps room for it too, the new pod can start there.
    twice = {
        name
        for name in tenants.keys() & cluster.deployments.keys()
        if _overlaps(cluster, name) and sum(name in _tenants(cluster, other) for other in cluster.machines) == 1
    }

    def fits(position: int, spare: bool) -> bool:
        return machine.room(resource) >= sum(
            max(_request(name, component, resource, position), kept_clear.get(name, 0))
            * (1 + (spare and name in twice))
            for name, component in tenants.items()
        )

    return partial(fits, spare=fits(0, spare=True))


def _fitted_to(machine: Machine, by_name: bool = False) -> str:
    if not machine.node:
        return "as this host is not a Node, so its size is unknown"
    kind = "master" if API_SERVER in machine.static_pods else "node"
    jobs = " that also runs NPU jobs" if machine.runs_jobs else ""
    return f"on {f'{machine.name}, a' if by_name else 'this'} {machine.cores}-core {kind}{jobs}"


def _values(
    subject: str, name: str, component: Component, tier: Tier, fits: Mapping[str, tuple[int, str]]
) -> Iterator[Value]:
    overrides = component.overrides
    for resource, (position, where) in fits.items():
        wanted = 0 if component.is_unit and resource != "cpu" else tier.request(name, resource)
        request = _request(name, component, resource, position)
        present, limit = component.requests.get(resource), component.limits.get(resource)

        # A request that is already implied is not worth a restart to write down.
        allowed = component.allows(resource)
        implied = present is None and request == component.request(resource) and resource not in overrides.limits
        if resource in overrides.requests:
            yield _value("requests", resource, present, overrides.requests[resource], EXPLICIT)
        elif wanted and request and not implied:
            reason = f"{tier}: {spoken(resource, wanted)}"
            if request == allowed.least > max(component.request(resource), _computed(name, resource, position)):
                reason += f"; raised to {spoken(resource, request)} by the namespace's LimitRange"
            elif request > wanted:
                reason += "; the present value is higher, and is kept"
            elif request < wanted and request == overrides.limits.get(resource):
                reason += "; held to your limit"
            elif allowed.most is not None and allowed.most <= request < wanted:
                reason += f"; held to {spoken(resource, request)} by the namespace's LimitRange"
            elif request < wanted and request > _computed(name, resource, position):
                reason += f"; left at {spoken(resource, request)} {where}"
            elif request < wanted:
                reason += f"; fitted to {spoken(resource, request)} {where}"
            yield _value("requests", resource, present, request, reason)

        if resource in overrides.limits:
            explicit = overrides.limits[resource]
            if explicit is not None and explicit < request:
                raise NpuopsError(
                    f"{overrides.variable} gives {subject} a {resource} limit of {format_amount(resource, explicit)}, "
                    f"below its request of {format_amount(resource, request)}",
                    f"Raise the limit, or set a lower requests.{resource} in the same variable.",
                )
            yield _value("limits", resource, limit, explicit, EXPLICIT)
        elif limit and (wanted or resource in overrides.requests):
            yield _value("limits", resource, limit, max(limit, request), "a limit stays, but never below its request")


def _value(section: str, resource: str, present: int | None, planned: int | None, reason: str) -> Value:
    before, after = (None if value is None else format_amount(resource, value) for value in (present, planned))
    return Value(section, resource, before, after, reason)
