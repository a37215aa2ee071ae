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

_DOCKER_SHIM, _CONTAINERD = "/var/run/dockershim.sock", "/run/containerd/containerd.sock"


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
        return int(self._setting("image-gc-high-threshold", "imageGCHighThresholdPercent") or 85)

    @property
    def image_socket(self) -> str:
        """Where it reaches the container runtime's image service."""
        endpoint = self._setting("image-service-endpoint", "imageServiceEndpoint") or self._setting(
            "container-runtime-endpoint", "containerRuntimeEndpoint"
        )
        # With neither set, a kubelet before 1.24 serves Docker's shim itself, and later ones use containerd.
        default = _DOCKER_SHIM if Path(_DOCKER_SHIM).is_socket() else _CONTAINERD
        return endpoint.removeprefix("unix://") if endpoint else default

    def _setting(self, flag: str, key: str) -> str | None:
        """Return a setting from its flag, or else the last drop-in file, or else the configuration file."""
        flags = self.process.flags
        inside = f"{self.process.path}/root/"
        files = [Path(inside + flags["config"])] if "config" in flags else []
        files += sorted(Path(inside + flags["config-dir"]).rglob("*.conf")) if flags.get("config-dir") else []
        text = "\n".join(file.read_text("utf-8", "replace") for file in files)
        found = re.findall(rf"""^[^#\n]*\b{key}["']? *: *["']?([^\s"',}}]+)""", text, re.MULTILINE)
        return flags.get(flag) or (found[-1] if found else None)

    def holds(self, logs: str) -> bool:
        """Return whether the kubelet still has the directory of the pod that writes these logs."""
        folders = POD_LOGS.glob(logs.partition("/")[0])
        return any((self.root / "pods" / folder.name.rpartition("_")[2]).exists() for folder in folders)


def find_kubelet() -> Kubelet | None:
    return next(map(Kubelet, find_processes("kubelet")), None)


def restart_kubelet() -> None:
    with suppress(OSError, subprocess.SubprocessError):  # whether it helped is seen from the pod
        subprocess.run(["systemctl", "restart", "kubelet"], timeout=60, check=False)
