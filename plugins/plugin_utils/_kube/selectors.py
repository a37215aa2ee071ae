"""Label selectors, node affinity and tolerations, judged as Kubernetes judges them."""

from collections.abc import Iterable, Mapping
from typing import Any

from .api import Json

# The field selector for pods that hold room on a Node, and may have to start there again.
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


def required_affinity(spec: Mapping[str, Any], kind: str) -> Any:
    """Return the required part of nodeAffinity, podAffinity or podAntiAffinity."""
    return (spec.get("affinity") or {}).get(kind, {}).get("requiredDuringSchedulingIgnoredDuringExecution")


def node_terms(spec: Mapping[str, Any]) -> list[Json]:
    return list((required_affinity(spec, "nodeAffinity") or {}).get("nodeSelectorTerms") or ())


def any_term_holds(terms: Iterable[Json], node_name: str, labels: Mapping[str, str]) -> bool:
    """Return whether a term matches the Node. An empty term matches none."""
    return any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and matches(term, labels)
        and all(_holds(rule, {"metadata.name": node_name}) for rule in term.get("matchFields", ()))
        for term in terms
    )


def matches(selector: Json, labels: Mapping[str, str]) -> bool:
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _holds(rule, labels) for rule in selector.get("matchExpressions", ())
    )


def tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("effect", taint["effect"]) == taint["effect"]
        and toleration.get("key", taint["key"]) == taint["key"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def _holds(rule: Json, labels: Mapping[str, str]) -> bool:
    value, operator = labels.get(rule["key"]), str(rule["operator"])
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if operator in ("In", "NotIn"):
        return (value in rule["values"]) == (operator == "In")
    try:
        difference = int(value or "") - int(rule["values"][0])
    except ValueError:
        return False
    return difference > 0 if operator == "Gt" else difference < 0
