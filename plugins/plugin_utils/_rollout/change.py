"""One Deployment's change, and the order in which its pods are replaced."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from .._planning.deployment import Deployment, Setup, label
from .._planning.election import share_an_election
from .._planning.fit import container_requests
from .patches import Pace, pace_of


class Order(Enum):
    # The new pods start while the old ones run.
    BESIDE = auto()
    STOP_FIRST = auto()
    # A webhook's replicas make way one at a time, while the others serve.
    IN_TURN = auto()


@dataclass(frozen=True)
class Watch:
    """A role's variables about the proof."""

    wait: bool = True
    timeout: int = 300
    stable_seconds: int = 30


@dataclass(frozen=True)
class Change:
    deployment: Deployment
    setup: Setup
    watch: Watch

    @cached_property
    def after(self) -> Deployment:
        return self.deployment.having(self.setup)

    @cached_property
    def summary(self) -> str:
        """Empty when nothing differs."""
        found = self.deployment.differences(self.setup)
        return ", ".join(f"{label(key)} {before or 'none'} -> {after or 'none'}" for key, before, after in found)

    @property
    def growth(self) -> int:
        return container_requests(self.after.container)["cpu"] - container_requests(self.deployment.container)["cpu"]

    @property
    def may_overlap(self) -> bool:
        row = self.deployment.row
        return row.is_webhook or (row.can_elect and share_an_election(self.deployment.container, self.after.container))

    def pace(self, order: Order) -> Pace:
        own = pace_of(self.deployment)
        if order is Order.STOP_FIRST:
            return Pace({"type": "Recreate"}, own.min_ready)
        if not self.deployment.row.is_webhook:
            return own
        # Kubernetes then keeps the old pod until the new one is proven, even if this run is killed.
        surge, unavailable = ("100%", 0) if order is Order.BESIDE else (0, 1)
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
        most = self.deployment.body["spec"]["progressDeadlineSeconds"] - 1  # the API takes no more
        return Pace(strategy, max(own.min_ready, min(self.watch.stable_seconds, most)))


Step = tuple[Change, Order]
