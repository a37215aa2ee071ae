"""What a lab consists of."""

from dataclasses import dataclass, field

from tests.lab import npus


class LabError(Exception):
    """The lab cannot do what was asked, and the message says why."""


@dataclass(frozen=True)
class Machine:
    """A node. With a `product` it has those NPUs and is a worker, even when it is a master too."""

    name: str
    product: str | None = None
    # Whether the inventory names the product, or leaves it to detection.
    declared: bool = True
    cores: int = 96
    memory_gib: int = 256

    @property
    def architecture(self) -> str:
        return npus.HARDWARE[self.product].architecture if self.product else "amd64"


def masters(count: int, cores: int = 96, memory_gib: int = 256) -> tuple[Machine, ...]:
    return tuple(Machine(f"master{number}", cores=cores, memory_gib=memory_gib) for number in range(1, count + 1))


@dataclass(frozen=True)
class Spec:
    version: str = "1.34"
    masters: tuple[Machine, ...] = masters(1)
    workers: tuple[Machine, ...] = ()
    volcano: bool = False
    # For kubeadm's etcd.local.extraArgs, such as {"quota-backend-bytes": "67108864"}.
    etcd_args: dict[str, str] = field(default_factory=dict)
    # A key of cluster.BALANCERS.
    balancer: str = "readyz"
    # More names and addresses for the API server's certificate.
    server_names: tuple[str, ...] = ()

    @property
    def machines(self) -> tuple[Machine, ...]:
        return self.masters + self.workers

    @property
    def minor(self) -> int:
        return int(self.version.partition(".")[2])

    @property
    def etcd_version(self) -> str:
        """The available etcd nearest to the one this version's kubeadm installs."""
        return {"1.17": "3.4.3", "1.20": "3.4.16"}.get(self.version, "3.5.16")


# One of each kind of worker: two declared products on two architectures, and one left to detection.
MIXED = Spec(
    workers=(
        Machine("worker1", "atlas_800t_a2"),
        Machine("worker2", "atlas_200t_a2_box16"),
        Machine("worker3", "atlas_310p", declared=False),
    ),
    volcano=True,
)
