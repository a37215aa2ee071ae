"""Run a playbook or a module as a user would, and read what came of it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
# ansible-core imports DSA, so cryptography warns at the start of every command.
QUIET = {"PYTHONWARNINGS": "ignore:DSA is deprecated"}
LOCALHOST = {
    "all": {"hosts": {"localhost": {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}}}
}

Inventory = Path | Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    returncode: int
    output: str = field(repr=False)

    @property
    def recap(self) -> dict[str, dict[str, int]]:
        """The PLAY RECAP, such as recap["master1"]["changed"]."""
        lines = re.findall(r"^(\S+) +: (ok=.*)$", self.output.rpartition("PLAY RECAP")[2], re.MULTILINE)
        return {host: {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", counts)} for host, counts in lines}

    @property
    def changed(self) -> int:
        assert self.recap, self.output
        return sum(counts["changed"] for counts in self.recap.values())

    @property
    def text(self) -> str:
        """The output on one line, for finding a message that Ansible may have wrapped."""
        return " ".join(self.output.split())

    def succeeded(self) -> Run:
        assert self.returncode == 0, self.output
        return self

    def failed(self) -> Run:
        assert self.returncode != 0, self.output
        return self


@dataclass(frozen=True)
class Controller:
    """Where Ansible runs: `prefix` goes before each command, and `inventory` is the default one."""

    inventory: Inventory = field(default_factory=lambda: LOCALHOST)
    prefix: Sequence[str] = ()
    bin: Path = BIN
    cwd: Path = REPOSITORY
    env: Mapping[str, str] = field(default_factory=dict)

    def playbook(
        self,
        playbook: str | Path | list[Any],
        *arguments: str,
        inventory: Inventory | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> Run:
        """Run a playbook, given by name or as a list of plays."""
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(playbook, list):
                playbook = _written(Path(scratch, "plays.yml"), playbook)
            options = self._options(Path(scratch), inventory, variables)
            return self.run("ansible-playbook", str(playbook), *options, *arguments)

    def module(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *arguments: str,
        host: str = "localhost",
        inventory: Inventory | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Return the result of one of our modules on one host, whether it failed or not."""
        with tempfile.TemporaryDirectory() as scratch:
            options = self._options(Path(scratch), inventory, variables)
            task = ["-m", f"npuops.cluster.{name}", "-a", json.dumps(args) if args else ""]
            run = self.run("ansible", host, *task, *options, *arguments, ANSIBLE_CALLBACK_RESULT_FORMAT="json")
        status = re.search(rf"^{re.escape(host)} \| (\w+)!? => ", run.output, re.MULTILINE)
        assert status, run.output
        result = json.JSONDecoder().raw_decode(run.output, status.end())[0]
        return {**result, "failed": run.returncode != 0, "output": run.output}

    def run(self, program: str, *arguments: str, **env: str) -> Run:
        """Run one of ansible-core's programs."""
        process = self.start(program, *arguments, **env)
        try:
            output = process.communicate()[0]
        except BaseException:
            # The test's time is over, or the user has pressed Ctrl-C. The run must not reach the next test's cluster.
            process.terminate()
            raise
        # pytest shows this when a test fails.
        print(output)
        return Run(process.returncode, output)

    def start(self, program: str, *arguments: str, **env: str) -> subprocess.Popen[str]:
        """Start one of ansible-core's programs, as the leader of a process group that a test may kill."""
        return subprocess.Popen(
            [*self.prefix, self.bin / program, *arguments],
            cwd=self.cwd,
            env={**os.environ, "ANSIBLE_NOCOLOR": "1", "LC_ALL": "C.UTF-8", **QUIET, **self.env, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def _options(self, scratch: Path, inventory: Inventory | None, variables: Mapping[str, Any] | None) -> list[str]:
        inventory = self.inventory if inventory is None else inventory
        if not isinstance(inventory, Path):
            inventory = _written(scratch / "inventory.yml", inventory)
        return ["-i", str(inventory), "-e", f"@{_written(scratch / 'variables.yml', variables or {})}"]


def _written(path: Path, content: object) -> Path:
    path.write_text(json.dumps(content, default=str))
    return path


playbook = Controller().playbook
module = Controller().module
