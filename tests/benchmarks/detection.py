"""Labelling with detection over real SSH: a first run beside a play of ping, and an unchanged one beside detection off.

python -m tests.benchmarks.detection [HOSTS]
"""

import json
import statistics
import sys
from functools import partial

from plugins.module_utils._host.text import table
from tests.benchmarks.large_cluster import create, measure, running_node
from tests.lab.apiserver import ApiServer
from tests.lab.labels import node_writes
from tests.lab.ssh_host import ssh_host

PRODUCT = "atlas_800t_a2"
PING = [{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]
REPEATS = 3


def main(size):
    """One sshd stands for every host. Each has an address, a Node and a login of its own. Only the probe uses sudo."""
    hosts = {f"npu{n:05}": {"ansible_host": f"127.1.{n // 250}.{n % 250 + 1}"} for n in range(size)}
    with ssh_host(PRODUCT) as variables, ApiServer() as server:
        create(server, "/api/v1/nodes", (partial(running_node, name) for name in hosts))
        inventory, ping = server.directory / "inventory.yml", server.directory / "ping.yml"
        variables["npuops_kubeconfig"] = str(server.kubeconfig)
        inventory.write_text(json.dumps({PRODUCT: {"vars": variables, "hosts": hosts}}))
        ping.write_text(json.dumps(PING))

        def label(said, writes, *arguments):
            before = node_writes(server.api)
            measured = measure("site.yml", "--tags=worker_labels", "-i", inventory, *arguments)
            if said not in measured.run.succeeded().text or node_writes(server.api) - before != writes:
                raise RuntimeError(measured.run.output[-3000:])
            return measured

        pinged = measure(ping, "-i", inventory)
        pinged.run.succeeded()
        # A record is written only after a sound probe.
        first = label(f"The record of the hardware changed on {size} Node", size)
        rounds = [
            (
                label(f"changed on 0 of {size}", 0, "-e", "worker_labels_detect=false"),
                label(f"{size} unchanged worker(s) were not probed", 0),
            )
            for _round in range(REPEATS)
        ]
    off, on = (statistics.median_low(runs) for runs in zip(*rounds, strict=True))
    rows = [
        (name, f"{one.seconds:.1f} s", f"{one.seconds / peer.seconds:.2f}x", f"{one.megabytes} MB")
        for name, one, peer in (
            ("A play of ping", pinged, pinged),
            ("First labelling, every host probed", first, pinged),
            (f"Unchanged, detection off, median of {REPEATS}", off, off),
            (f"Unchanged, default settings, median of {REPEATS}", on, off),
        )
    ]
    print(table((f"{size:,} hosts over SSH", "Time", "Ratio", "Largest process"), rows))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1250)
