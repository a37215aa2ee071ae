"""Choose the hosts whose record can stand in for a probe."""

from collections.abc import Sequence

from .model import NodePlan

# Enough that one host that is down does not void the check.
_WITNESSES = 3


def spared(plans: Sequence[NodePlan], needs_health: bool) -> set[str]:
    """Return the hosts that need no probe, from the plans that their records give.

    A record cannot show that the API is this inventory's cluster, and not a twin with the same names and addresses.
    So a few of the hosts whose labels would change are probed all the same, and their boot IDs are compared.
    """
    watched = [plan for plan in plans if plan.node and (plan.node.status.chips or not needs_health)]
    witnesses = [plan.host.name for plan in watched if plan.changes or plan.taint_changes][:_WITNESSES]
    return {plan.host.name for plan in watched}.difference(witnesses)
