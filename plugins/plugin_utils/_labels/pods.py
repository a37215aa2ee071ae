"""What the pods on a Node need of its labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._inventory.inventory import some
from .._kube.api import Json
from .._kube.selectors import any_term_holds, node_terms, tolerates
from .mindcluster import device_plugin_images
from .model import Finding, Node, NodePlan, changed
from .sharing import shared
from .site_values import taint_object

# The device plugin reads this label once, when it starts.
_READ_AT_START = "server-usage"


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    node_selector: Mapping[str, str]
    # Its required node affinity. One of the terms must hold.
    terms: Sequence[Json] = ()
    is_device_plugin: bool = False
    tolerations: Sequence[Json] = ()
    # DaemonSet, Node (for a static pod), another controller's kind, or None.
    owner: str | None = None
    uses_npus: bool = False

    @classmethod
    def of(cls, pod: Mapping[str, Any]) -> Pod:
        metadata, spec = pod["metadata"], pod["spec"]
        return cls(
            f"{metadata['namespace']}/{metadata['name']}",
            shared(spec.get("nodeSelector", {})),
            shared(node_terms(spec)),
            bool(device_plugin_images(metadata["name"], spec)),
            # One with a time limit only delays the eviction.
            shared([one for one in spec.get("tolerations", ()) if "tolerationSeconds" not in one]),
            next((owner["kind"] for owner in metadata.get("ownerReferences", ())), None),
            any(
                name.startswith("huawei.com/")
                for one in spec["containers"]
                for name in one.get("resources", {}).get("limits", ())
            ),
        )

    def is_stranded_by(self, node_name: str, before: Mapping[str, str], after: Mapping[str, str]) -> bool:
        if any(before.get(key) == value != after.get(key) for key, value in self.node_selector.items()):
            return True
        return any_term_holds(self.terms, node_name, before) and not any_term_holds(self.terms, node_name, after)


def concerns_pods(plan: NodePlan) -> bool:
    """Return whether the plan takes a value away, may evict, or needs a restart. Other plans need no list of pods."""
    return any(key in plan.present or key == _READ_AT_START for key in plan.changes) or bool(_evicting(plan))


def respect_pods(plan: NodePlan, node: Node, pods: Sequence[Pod]) -> None:
    """Take out of the plan what would keep a pod from starting here again, and name the plugins to restart."""
    _refuse_evictions(plan, pods)
    if plan.host.retired and not any(_needs_the_node(pod, plan, node) for pod in pods):
        return  # only DaemonSets are left, and they are meant to go with the labels
    labels = dict(node.labels)
    for key, value in list(plan.changes.items()):
        after = changed(labels, {key: value})
        stranded = [pod.name for pod in pods if key in labels and pod.is_stranded_by(node.name, labels, after)]
        if stranded and not plan.host.force:
            del plan.changes[key]
            message = (
                f"{key}={labels[key]} is kept, though it should be {value or 'removed'}: {some(stranded, 3)} "
                "selects on it and could not restart. Run again when that has ended, or set worker_labels_force=true."
            )
            plan.findings.append(Finding("kept", message))
            continue
        if stranded:
            message = f"{key}={labels[key]} is taken by force from {some(stranded, 3)}, which cannot restart here."
            plan.findings.append(Finding("forced", message))
        labels = after
    if _READ_AT_START in plan.changes:
        plan.plugins_to_restart = [pod.name for pod in pods if pod.is_device_plugin]


def _needs_the_node(pod: Pod, plan: NodePlan, node: Node) -> bool:
    return pod.owner != "DaemonSet" and (pod.uses_npus or pod.is_stranded_by(node.name, node.labels, plan.after))


def _evicting(plan: NodePlan) -> dict[str, str]:
    added = {name: value for name, value in plan.taint_changes.items() if value is not None}
    return {name: value for name, value in added.items() if name.endswith(":NoExecute")}


def _refuse_evictions(plan: NodePlan, pods: Sequence[Pod]) -> None:
    for name, value in _evicting(plan).items():
        taint = taint_object(name, value)
        evicted = [
            pod.name
            for pod in pods
            if pod.owner != "Node" and not any(tolerates(one, taint) for one in pod.tolerations)
        ]
        if evicted:
            del plan.taint_changes[name]
            message = f"the taint {name} was not set, as it would evict {some(evicted, 3)}. Drain the Node first."
            plan.findings.append(Finding("eviction", message, fails=True))
