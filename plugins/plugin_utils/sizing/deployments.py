"""Reads the Deployments, and what their namespaces allow, into what the plan is computed from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils.errors import NpuopsError
from ..components.table import DEPLOYMENTS, of_role
from ..kube.api import Json, KubeApi
from ..kube.selectors import UNFINISHED, matches
from ..volcano.deployment import Deployment
from .cluster import Component, Overrides, Quota
from .environment import component_of
from .fit import pod_spec
from .namespace import (
    PROBE,
    allowed,
    beside_main,
    counts,
    quota_amounts,
    quotas_of,
    resource_of,
    usage,
    with_defaults,
)
from .tiers import RESOURCES


def find_deployments(api: KubeApi, role: str, namespace: str) -> dict[str, Deployment]:
    """Return those of a role's Deployments that exist, by component. Helm puts the release's name in theirs."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", namespace):
        raise NpuopsError(f"{role}_namespace is '{namespace}'", "Give the name of a namespace.")
    deployments = list(api.items(f"/apis/apps/v1/namespaces/{namespace}/deployments"))
    found = {}
    for name in of_role(role):
        named = [one for one in deployments if one["metadata"]["name"] == name]
        candidates = named or [one for one in deployments if is_part(one, name)]
        if len(candidates) > 1:
            names = ", ".join(one["metadata"]["name"] for one in candidates)
            raise NpuopsError(
                f"The namespace {namespace} has several Deployments that could be {name}: {names}",
                "Remove the label `app` from those that are not, or delete them.",
            )
        if candidates:
            found[name] = Deployment(name, candidates[0])
    return found


def is_part(deployment: Json, name: str) -> bool:
    metadata = deployment["metadata"]
    return metadata["name"] == name or (metadata.get("labels") or {}).get("app") in DEPLOYMENTS[name].apps


def read_deployment(deployment: Deployment, rules: list[Json], overrides: Overrides) -> Component:
    return replace(
        component_of(deployment.container, {}, overrides),
        elects_leader=deployment.elects_leader,
        allowed=allowed(rules, pod_spec(deployment.body), deployment.component, overrides),
        ours=deployment.ours(),
        expanded={},
    )


def read_quotas(api: KubeApi, namespace: str, found: Mapping[str, Deployment], rules: list[Json]) -> Iterator[Quota]:
    """Count our components by their Deployments, and not by their pods, so that a rollout does not move the plan."""
    quotas = quotas_of(api, namespace)
    selectors = [deployment.body["spec"]["selector"] for deployment in found.values()]
    pods = f"/api/v1/namespaces/{namespace}/pods"
    others = [
        pod["spec"]
        for pod in (api.items(pods, fieldSelector=UNFINISHED, labelSelector=f"!{PROBE}") if quotas else ())
        if not any(matches(selector, pod["metadata"].get("labels") or {}) for selector in selectors)
    ]
    specs = {name: with_defaults(pod_spec(deployment.body), rules) for name, deployment in found.items()}
    for quota in quotas:
        replicas = {name: found[name].replicas for name in specs if counts(quota, specs[name])}
        taken = [usage(spec) for spec in others if counts(quota, spec)]
        taken += [beside_main(specs[name], name) for name, count in replicas.items() for _replica in range(count)]
        for key, hard in quota_amounts(quota["spec"].get("hard")).items():
            if resource_of(key) in RESOURCES:
                section = "limits" if key.startswith("limits.") else "requests"
                left = hard - sum(one[key] for one in taken)
                yield Quota(quota["metadata"]["name"], section, resource_of(key), left, replicas)
