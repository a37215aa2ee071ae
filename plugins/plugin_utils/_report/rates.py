"""Whether a component's rate limit would hold up a job of the cluster's size."""

from collections.abc import Iterator

from .._components.table import COMPONENTS
from .._planning.plan import Plan, component_at
from .._planning.rates import present_rate
from .._planning.tiers import CARDS_PER_WORKER
from .report import WARNING, Finding

# Every tier's own rates keep its largest job under this.
SLOW_SECONDS = 10


def rate_findings(plan: Plan) -> Iterator[Finding]:
    pods = plan.cluster.cards // CARDS_PER_WORKER
    for target in plan.targets:
        row = COMPONENTS[target.component]
        present = row.rate and present_rate(row.rate, component_at(plan.cluster, target))
        if not row.rate or not present or present[0] <= 0:
            continue
        qps, burst = present
        if (seconds := (pods - burst) / qps) > SLOW_SECONDS:
            is_planned = any(value.name == row.rate.flags[0] for value in target.changes)
            step = "Run site.yml." if is_planned else "The plan says why it is not raised."
            text = (
                f"At {qps:g} requests a second it needs at least {seconds:.0f} s to {row.rate.work} "
                f"the {pods:,} pods of a job on every card. {step}"
            )
            yield Finding(WARNING, target.component, text, (target.host,) if target.host else ())
