"""What the earlier steps of this run will have done to the Nodes. A preview counts that as already there."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._ansible.internals import within_limit
from .._components.table import STATIC_PODS
from .._inventory.inventory import masters
from .._kube.api import Json
from .._labels.site_values import taint_name, taint_object
from .._labels.wanted import MASTER_LABELS
from .._planning.fit import Resources, mirror_pod, resized
from .._planning.plan import Plan
from .._task.action import HostAction


@dataclass(frozen=True)
class Coming:
    # By Node. None removes a label or a taint.
    labels: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    taints: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    # By Node, then static pod.
    resources: Mapping[str, Mapping[str, Resources]] = field(default_factory=dict)

    def node(self, node: Json) -> Json:
        metadata, spec = node["metadata"], node.get("spec", {})
        labels = {**(metadata.get("labels") or {}), **self.labels.get(metadata["name"], {})}
        labels = {key: value for key, value in labels.items() if value is not None}
        changes = self.taints.get(metadata["name"], {})
        taints = [taint for taint in spec.get("taints", ()) if taint_name(taint) not in changes]
        taints += [taint_object(name, value) for name, value in changes.items() if value is not None]
        return {**node, "metadata": {**metadata, "labels": labels}, "spec": {**spec, "taints": taints}}

    def pods(self, node: str, pods: list[Json]) -> list[Json]:
        for component, resources in self.resources.get(node, {}).items():
            if mirror := mirror_pod(pods, component):
                new = {**mirror, "spec": resized(mirror["spec"], component, resources)}
                pods = [new if pod is mirror else pod for pod in pods]
        return pods


def coming_of(action: HostAction, plan: Plan | None, is_early: bool) -> Coming:
    """Return what this run will change on the Nodes. `is_early` is for a preview that precedes the labels' one."""
    if plan is None:
        return Coming()
    hosts = masters(action.task_vars["groups"])
    lists = [found for host in (None, *hosts) if (found := action.kept("label_changes", host)) is not None]
    labels: dict[str, dict[str, str | None]] = {}
    taints: dict[str, dict[str, str | None]] = {}
    for change in (change for changes in lists for change in changes):
        kind, _space, key = change["setting"].partition(" ")
        if kind in ("label", "taint"):
            (labels if kind == "label" else taints).setdefault(change["node"], {})[key] = change["planned"]
    if is_early and not lists and _is_selected(action, "worker_labels"):
        labelled = within_limit(action.task_vars) & set(hosts)
        labels = {one.node: {**MASTER_LABELS} for one in plan.cluster.machines if one.node and one.host in labelled}

    # The manifests are read only on the hosts that this run tunes. A user's own tag may have selected the roles.
    tuned = [name for name, row in STATIC_PODS.items() if _is_selected(action, row.role)] or list(STATIC_PODS)
    resources: dict[str, dict[str, Resources]] = {}
    for target in plan.targets:
        if target.node and target.component in tuned and action.kept("static_pod_host", target.host) is not None:
            resources.setdefault(target.node, {})[target.component] = target.resources
    return Coming(labels, taints, resources)


def _is_selected(action: HostAction, tag: str) -> bool:
    names, variables = {"all", "tagged", tag}, action.task_vars
    return not names.isdisjoint(variables["ansible_run_tags"]) and names.isdisjoint(variables["ansible_skip_tags"])
