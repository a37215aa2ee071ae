"""Run a command beside a one-host pool, whose inventory it finds in NPUOPS_INVENTORY.

python -m tests.lab.htcondor_scenario 23.9|25 molecule test -s htcondor_slots
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.lab import htcondor
from tests.lab.ansible import BIN, REPOSITORY
from tests.lab.htcondor_jobs import equip

# The negotiator keeps its default timers, so that htcondor_negotiator has them to change.
SETTINGS = {"NUM_CPUS": 4, "MASTER_BACKOFF_CONSTANT": 1, "MASTER_BACKOFF_CEILING": 1}


def running_pool() -> htcondor.Pool:
    """The pool, for the command's own tests."""
    pool: htcondor.Pool = pickle.loads(Path(os.environ["NPUOPS_INVENTORY"]).with_name("pool").read_bytes())
    return pool


def run(version: str, command: Sequence[str]) -> int:
    with htcondor.pool(version, SETTINGS) as pool:
        equip(pool.manager)
        inventory = pool.directory / "inventory.yml"
        inventory.write_text(json.dumps(pool.inventory))
        inventory.with_name("pool").write_bytes(pickle.dumps(pool))
        env = {**os.environ, "NPUOPS_INVENTORY": str(inventory), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(command, cwd=REPOSITORY, env=env, check=False).returncode


if __name__ == "__main__":
    sys.exit(run(sys.argv[1], sys.argv[2:]))
