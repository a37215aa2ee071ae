"""What the plan is computed from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.quantity import amount
from .._components.row import GI, MI
from .._definitions.request import parse_request
from .tiers import RESOURCES

Amounts = Mapping[str, int]
Note = tuple[str, str]  # a component, and a sentence about it

# Left free on every master for the system and the site's own pods: at least a tenth, within these bounds.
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
class Allowed:
    """What a namespace's LimitRanges allow one container to request, and what they give it where it names nothing."""

    least: int = 0
    most: int | None = None
    default_request: int = 0
    default_limit: int = 0


@dataclass(frozen=True)
class Quota:
    """What a ResourceQuota leaves for the Deployments' main containers under one key, such as limits.cpu."""

    name: str
    section: str
    resource: str
    left: int
    replicas: Mapping[str, int]


@dataclass(frozen=True)
class Component:
    """One component as it is configured now, with what the user asks of it."""

    requests: Amounts = field(default_factory=dict)
    limits: Amounts = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)
    environment: frozenset[str] = frozenset()
    overrides: Overrides = Overrides()
    elects_leader: bool | None = False
    # Flags as the program gets them, where a variable makes that differ from `flags`.
    expanded: Mapping[str, str] = field(default_factory=dict)
    hides_flags: bool = False
    # One for each envFrom entry, which may set any variable that starts with it.
    environment_prefixes: tuple[str, ...] = ()
    allowed: Mapping[str, Allowed] = field(default_factory=dict)
    # By section and name: the original of each value that is still as this collection set it. None: it was absent.
    ours: Mapping[tuple[str, str], str | None] = field(default_factory=dict)
    # A systemd unit takes a CPU request as its weight, and has no other resource.
    is_unit: bool = False

    def allows(self, resource: str) -> Allowed:
        return self.allowed.get(resource, Allowed())

    def request(self, resource: str) -> int:
        """Return the request. If it is missing, Kubernetes uses the limit, or else the namespace's default."""
        return self.requests.get(resource, self.limits.get(resource, self.allows(resource).default_request))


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
    # What the site's own pods there need, with room to replace the largest.
    guests: Amounts = field(default_factory=dict)
    # npuops_reserve, which stands in place of the computed reserve.
    reserve: Amounts = field(default_factory=dict)
    # False where this run leaves its static pods as they are.
    is_tuned: bool = True

    def free(self, resource: str) -> int:
        """Return what its other static pods and its DaemonSets leave."""
        return max(0, self.allocatable.get(resource, 0) - self.fixed.get(resource, 0))

    def room(self, resource: str) -> int:
        """Return what the plan may hand out."""
        total = self.allocatable.get(resource, 0)
        least, most = RESERVE_BOUNDS[resource]
        computed = max(min(max(total // 10, least), most), self.guests.get(resource, 0))
        room = max(0, self.free(resource) - self.reserve.get(resource, computed))
        return min(room, total // WORKER_DIVISOR) if self.runs_jobs else room

    def api_server_memory(self) -> int:
        """Return the memory kept for the API server: half the room, since it has no memory request."""
        return self.room("memory") // 2


@dataclass(frozen=True)
class Cluster:
    cards: int
    version: tuple[int, int]
    machines: tuple[Machine, ...]
    deployments: Mapping[str, Component] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    quotas: tuple[Quota, ...] = ()
    # The size by its Nodes, where npuops_cards is not set. An inventory that lists fewer workers lowers nothing.
    cards_of_nodes: int = 0


def parse_overrides(prefix: str, flags: object, resources: object) -> Overrides:
    """Read the variables `<prefix>_flags` and `<prefix>_resources`."""
    request, variable = parse_request(flags, resources, f"{prefix}_"), f"{prefix}_resources"

    def amounts(kind: str) -> dict[str, int | None]:
        section = request.resources.get(kind, {})
        if unplanned := section.keys() - RESOURCES:
            raise NpuopsError(f"{variable}.{kind} names {', '.join(unplanned)}", f"Use only {' and '.join(RESOURCES)}.")
        return {name: None if quantity is None else amount(name, quantity) for name, quantity in section.items()}

    values = {name: next(iter(given), None) for name, given in request.flags.items()}
    return Overrides(variable, values, amounts("requests"), amounts("limits"))


def parse_reserve(reserve: object) -> dict[str, int]:
    """Read the variable npuops_reserve."""
    try:
        given = parse_overrides("npuops", None, {"requests": reserve}).requests
    except NpuopsError as error:
        raise NpuopsError(error.cause.replace("npuops_resources.requests", "npuops_reserve"), error.next_step) from None
    return {resource: size for resource, size in given.items() if size is not None}
