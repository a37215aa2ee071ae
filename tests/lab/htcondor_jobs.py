"""Stand-in hardware for a pool's hosts, and jobs that report what they were given."""

from pathlib import Path
from typing import NamedTuple

from tests.lab import npus, numa
from tests.lab.htcondor import Host, Pool
from tests.lab.waiting import wait_for

REPORT = """\
grep Cpus_allowed_list /proc/self/status | cut -f2
echo "$ASCEND_RT_VISIBLE_DEVICES"
echo "$CUDA_VISIBLE_DEVICES"
echo "$_CONDOR_SCRATCH_DIR"
"""


class Seen(NamedTuple):
    cpus: str
    npus: str
    gpus: str
    scratch: str


def equip(host: Host) -> None:
    """Two nodes of one real CPU each, a third with memory alone, sixteen NPUs and four GPUs.

    Node 0 has the NPUs 0 to 7 and the GPUs b and d, so that dealing GPUs out in order gives the wrong answer.
    """
    numa.add_nodes(host.sysfs, {0: ("0", 1024), 1: ("1", 2048), 2: ("", 512)})
    numa.add_sockets(host.sysfs, {36: [0, 1]})
    npus.install("atlas_900_a3_superpod", host.sysfs, host.path("/usr/local/bin"))
    for index in range(4):
        npus.add_pci_device(
            host.sysfs, f"0000:4{index}:00.0", 0x20B0, pci_class=0x030200, vendor=0x10DE, numa_node=1 - index % 2
        )
    host.configure("30-gpus", {"GPU_DISCOVERY_EXTRA": "-simulate:1,4"})


def probe(pool: Pool, slot: int, *commands: str) -> Path:
    return pool.submit(REPORT, f"requirements = TARGET.SlotID == {slot}", *commands)


def seen_by(job: Path) -> Seen:
    wait_for("the job to end", lambda: "Job terminated" in (job / "events.log").read_text())
    return Seen(*(job / "0.out").read_text().splitlines())


def hold_slot(pool: Pool, host: str, *commands: str) -> Path:
    """Start a job that runs until `release`."""
    script = "touch started; until [ -e released ]; do sleep 0.5; done"
    job = pool.submit(script, f'requirements = TARGET.Machine == "{host}.pool.test"', *commands)
    wait_for("the job to start", (job / "started").exists)
    return job


def release(job: Path) -> str:
    """Let the job end, and return its event log."""
    (job / "released").touch()
    wait_for("the job to end", lambda: "Job terminated" in (job / "events.log").read_text())
    return (job / "events.log").read_text()


def slot_nodes(host: Host) -> list[str | None]:
    """Each partitionable slot's NUMA nodes, from the startd itself. Empty while it restarts."""
    try:
        address = host.path("/var/log/condor/.startd_address").read_text().partition("\n")[0]
        ads = host.ads("condor_status", "-direct", address)
    except OSError, RuntimeError:
        return []
    return [ad.get("NumaNodes") for ad in sorted(ads, key=lambda ad: ad["Name"]) if ad.get("PartitionableSlot")]
