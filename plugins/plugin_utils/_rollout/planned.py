"""Turn the plan's values for a Deployment into its new setup."""

from ...module_utils._host.errors import NpuopsError
from .._planning.deployment import Deployment, Setup, is_same
from .._planning.plan import Plan
from .explicit import check_explicit_flags


def planned_setup(deployment: Deployment, plan: Plan) -> Setup:
    """Refuse if the plan was made for other values than the Deployment has now."""
    target = plan.target(deployment.component)
    if target is None:
        raise NpuopsError(f"{deployment.name} has appeared since the plan was made", "Run again.")
    for value in target.values:
        key = value.section, value.name
        now = deployment.value(key)
        if not any(is_same(key, now, expected) for expected in (value.present, value.planned)):
            raise NpuopsError(
                f"{deployment.name} was not changed: its {value.label} is {now or 'unset'} now, "
                f"and was {value.present or 'unset'} when the plan was made",
                "Find out who changed it, and run again.",
            )
    check_explicit_flags(deployment, plan.cluster.deployments[deployment.component].overrides.flags)
    return deployment.merged(target.resources, target.flags)
