"""Turn the sizing plan into each host's requests, and into what kubeadm must be told."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ...module_utils._change.edit import API_SERVER
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.quantity import millicores
from .._definitions.fixed_flags import is_fixed
from .._definitions.manifest import Resources
from .._definitions.request import Request, parse_request
from .._kube.api import Json
from .._planning.hosts import Host
from .._planning.kubeadm import our_flags, recorded_originals
from .._planning.plan import Plan, Target
from .._planning.value import RELEASED


def requests_of(plan: Plan, host: Host, components: Collection[str]) -> dict[str, Request]:
    targets = filter(None, (plan.target(component, host.name) for component in components))
    return {target.component: parse_request(target.flags, target.resources) for target in targets}


def lasting(target: Target) -> Request:
    """Return what kubeadm must repeat after an upgrade, which a value that goes back to its original is not."""
    kept = replace(target, values=tuple(value for value in target.values if value.reason != RELEASED))
    return parse_request(kept.flags, kept.resources)


def common_flags(plan: Plan, components: Collection[str]) -> tuple[dict[str, dict[str, list[str]]], list[str]]:
    """Return the flags for kubeadm's configuration, which is one for all masters, and a line for each that differs."""
    common, lines = {}, []
    for component in components:
        each = [lasting(target).flags for target in plan.targets if target.component == component]
        names = dict.fromkeys(name for flags in each for name in flags if not is_fixed(component, name))
        same = [name for name in names if all(flags.get(name) == each[0].get(name) for flags in each)]
        common[component] = {name: list(each[0][name]) for name in same}
        differing = [name for name in names if name not in same]
        lines += [f"--{name} differs between hosts, so an upgrade will not keep it." for name in differing]
    return common, lines


def common_resources(plan: Plan, components: Collection[str]) -> dict[str, Resources]:
    """Return each component's resources on the master where it asks for the least CPU, which fit on all."""

    def cpu(resources: Resources) -> int:
        return millicores(resources.get("requests", {}).get("cpu") or 0)

    each = {name: [lasting(one).resources for one in plan.targets if one.component == name] for name in components}
    return {name: least for name, found in each.items() if (least := min(found, key=cpu, default=None))}


def released_flags(plan: Plan, component: str, config_map: Json, leaving: Collection[str]) -> dict[str, list[str]]:
    """Return the originals of our flags in kubeadm's configuration that no master will have after this run.

    `leaving` are the hosts that this run tunes.
    """
    after = [
        {**machine.static_pods[component].flags, **(target.flags if target and machine.host in leaving else {})}
        for machine in plan.cluster.machines
        if component in machine.static_pods
        for target in [plan.target(component, machine.host)]
    ]
    return {
        name: recorded_originals(config_map)[component][name]
        for name, values in our_flags(config_map).get(component, {}).items()
        if after and all(flags.get(name) != next(reversed(values), None) for flags in after)
    }


def missing_manifest(
    host: Host, component: str, peers: Sequence[Host], overrides: Mapping[str, object]
) -> NpuopsError | None:
    """Say why a host that has no manifest for a component cannot be passed over.

    One that runs in some other way, or on other hosts, can be, if no value is asked of it. The API server never can.
    """
    # Where the other masters have a static pod, a unit that does not run is a package's leftover.
    is_leftover = host.is_unit(component) and not host.pods[component]["process"]
    is_leftover &= any(component in peer.pods and not peer.is_unit(component) for peer in peers)
    if component in host.pods and not is_leftover:
        return None
    cause = f"It has no manifest of {component} in {host.manifest_dir}, and no unit {component}.service that starts it"
    is_missing = component not in host.running and any(component in peer.pods for peer in peers)
    if component == API_SERVER or is_missing or is_leftover:
        return NpuopsError(
            cause,
            "Put it back, or correct npuops_manifest_dir or the inventory. "
            f"To change the other hosts first, use --limit '!{host.name}'.",
        )
    if given := [name for name, value in overrides.items() if value]:
        return NpuopsError(
            f"{cause}, so {' and '.join(given)} cannot be applied", f"Set those values in {component}'s service."
        )
    return None
