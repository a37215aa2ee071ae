"""What the plan is computed from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...module_utils.errors import NpuopsError
from ...module_utils.quantity import amount
from ...module_utils.static_pod.flags import normal_name
from .tiers import GI, MI, RESOURCES

Amounts = Mapping[str, int]
Note = tuple[str, str]  # a component, and a sentence about it

# Left free on every master for the system, DNS and MindCluster's operators: a tenth, within these bounds.
RESERVE_BOUNDS = {"cpu": (500, 8000), "memory": (512 * MI, 16 * GI)}
# Where NPU jobs run too, they keep three quarters of the machine.
WORKER_DIVISOR = 4


@dataclass(frozen=True)
class Overrides:
    """The user's explicit values for one component. None removes."""

    variable: str = ""
    flags: Mapping[str, str | None] = field(default_factory=dict)
    requests: Mapping[str, int | None] = field(default_factory=dict)
    limits: Mapping[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Component:
    """One component as it is configured now, with what the user asks of it."""

    requests: Amounts = field(default_factory=dict)
    limits: Amounts = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)
    environment: frozenset[str] = frozenset()
    overrides: Overrides = Overrides()
    elects_leader: bool = False

    def request(self, resource: str) -> int:
        """Kubernetes takes a missing request to equal the limit."""
        return self.requests.get(resource, self.limits.get(resource, 0))


@dataclass(frozen=True)
class Machine:
    """A host or Node that runs, or may be given, a planned component."""

    name: str
    host: str | None = None
    node: str | None = None
    cores: int = 0
    allocatable: Amounts = field(default_factory=dict)
    fixed: Amounts = field(default_factory=dict)
    runs_jobs: bool = False
    static_pods: Mapping[str, Component] = field(default_factory=dict)
    admits: frozenset[str] = frozenset()

    def free(self, resource: str) -> int:
        """What its other static pods and its DaemonSets leave."""
        return max(0, self.allocatable.get(resource, 0) - self.fixed.get(resource, 0))

    def room(self, resource: str) -> int:
        """What the plan may hand out."""
        total = self.allocatable.get(resource, 0)
        least, most = RESERVE_BOUNDS[resource]
        room = max(0, self.free(resource) - min(max(total // 10, least), most))
        return min(room, total // WORKER_DIVISOR) if self.runs_jobs else room

    def api_server_memory(self) -> int:
        """The API server has no memory request, so half the room is kept clear for it."""
        return self.room("memory") // 2


@dataclass(frozen=True)
class Cluster:
    cards: int
    version: tuple[int, int]
    machines: tuple[Machine, ...]
    volcano: Mapping[str, Component] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


def parse_overrides(prefix: str, flags: object, resources: object) -> Overrides:
    """From the variables `<prefix>_flags` and `<prefix>_resources`."""
    variable = f"{prefix}_resources"
    sections = _mapping(variable, resources, ("requests", "limits"))
    requests, limits = (_amounts(f"{variable}.{name}", sections.get(name)) for name in ("requests", "limits"))
    values = {
        normal_name(name.lstrip("-")): _flag_value(f"{prefix}_flags.{name}", value)
        for name, value in _mapping(f"{prefix}_flags", flags).items()
    }
    return Overrides(variable, values, requests, limits)


def _mapping(variable: str, value: object, keys: tuple[str, ...] = ()) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise NpuopsError(f"{variable} is {value!r}", "Give a mapping of names to values.")
    for key in value:
        if keys and key not in keys:
            raise NpuopsError(f"{variable} has the key '{key}'", f"Use only {' and '.join(keys)}.")
    return {str(key): item for key, item in value.items()}


def _amounts(variable: str, section: object) -> dict[str, int | None]:
    amounts: dict[str, int | None] = {}
    for resource, quantity in _mapping(variable, section, RESOURCES).items():
        try:
            value = amounts[resource] = None if quantity is None else amount(resource, quantity)
        except NpuopsError as error:
            raise NpuopsError(f"{variable}.{resource}: {error.cause}", error.next_step) from None
        if resource == "memory" and value is not None and 0 < value < 6 * MI:
            raise NpuopsError(
                f"{variable}.memory is {quantity}, which Kubernetes reads as {value} bytes",
                "Give it a unit, as in 512Mi or 8Gi.",
            )
    return amounts


def _flag_value(variable: str, value: object) -> str | None:
    if isinstance(value, Mapping | list):
        raise NpuopsError(f"{variable} is {value!r}", "Give one string, as it would stand on the command line.")
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)
