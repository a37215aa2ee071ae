"""etcd_maintenance beside etcdctl, on three members with TLS whose files are half free pages.

python -m tests.benchmarks.etcd [MEGABYTES ...]
"""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from plugins.module_utils._host.text import table
from tests.lab.ansible import REPOSITORY
from tests.lab.etcd import MIB, Etcd

QUOTA = 8 << 30
ROUNDS = 3
# About a Pod, and with its key just under two pages.
VALUE = base64.b64encode(os.urandom(8000)).decode()


def prepare(megabytes: int, snapshot: Path) -> None:
    """Save a fragmented file, which every trial then starts from."""
    with Etcd(members=1, quota=QUOTA, flags=["--unsafe-no-fsync"]) as etcd:
        number = 0
        while etcd.store.size < megabytes * 1_000_000:
            keys = (f"/{('registry', 'garbage')[n % 2]}/{n}".encode() for n in range(number, number + 128))
            puts = [{"request_put": {"key": base64.b64encode(key).decode(), "value": VALUE}} for key in keys]
            etcd.store.call("kv/txn", success=puts)
            number += 128
        etcd.store.delete("/garbage/")
        etcd.etcdctl("compact", "--physical", str(etcd.store.revision))
        etcd.etcdctl("snapshot", "save", str(snapshot))


def with_etcdctl(etcd: Etcd) -> dict[str, float]:
    began = time.monotonic()
    etcd.etcdctl("snapshot", "save", str(etcd.directory / "etcdctl.db"))
    saved = time.monotonic()
    etcd.etcdctl("defrag", "--cluster")
    return {"etcdctl snapshot": saved - began, "etcdctl defrag": time.monotonic() - saved}


def with_module(etcd: Etcd) -> dict[str, float]:
    """Run the module as the program that it is on a host, where its memory can be read."""
    arguments = etcd.directory / "arguments.json"
    arguments.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": {**etcd.access, "pause_factor": 0}}))
    command = [sys.executable, "-m", "ansible_collections.npuops.cluster.plugins.modules.etcd_maintenance"]
    with subprocess.Popen([*command, arguments], cwd=REPOSITORY / "collections", stdout=subprocess.PIPE) as module:
        peak = 0
        while match := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{module.pid}/status").read_text()):
            peak = int(match.group(1)) * 1024
            time.sleep(0.1)
        result = json.loads(module.communicate()[0])
    assert [member["action"] for member in result["members"]] == ["defragment"] * 3, result
    return {"snapshot": result["snapshot"]["seconds"], "defrag": result["defrag_seconds"], "memory": peak}


def measure(megabytes: int) -> list[str]:
    trials = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        snapshot = Path(scratch, "fragmented.db")
        prepare(megabytes, snapshot)
        for trial in [with_etcdctl, with_module] * ROUNDS:
            with Etcd(quota=QUOTA) as etcd:
                etcd.restore(str(snapshot))
                os.sync()
                figures = trial(etcd)
                assert all(member.store.size < megabytes * MIB * 0.7 for member in etcd.members)
            print(f"{megabytes} MB:", {name: round(value, 2) for name, value in figures.items()}, file=sys.stderr)
            for name, value in figures.items():
                trials[name].append(value)
    row = [f"{megabytes} MB"]
    for step in ("defrag", "snapshot"):
        ours, theirs = median(trials[step]), median(trials[f"etcdctl {step}"])
        row += [f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}"]
    return [*row, f"{max(trials['memory']) / 1e6:.0f} MB"]


def main() -> None:
    header = ("FILE", "DEFRAG", "ETCDCTL", "RATIO", "SNAPSHOT", "ETCDCTL", "RATIO", "MODULE'S MEMORY")
    print(table(header, [measure(int(size)) for size in sys.argv[1:] or (200, 2000)]))
    print(f"Medians of {ROUNDS}. Our defrag includes the move of leadership and the health checks, but no pause.")


if __name__ == "__main__":
    main()
