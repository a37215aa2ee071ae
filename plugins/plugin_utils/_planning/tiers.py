"""The sizing tiers, and the sizes between them for a machine that is too small for its tier."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

from .._components.row import GI, MI
from .._components.table import COMPONENTS

RESOURCES = ("cpu", "memory")
CARDS_PER_WORKER = 8
SEAT_FLAGS = ("max-requests-inflight", "max-mutating-requests-inflight")


@dataclass(frozen=True)
class Tier:
    rank: int
    cards: int
    serves_up_to: int
    seats: tuple[int, int]
    quota: int

    def __str__(self) -> str:
        return f"tier {self.cards:,}"

    @property
    def inflight(self) -> dict[str, int]:
        return dict(zip(SEAT_FLAGS, self.seats, strict=True))

    def request(self, component: str, resource: str) -> int:
        row = COMPONENTS[component]
        return (row.millicores if resource == "cpu" else row.memory)[self.rank]


# The first tier's figures are the components' own defaults. Each component's row has its requests and rates.
TIERS = (
    Tier(0, 80, 80, (400, 200), 2 * GI),
    Tier(1, 1_000, 1_000, (400, 200), 4 * GI),
    Tier(2, 5_000, 5_000, (1500, 500), 8 * GI),
    Tier(3, 10_000, 20_000, (20000, 2000), 8 * GI),
    Tier(4, 40_000, 40_000, (20000, 2000), 8 * GI),
)

# A position on the path: 0 is nothing at all, _STEPS is the first tier, 2 * _STEPS the second, and so on.
_STEPS = 1000

# Values between two tiers are rounded down, coarsely, so that a small change of room restarts nothing.
_GRAINS = {
    "cpu": ((0, 100), (2000, 500), (8000, 1000)),
    "memory": ((0, 128 * MI), (2 * GI, 512 * MI), (8 * GI, GI)),
    "seats": ((0, 100), (2000, 1000)),
}


def tier_for(cards: int) -> Tier:
    return next((tier for tier in TIERS if cards <= tier.serves_up_to), TIERS[-1])


def along(position: int, unit: str, figure: Callable[[Tier], int]) -> int:
    """Interpolate a figure between two tiers. It never falls as the position rises."""
    passed, rest = divmod(position, _STEPS)
    low = figure(TIERS[passed - 1]) if passed else 0
    if not rest:
        return low
    exact = low + (figure(TIERS[passed]) - low) * rest // _STEPS
    grain = max(size for start, size in _GRAINS[unit] if start <= exact)
    return max(low, exact - exact % grain)


def furthest(tier: Tier, fits: Callable[[int], bool]) -> int:
    """Return the last position, up to `tier`, that fits; 0 when none does.

    All components advance together along one path, so none can lose to another as the cluster grows.
    """
    positions = range((tier.rank + 1) * _STEPS + 1)
    return max(0, bisect_left(positions, True, key=lambda position: not fits(position)) - 1)
