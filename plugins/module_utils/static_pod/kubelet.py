"""The host's kubelet: its settings, and what it still holds of a pod."""

from __future__ import annotations

import re
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .logs import POD_LOGS
from .process import Process, find_processes


@dataclass(frozen=True)
class Kubelet:
    process: Process

    @property
    def node_name(self) -> str | None:
        """None for a kubelet that belongs to no cluster, as on a host for etcd alone."""
        return self.pod_suffix if "kubeconfig" in self.process.flags else None

    @property
    def pod_suffix(self) -> str:
        return (self.process.flags.get("hostname-override") or socket.gethostname()).lower()

    @property
    def root(self) -> Path:
        return Path(self.process.flags.get("root-dir", "/var/lib/kubelet"))

    @property
    def image_gc_percent(self) -> int:
        """How full the images' disk may be before unused images are deleted."""
        flags = self.process.flags
        config = Path(f"{self.process.path}/root/{flags['config']}").read_bytes() if "config" in flags else b""
        match = re.search(rb"""^[^#\n]*imageGCHighThresholdPercent["']?\s*:\s*(\d+)""", config, re.MULTILINE)
        return int(flags.get("image-gc-high-threshold") or (match.group(1) if match else 85))

    def holds(self, logs: str) -> bool:
        """Whether it has yet to clear away the pod that writes these logs, whose folders end in the pod's id."""
        folders = POD_LOGS.glob(logs.partition("/")[0])
        return any((self.root / "pods" / folder.name.rpartition("_")[2]).exists() for folder in folders)


def find_kubelet() -> Kubelet | None:
    return next(map(Kubelet, find_processes("kubelet")), None)


def restart_kubelet() -> None:
    with suppress(OSError, subprocess.SubprocessError):  # whether it helped is seen from the pod
        subprocess.run(["systemctl", "restart", "kubelet"], timeout=60, check=False)
