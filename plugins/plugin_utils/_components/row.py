"""The shape of a row in the table of components."""

from dataclasses import dataclass

MI = 1024**2
GI = 1024**3

# One figure for each tier, from the smallest.
ByTier = tuple[int, int, int, int, int]


@dataclass(frozen=True)
class Rate:
    """A client's limit on its requests to the API server. Its burst is twice its rate."""

    # What it does to each pod of a job, such as "delete".
    work: str
    default: tuple[int, int]
    by_tier: ByTier
    flags: tuple[str, str] = ("kube-api-qps", "kube-api-burst")
    # Past this the program falls back to its default.
    most: int | None = None
    # A flag that makes the program ignore the two.
    ignored_with: str | None = None


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    role: str
    # Its variables are <prefix>_flags and <prefix>_resources.
    prefix: str
    millicores: ByTier
    memory: ByTier = (0, 0, 0, 0, 0)
    rate: Rate | None = None


@dataclass(frozen=True, kw_only=True)
class StaticPodRow(Row):
    # Where its extraArgs are in kubeadm's ClusterConfiguration.
    kubeadm: tuple[str, ...]
