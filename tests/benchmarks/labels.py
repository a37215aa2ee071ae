"""Labelling beside kubernetes.core.k8s and kubectl, and its growth. Detection is off, as the peers have none.

python -m tests.benchmarks.labels [peers] [scale]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from plugins.module_utils._host.text import table
from tests.lab import ansible, downloads
from tests.lab.apiserver import ApiServer, node
from tests.lab.labels import node_writes, worker

FLEET = 1250
PRODUCT = "atlas_800t_a2"
LABELS = worker(PRODUCT)
REPEATS = 3
# A peer that needs longer is stopped, since it can no longer be the best.
PATIENCE = 30
PEER_PACKAGES = ("ansible==15.1.0", f"ansible-core=={version('ansible-core')}", "kubernetes==37.0.3")


class Fleet:
    """Nodes on a real API server, and the inventory that declares them, with an address for each host."""

    def __init__(self, server, size):
        self.server = server
        self.names = [f"npu{number:05}" for number in range(size)]
        addresses = {name: f"198.18.{number // 250}.{number % 250 + 1}" for number, name in enumerate(self.names)}
        server.add_nodes(node(name, address=address) for name, address in addresses.items())
        self.inventory = server.directory / "inventory.ini"
        self.inventory.write_text(
            f"[all:vars]\nansible_connection=local\nworker_labels_detect=false\n"
            f"npuops_kubeconfig={server.kubeconfig}\n[{PRODUCT}]\n"
            + "".join(f"{name} ansible_host={address}\n" for name, address in addresses.items())
        )

    def labelled(self):
        selector = ",".join(f"{key}%3D{value}" for key, value in LABELS.items())
        return [
            item["metadata"]["name"] for item in self.server.api.get(f"/api/v1/nodes?labelSelector={selector}")["items"]
        ]

    def strip(self):
        bare = {"metadata": {"labels": dict.fromkeys(LABELS)}}
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(lambda name: self.server.api.request("PATCH", f"/api/v1/nodes/{name}", bare), self.labelled())
            )

    def measure(self, command, patience=None, stdin=""):
        """Seconds, writes to Nodes, and the largest process's MB. Seconds are None if it was stopped."""
        writes = node_writes(self.server.api)
        prefix = ["timeout", str(patience)] if patience else []
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as given:
            given.write(stdin)
            given.seek(0)
            began = time.monotonic()
            process = subprocess.Popen(
                [*prefix, *command],
                stdin=given,
                stdout=output,
                stderr=output,
                cwd=ansible.REPOSITORY,
                env={**os.environ, "KUBECONFIG": str(self.server.kubeconfig), "HOME": str(self.server.directory)},
            )
            _pid, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
            output.seek(0)
            if patience and process.returncode == 124:
                return None, None, None
            if process.returncode or len(self.labelled()) != len(self.names):
                raise RuntimeError(f"{command[0]} did not label every Node:\n{output.read()[-2000:]}")
        return seconds, node_writes(self.server.api) - writes, usage.ru_maxrss // 1024

    @property
    def site(self):
        """Run by the peer's own ansible-core, so that start-up costs both the same."""
        return [peer_environment() / "ansible-playbook", "site.yml", "--tags", "worker_labels", "-i", self.inventory]


def peer_environment():
    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", *PEER_PACKAGES], check=True)

    return downloads.cached(("labelling-peers", *PEER_PACKAGES), install) / "bin"


def contenders(fleet):
    """Name -> command and its input. Each peer is handed the finished labels, and decides nothing."""
    nodes = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": LABELS}} for name in fleet.names]
    folder, peers, kubectl = fleet.server.directory, peer_environment(), downloads.kubernetes("1.34") / "kubectl"
    (folder / "nodes.yml").write_text("\n---\n".join(map(json.dumps, nodes)))
    task = {"kubernetes.core.k8s": {"state": "patched", "src": str(folder / "nodes.yml")}}
    (folder / "k8s.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    pairs = [f"{key}={value}" for key, value in LABELS.items()]
    # Ten names a call stay within kubectl's own rate limit.
    batches = "".join(" ".join(fleet.names[start : start + 10] + pairs) + "\n" for start in range(0, FLEET, 10))
    return {
        "site.yml --tags worker_labels": (fleet.site, ""),
        "kubernetes.core.k8s, one task": ([peers / "ansible-playbook", folder / "k8s.yml"], ""),
        "kubectl label, 16 at once, 10 Nodes each": (
            ["xargs", "-P16", "-L1", kubectl, "label", "--overwrite", "nodes"],
            batches,
        ),
        "kubectl apply, one file": ([kubectl, "apply", "-f", folder / "nodes.yml"], ""),
    }


def against(seconds, ours):
    return f"{seconds:.2f} s ({seconds / ours:.1f}x)"


def peers():
    with ApiServer() as server:
        fleet = Fleet(server, FLEET)
        ways = contenders(fleet)
        runs = {name: [] for name in ways}
        for _round in range(REPEATS):
            for name, (command, stdin) in list(ways.items()):
                fleet.strip()
                first = fleet.measure(command, PATIENCE, stdin)
                if first[0] is None:
                    del ways[name]
                else:
                    runs[name].append((first, fleet.measure(command, PATIENCE * 2, stdin)))
    medians = {name: [statistics.median(run[turn][0] for run in runs[name]) for turn in (0, 1)] for name in ways}
    ours = next(iter(medians.values()))
    rows = [
        [name, *map(against, times, ours, strict=True), runs[name][-1][1][1]] for name, times in medians.items()
    ] + [[name, f"over {PATIENCE} s", "", ""] for name in runs if name not in ways]
    print(table((f"{FLEET} Nodes, median of {REPEATS}", "First run", "Nothing to change", "Writes then"), rows))


def scale():
    rows = []
    for size in (FLEET, 10 * FLEET):
        with ApiServer() as server:
            fleet = Fleet(server, size)
            first, _writes, first_mb = fleet.measure(fleet.site)
            again, writes, again_mb = fleet.measure(fleet.site)
        rows.append((size, f"{first:.1f} s", f"{again:.1f} s", writes, f"{max(first_mb, again_mb)} MB"))
    print(table(("Nodes", "First run", "Nothing to change", "Writes then", "Largest process"), rows))


if __name__ == "__main__":
    parts = {"peers": peers, "scale": scale}
    for part in sys.argv[1:] or parts:
        parts[part]()
