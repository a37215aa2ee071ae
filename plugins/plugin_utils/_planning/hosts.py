"""The control plane hosts as this run has read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._change.edit import API_SERVER, ETCD
from ...module_utils._change.units import is_unit
from ...module_utils._host.errors import NpuopsError
from .._definitions.manifest import Manifest
from .._definitions.unit import definition
from .._task.action import HostAction


@dataclass(frozen=True)
class Host:
    """What static_pod_info found on one host."""

    name: str
    pods: Mapping[str, Any]  # by component: its manifest's path and content, and its process
    etcd: Mapping[str, Any] = field(default_factory=dict)
    records: Mapping[str, Any] = field(default_factory=dict)
    running: frozenset[str] = frozenset()  # the components that have a process, with or without a manifest
    api_server_serves: bool = True
    node_name: str | None = None
    machine: Mapping[str, str] = field(default_factory=dict)
    manifest_dir: str = ""
    patch_paths: Mapping[str, str] = field(default_factory=dict)  # by component
    unsettled: bool = False
    address_holder: str | None = None  # kube-vip or keepalived, if it runs there
    installer: str | None = None

    def manifest(self, component: str) -> Manifest:
        path = self.pods[component]["path"]
        return definition(self.pods[component]["content"], path, f"{path} on {self.name}")

    def is_unit(self, component: str) -> bool:
        return component in self.pods and is_unit(self.pods[component]["path"])

    def serves(self, component: str) -> bool:
        """Return whether a component serves. Only the API server and etcd are asked; the others count as serving."""
        return {API_SERVER: self.api_server_serves, ETCD: bool(self.etcd.get("serves"))}.get(component, True)


def kept_host(action: HostAction, name: str) -> Host | None:
    """Return None if this run has not read the host."""
    about = action.kept("static_pod_host", name)
    if about is None:
        return None
    converted = {"etcd": about["etcd"] or {}, "running": frozenset(about["running"])}
    return Host(name, action.kept("static_pods", name), **{**about, **converted})


def read_host(action: HostAction, name: str) -> Host:
    host = kept_host(action, name)
    if host is None:
        raise NpuopsError(f"{name}: its static pods have not been read", "Run npuops.cluster.static_pod_info first.")
    if host.unsettled:
        raise NpuopsError(
            f"{name}: another run is changing its static pods, or was interrupted there",
            "Let it finish. Then run again, without --check, on a play that has this host in its first batch.",
        )
    return host
