"""How long verify.yml takes on a large fleet, with detection off and no master to contact."""

from __future__ import annotations

import io
import statistics
import tempfile
import time
from contextlib import redirect_stdout

from tests.lab import ansible, labels
from tests.lab.apiserver import ApiServer, node

PRODUCT = "atlas_800t_a2"
SIZES = (4, 1250, 5000)
RUNS = 3


def seconds(server: ApiServer, names: list[str]) -> float:
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(io.StringIO()):
        variables = {
            "npuops_kubeconfig": server.kubeconfig,
            "worker_labels_detect": False,
            "verify_report_dir": directory,
        }
        started = time.monotonic()
        ansible.playbook(
            "verify.yml", inventory={PRODUCT: {"hosts": dict.fromkeys(names)}}, variables=variables
        ).succeeded()
        return time.monotonic() - started


def main() -> None:
    print(f"Workers  verify.yml, median of {RUNS}")
    names: list[str] = []
    with ApiServer() as server:
        for size in SIZES:
            added = [f"worker{number}" for number in range(len(names), size)]
            server.add_nodes(node(name, labels=labels.worker(PRODUCT, "arm64")) for name in added)
            names += added
            print(f"{size:>7,}  {statistics.median(seconds(server, names) for _run in range(RUNS)):.1f} s")


if __name__ == "__main__":
    main()
