"""An action's calls to its host, and large files to and from it that are never held in memory."""

import json
import posixpath
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils._host.errors import NpuopsError, WordedError
from .._ansible.internals import remote_tmp, run_command
from .._inventory.inventory import etcd_hosts, masters
from .._task.action import HostAction

_AWAITED = {
    "snapshot": "the snapshot",
    "prepare": "etcd's restore tool",
    **dict.fromkeys(("stop", "halt"), "the control plane to stop"),
    "start": "etcd to start",
    "prove": "etcd to serve",
    "open": "the control plane to start",
}


class RecoveryAction(HostAction):
    # Names the role, and the directory on each host that files pass through.
    role: str

    @cached_property
    def options(self) -> dict[str, Any]:
        return self.settings(self.role)

    @cached_property
    def control_plane(self) -> list[str]:
        groups = self.task_vars["groups"]
        return list(dict.fromkeys(etcd_hosts(groups) + masters(groups)))

    def call(self, operation: str, **request: object) -> dict[str, Any]:
        with self._reaching():
            args = {"operation": operation, "request": json.dumps(request)}
            result = self.execute("etcd_recovery_host", args, _AWAITED.get(operation, "the host"))
        if result.get("failed"):
            raise WordedError(str(result.get("msg")))
        return dict(result["reply"])

    @cached_property
    def transfer_dir(self) -> str:
        """It belongs to the login user, as a transfer has no become. With one name, a killed run's files are found."""
        with self._reaching():
            return posixpath.join(remote_tmp(self), f"npuops-{self.role}")

    @contextmanager
    def transfer(self, name: str) -> Iterator[str]:
        """Give a path on the host, in an empty directory that goes afterwards."""
        directory = shlex.quote(self.transfer_dir)
        with self._reaching():
            made = run_command(self, f"rm -rf {directory} && umask 077 && mkdir -p {directory}", become=False)
            if made["rc"]:
                raise NpuopsError(made["stderr"].strip(), "Free some space there, or set ansible_remote_tmp.")
            try:
                yield posixpath.join(self.transfer_dir, name)
            finally:
                with suppress(AnsibleError):  # the next run removes it
                    run_command(self, f"rm -rf {directory}", become=False)

    def download(self, path: str, target: Path) -> None:
        with self.waiting(f"{self.host}: fetching the snapshot"):
            self._connection.fetch_file(path, str(target))

    def upload(self, source: str, path: str) -> None:
        with self.waiting(f"{self.host}: sending the snapshot"):
            self._connection.put_file(source, path)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except AnsibleError as error:
            cause = "It cannot be reached" if isinstance(error, AnsibleConnectionFailure) else str(error).strip()
            raise NpuopsError(cause, f"Try `ansible {self.host} -b -m ping`.") from None
