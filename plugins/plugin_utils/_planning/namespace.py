"""What a namespace's LimitRanges and ResourceQuotas allow, counted as Kubernetes counts it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from fractions import Fraction

from ...module_utils._host.quantity import millicores
from .._kube.api import Json, KubeApi
from .cluster import Allowed, Overrides
from .fit import amounts, container_requests, main_container, pod_requests
from .tiers import RESOURCES

# The label of the short-lived pods that try a Node. They take no part in the plan.
PROBE = "npuops.cluster/probe"
_SECTIONS = {"requests": "defaultRequest", "limits": "default"}


def limit_rules(api: KubeApi, namespace: str) -> list[Json]:
    """Return every LimitRange entry about containers or pods."""
    ranges = api.items(f"/api/v1/namespaces/{namespace}/limitranges")
    return [rule for one in ranges for rule in one["spec"].get("limits") or () if rule["type"] in ("Container", "Pod")]


def quotas_of(api: KubeApi, namespace: str) -> list[Json]:
    return list(api.items(f"/api/v1/namespaces/{namespace}/resourcequotas"))


def bounds(rules: Iterable[Json], key: str, resource: str) -> list[int]:
    """Return what each rule sets under a key such as `max`."""
    return [amounts(rule[key])[resource] for rule in rules if resource in rule.get(key, ())]


def with_defaults(spec: Json, rules: list[Json]) -> Json:
    """Return a pod's spec with the requests and limits that it is given when it is created."""
    spec = deepcopy(spec)
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        own = container.get("resources") or {}
        given = {
            "limits": dict(own.get("limits", {})),
            "requests": {**own.get("limits", {}), **own.get("requests", {})},
        }
        for rule in rules:
            for section, key in _SECTIONS.items():
                given[section] = {**rule.get(key, {}), **given[section]}
        container["resources"] = given
    return spec


def usage(spec: Json) -> Counter[str]:
    """Return what a pod takes from a quota, under each name that a quota may use."""

    def as_requests(container: Json) -> Json:
        return {**container, "resources": {"requests": (container.get("resources") or {}).get("limits")}}

    lists = {
        key: [as_requests(container) for container in spec.get(key, ())] for key in ("initContainers", "containers")
    }
    requests, limits = pod_requests(spec), pod_requests({**as_requests(spec), **lists})
    return Counter(
        {
            **requests,
            "count/pods": 1,
            **{f"requests.{resource}": value for resource, value in requests.items()},
            **{f"limits.{resource}": value for resource, value in limits.items()},
        }
    )


def quota_amounts(quantities: Mapping[str, object] | None) -> dict[str, int]:
    return {key: amounts({resource_of(key): value})[resource_of(key)] for key, value in (quantities or {}).items()}


def resource_of(key: str) -> str:
    return key.removeprefix("requests.").removeprefix("limits.")


def counts(quota: Json, spec: Json) -> bool:
    """Say whether a pod is in a quota's scopes."""
    ends = spec.get("activeDeadlineSeconds") is not None
    asks = any(pod_requests(spec)[resource] for resource in RESOURCES)
    facts = {"Terminating": ends, "NotTerminating": not ends, "BestEffort": not asks, "NotBestEffort": asks}
    priority = spec.get("priorityClassName")

    def holds(term: Json) -> bool:
        if term["scopeName"] != "PriorityClass":
            return facts.get(term["scopeName"], False)
        listed = priority in term.get("values", ())
        return bool({"In": listed, "NotIn": not listed, "Exists": priority}.get(term["operator"], not priority))

    terms = [{"scopeName": scope, "operator": "Exists"} for scope in quota["spec"].get("scopes", ())]
    return all(map(holds, [*terms, *quota["spec"].get("scopeSelector", {}).get("matchExpressions", ())]))


def beside_main(spec: Json, name: str) -> Counter[str]:
    """Return the `usage` of the containers that run beside the main one."""
    main = main_container(spec, name)
    sidecars = [one for one in spec.get("initContainers", ()) if one.get("restartPolicy") == "Always"]
    return usage({"containers": [*sidecars, *(one for one in spec["containers"] if one is not main)]})


def allowed(rules: list[Json], spec: Json, name: str, overrides: Overrides) -> dict[str, Allowed]:
    """Return, for each resource, the range in which the main container's request may be computed."""
    own = main_container(spec, name)
    others = beside_main(with_defaults(spec, rules), name)

    def of(resource: str) -> Allowed:
        limit = overrides.limits.get(resource, amounts((own.get("resources") or {}).get("limits")).get(resource))
        # Where several LimitRanges give a default, Kubernetes may take any of them.
        default_limit = min(bounds(rules, "default", resource), default=None)
        unset = resource not in container_requests(own)
        default_request = max(bounds(rules, "defaultRequest", resource), default=0) if unset else 0
        most, least = [default_limit] if limit is None and default_limit else [], [0]
        for rule in rules:
            beside = others if rule["type"] == "Pod" else Counter[str]()
            requests, limits = beside[resource], beside[f"limits.{resource}"]
            most += [bound - max(requests, limits) for bound in bounds([rule], "max", resource)]
            least += [bound - requests for bound in bounds([rule], "min", resource)]
            if ratio := rule.get("maxLimitRequestRatio", {}).get(resource):
                whole = (limit or default_limit or 0) + limits
                least.append(math.ceil(whole / Fraction(millicores(ratio), 1000)) - requests)
        return Allowed(max(least), min(most, default=None), default_request, default_limit or 0)

    return {resource: of(resource) for resource in RESOURCES}
