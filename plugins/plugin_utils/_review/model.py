"""A run's plan: every change, what it restarts, and what refuses it."""

import hashlib
from dataclasses import dataclass, field

from .._ansible.masking import masked

Key = tuple[str, str, str]  # component, host, setting


@dataclass(frozen=True)
class Change:
    component: str
    # Empty for what is one for the cluster, such as a Deployment.
    host: str
    setting: str
    present: str | None
    planned: str | None
    reason: str
    # tier, override, somebody else, original or inventory
    set_by: str
    # Empty if nothing restarts for it.
    disrupts: str = ""
    # Left for a run with npuops_allow_restart.
    deferred: bool = False
    # For a label or a taint.
    node: str = ""
    # The lines of a file that it writes.
    lines: list[str] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.component, self.host, self.setting


@dataclass(frozen=True)
class Restart:
    # A host, or a Deployment's namespace.
    where: str
    components: list[str]
    # An estimate for the whole step, with the watch after it.
    seconds: int
    effect: str
    # Whether it runs at the same time as the step before it.
    overlaps: bool = False


@dataclass
class RunPlan:
    # The UID of the namespace kube-system. None where the run has no Kubernetes side.
    cluster: str | None = None
    server: str | None = None
    created: str = ""
    size: str = ""
    # The variables that decide how the changes are made.
    options: dict[str, object] = field(default_factory=dict)
    restarts: list[Restart] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    # Hosts that are left out. They fail the run at its end, and do not hold up the others.
    attention: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def due(self) -> list[Change]:
        return [change for change in self.changes if not change.deferred]


def shown(value: str | None, salt: str) -> str | None:
    """Return a value as a plan holds it. A secret gives way to a slow hash, which still shows that it has changed."""
    if value is None or masked(value) == value:
        return value
    digest = hashlib.scrypt(value.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=4)
    return f"{masked(value)} ({digest.hex()})"
