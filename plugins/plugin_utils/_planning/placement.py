"""Which Nodes a pod may run on, by its selectors and tolerations."""

from collections.abc import Mapping

from .._kube.api import Json
from .._kube.selectors import any_term_holds, matches, node_terms, required_affinity, tolerates

# Kubernetes sets and clears these as a Node's health changes.
_HEALTH_TAINT = "node.kubernetes.io/"
_NOT_READY_TAINT = "node.kubernetes.io/not-ready"


def node_labels(node: Json) -> dict[str, str]:
    return dict(node["metadata"].get("labels") or {})


def selects(spec: Json, node: Json, coming: Mapping[str, str]) -> bool:
    """Return whether a pod's selectors allow the Node, with the labels in `coming` that it is about to get."""
    labels = {**node_labels(node), **coming}
    if not (spec.get("nodeSelector") or {}).items() <= labels.items():
        return False
    if spec.get("nodeName", node["metadata"]["name"]) != node["metadata"]["name"]:
        return False
    terms = node_terms(spec)
    return not terms or any_term_holds(terms, node["metadata"]["name"], labels)


def lasting_taints(spec: Json, node: Json) -> list[str]:
    """Return the taints that the pod does not tolerate, apart from those about the Node's health."""
    return [key for key in _untolerated(spec, node) if not key.startswith(_HEALTH_TAINT)]


def obstacle(spec: Json, node: Json, pods: list[Json]) -> str | None:
    """Return what, other than room, keeps a pod off a Node that it selects and that runs `pods`."""
    conditions = {condition["type"]: condition["status"] for condition in node.get("status", {}).get("conditions", ())}
    if conditions.get("Ready", "True") != "True":
        return "it is not Ready"
    if node.get("spec", {}).get("unschedulable"):
        return "it is cordoned"
    # The not-ready taint trails the condition, which has just been read.
    if taints := [key for key in _untolerated(spec, node) if key != _NOT_READY_TAINT]:
        return f"it has the taint {taints[0]}"
    # Affinity is judged by this Node's pods alone, whatever its topology key.
    for term in required_affinity(spec, "podAffinity") or ():
        if not any(_concerns(term, pod) for pod in pods):
            return "it runs no pod that its affinity asks for"
    for pod in pods:
        if _host_ports(spec) & _host_ports(pod["spec"]):
            return f"{pod['metadata']['name']} holds its host port"
        for term in required_affinity(spec, "podAntiAffinity") or ():
            if _concerns(term, pod):
                return f"its anti-affinity keeps it from {pod['metadata']['name']}"
    return None


def _concerns(term: Json, pod: Json) -> bool:
    return "labelSelector" in term and matches(term["labelSelector"], pod["metadata"].get("labels") or {})


def _host_ports(spec: Json) -> set[int]:
    field = "containerPort" if spec.get("hostNetwork") else "hostPort"
    return {port[field] for container in spec["containers"] for port in container.get("ports", ()) if field in port}


def _untolerated(spec: Json, node: Json) -> list[str]:
    return [
        taint["key"]
        for taint in node.get("spec", {}).get("taints", ())
        if taint["effect"] != "PreferNoSchedule"
        and not any(tolerates(toleration, taint) for toleration in spec.get("tolerations", ()))
    ]
