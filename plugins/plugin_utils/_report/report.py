"""What verify.yml found. The JSON file is this, field for field: CPU in millicores, sizes in bytes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

# Something does not work, or could not be read; it differs from the plan; it may not be enough.
FAULT, DRIFT, WARNING = LEVELS = ("fault", "drift", "warning")
TIME = "%Y-%m-%dT%H:%M:%SZ"
_VERDICTS = {FAULT: "Not healthy", DRIFT: "Not as planned", WARNING: "As planned, with warnings", None: "As planned"}


@dataclass(frozen=True)
class Finding:
    """The text leaves out the place, so that like findings become one."""

    level: str
    subject: str
    text: str
    where: tuple[str, ...] = ()


@dataclass(frozen=True)
class Usage:
    """One component's CPU on one Node. The periods are None where its cgroup was not read."""

    name: str
    request: int
    planned: int
    # None for a systemd unit.
    share: float | None
    limit: int | None
    periods: int | None
    throttled_periods: int | None

    @property
    def reserved(self) -> int:
        """A unit's request is only a weight, and reserves nothing on the Node."""
        return 0 if self.share is None else self.request

    @property
    def throttled(self) -> float | None:
        return None if self.periods is None else (self.throttled_periods or 0) / max(self.periods, 1)


@dataclass(frozen=True)
class Budget:
    """A master, or another Node that runs a planned component."""

    name: str
    allocatable: int
    other_requests: int
    components: list[Usage]
    served: int | None = None
    rejected: int | None = None


@dataclass(frozen=True)
class Member:
    name: str
    state: str
    leader: bool
    version: str | None
    size: int | None
    reclaimable: int | None
    quota: int | None


@dataclass(frozen=True)
class Backup:
    """The newest backup of etcd in a directory. The rest is None if none was found."""

    directory: str
    path: str | None = None
    taken: str | None = None
    age_seconds: int | None = None


@dataclass(frozen=True)
class Worker:
    """`chips` is None where neither the host nor the device plugin was heard from."""

    name: str
    product: str
    level: str | None
    chips: int | None
    unhealthy_chips: int
    missing_chips: int
    accelerator_type: str | None
    kubelet: str | None
    driver: str | None
    # None where it has no Node.
    ready: bool | None = None


@dataclass(frozen=True)
class Setting:
    component: str
    where: str
    name: str
    present: str | None
    planned: str | None
    reason: str


@dataclass
class Report:
    generated: str
    format: int = 1
    server: str | None = None
    cards: int | None = None
    tier: int | None = None
    findings: list[Finding] = field(default_factory=list)
    # What was left out, and why.
    notes: list[str] = field(default_factory=list)
    # What this run did not read, and so the verdict cannot speak for.
    not_read: list[str] = field(default_factory=list)
    masters: list[Budget] = field(default_factory=list)
    etcd: list[Member] = field(default_factory=list)
    # None where etcd_backup_dir is not set.
    backup: Backup | None = None
    workers: list[Worker] = field(default_factory=list)
    plan: list[Setting] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        return {level: sum(finding.level == level for finding in self.findings) for level in LEVELS}

    @property
    def level(self) -> str | None:
        """The gravest level of any finding."""
        return next((level for level, count in self.counts.items() if count), None)

    @property
    def verdict(self) -> str:
        return _VERDICTS[self.level]

    @property
    def fleet(self) -> dict[str, list[Worker]]:
        """The workers by product, the commonest first."""
        products: dict[str, list[Worker]] = {}
        for worker in self.workers:
            products.setdefault(worker.product, []).append(worker)
        return dict(sorted(products.items(), key=lambda entry: -len(entry[1])))


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Merge equal findings, and put the most serious first."""
    places: dict[tuple[str, str, str], dict[str, None]] = {}
    for finding in findings:
        places.setdefault((finding.level, finding.subject, finding.text), {}).update(dict.fromkeys(finding.where))
    together = (Finding(*key, tuple(where)) for key, where in places.items())
    return sorted(together, key=lambda finding: LEVELS.index(finding.level))
