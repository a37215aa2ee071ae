"""The sizing tiers, and the path through them that a machine too small for its tier stops on."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..static_pod.manifest import API_SERVER, ETCD

SCHEDULER = "volcano-scheduler"
CONTROLLERS = "volcano-controllers"
STATIC_PODS = (API_SERVER, ETCD)
VOLCANO = (SCHEDULER, CONTROLLERS)
RESOURCES = ("cpu", "memory")

CARDS_PER_WORKER = 8
MI = 1024**2
GI = 1024**3


@dataclass(frozen=True)
class Tier:
    cards: int
    serves_up_to: int
    inflight: Mapping[str, int]
    quota: int
    requests: Mapping[str, Mapping[str, int]]

    def __str__(self) -> str:
        return f"tier {self.cards:,}"

    def request(self, component: str, resource: str) -> int:
        return self.requests[resource].get(component, 0)


def _tier(
    cards: int, serves_up_to: int, inflight: tuple[int, int], quota: int, cpu: tuple[int, ...], memory: tuple[int, ...]
) -> Tier:
    return Tier(
        cards,
        serves_up_to,
        dict(zip(("max-requests-inflight", "max-mutating-requests-inflight"), inflight, strict=True)),
        quota,
        {
            "cpu": dict(zip((API_SERVER, ETCD, *VOLCANO), cpu, strict=True)),
            "memory": dict(zip((ETCD, *VOLCANO), memory, strict=True)),
        },
    )


# The first tier's flags are the components' own defaults, and its static pod requests are kubeadm's.
TIERS = (
    _tier(80, 80, (400, 200), 2 * GI, (250, 100, 500, 200), (100 * MI, 512 * MI, 256 * MI)),
    _tier(1_000, 1_000, (400, 200), 4 * GI, (2500, 1000, 2500, 2000), (2 * GI, 2560 * MI, 2560 * MI)),
    _tier(5_000, 5_000, (1500, 500), 8 * GI, (8000, 4000, 5500, 2000), (8 * GI, 5 * GI, 3 * GI)),
    _tier(10_000, 20_000, (20000, 2000), 8 * GI, (35000, 20000, 20000, 2500), (10000 * MI, 8 * GI, 4 * GI)),
    _tier(40_000, 40_000, (20000, 2000), 8 * GI, (48000, 24000, 24000, 4000), (16 * GI, 24 * GI, 8 * GI)),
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
    """A figure of the tiers at a position between them. It never falls as the position rises."""
    passed, rest = divmod(position, _STEPS)
    low = figure(TIERS[passed - 1]) if passed else 0
    if not rest:
        return low
    exact = low + (figure(TIERS[passed]) - low) * rest // _STEPS
    grain = max(size for start, size in _GRAINS[unit] if start <= exact)
    return max(low, exact - exact % grain)


def furthest(tier: Tier, fits: Callable[[int], bool]) -> int:
    """The last position, up to `tier`, that fits; 0 when none does.

    All components advance together along one path, so none can lose to another as the cluster grows.
    """
    positions = range((TIERS.index(tier) + 1) * _STEPS + 1)
    return max(0, bisect_left(positions, True, key=lambda position: not fits(position)) - 1)
