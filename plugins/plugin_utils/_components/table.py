"""Every component that this collection tunes, by name."""

from . import deployments, static_pods
from .row import Row

STATIC_PODS = {row.name: row for row in static_pods.ROWS}
DEPLOYMENTS = {row.name: row for row in deployments.ROWS}
COMPONENTS: dict[str, Row] = {**STATIC_PODS, **DEPLOYMENTS}


def of_role(role: str) -> list[str]:
    return [name for name, row in COMPONENTS.items() if row.role == role]
