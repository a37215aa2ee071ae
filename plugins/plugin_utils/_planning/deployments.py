"""Reads the Deployments, and what their namespaces allow, into what the plan is computed from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...module_utils._host.errors import NpuopsError
from .._components.table import DEPLOYMENTS, of_role
from .._kube.api import ApiError, Json, KubeApi
from .._kube.selectors import UNFINISHED
from .cluster import Component, Overrides, Quota
from .deployment import Deployment, Setup
from .environment import component_of
from .fit import pod_spec
from .namespace import PROBE, allowed, beside_main, counts, quota_amounts, quotas_of, resource_of, usage, with_defaults
from .tiers import RESOURCES


class ForbiddenNamespaceError(NpuopsError):
    """It stops only the role whose namespace it is."""


def find_deployments(api: KubeApi, role: str, namespace: str) -> dict[str, Deployment]:
    """Return those of a role's Deployments that exist, by component. Helm puts the release's name in theirs."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", namespace):
        raise NpuopsError(f"{role}_namespace is '{namespace}'", "Give the name of a namespace.")
    try:
        found = _found(api, role, namespace)
        for kind in ("limitranges", "resourcequotas", "pods") if found else ():
            api.get(f"/api/v1/namespaces/{namespace}/{kind}", limit=1)
    except ApiError as error:
        if error.status != 403:
            raise
        raise ForbiddenNamespaceError(
            f"The namespace {namespace} cannot be read for {role}: {error.cause}",
            f"Use a kubeconfig whose user may list there, or add --skip-tags {role}.",
        ) from None
    return found


def _found(api: KubeApi, role: str, namespace: str) -> dict[str, Deployment]:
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
    row = DEPLOYMENTS[name]
    has_label = (deployment["metadata"].get("labels") or {}).get("app") in row.apps
    if has_label and row.shares_label:
        has_label = Deployment(name, deployment).command.names_program
    return deployment["metadata"]["name"] == name or has_label


def read_deployment(deployment: Deployment, rules: list[Json], overrides: Overrides) -> Component:
    command = deployment.command
    return replace(
        component_of(deployment.container, command.flags, overrides),
        elects_leader=deployment.row.is_webhook or _as_declared(deployment, overrides).elects_leader,
        allowed=allowed(rules, pod_spec(deployment.body), deployment.component, overrides),
        ours=deployment.ours(),
        expanded={},
        hides_flags=command.hides_flags,
    )


def _as_declared(deployment: Deployment, overrides: Overrides) -> Deployment:
    """Return it with the election that it is about to have, so that the plan is the same after the change."""
    ours = {name: original for (section, name), original in deployment.ours().items() if section == "flags"}
    flags = {} if deployment.command.hides_flags else {**ours, **overrides.flags}
    return deployment.having(Setup(deployment.resources, deployment.command.edited(flags)))


def read_quotas(api: KubeApi, namespace: str, found: Mapping[str, Deployment], rules: list[Json]) -> Iterator[Quota]:
    """Count our components by their Deployments, and not by their pods, so that a rollout does not move the plan."""
    quotas = quotas_of(api, namespace)
    pods = f"/api/v1/namespaces/{namespace}/pods"
    others = [
        pod["spec"]
        for pod in (api.items(pods, fieldSelector=UNFINISHED, labelSelector=f"!{PROBE}") if quotas else ())
        if not any(deployment.owns(pod) for deployment in found.values())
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
