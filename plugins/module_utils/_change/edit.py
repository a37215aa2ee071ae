"""The change of one manifest or unit, as the controller sends it to the host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._host.process import Process, find_processes
from .units import is_unit, unit_process

API_SERVER, ETCD = "kube-apiserver", "etcd"
# Each component, in the order they start, with the flag that tells two instances on one host apart.
COMPONENTS = {
    ETCD: "listen-peer-urls",
    API_SERVER: "secure-port",
    "kube-controller-manager": "secure-port",
    "kube-scheduler": "secure-port",
}


@dataclass(frozen=True)
class Revision:
    text: str
    flags: dict[str, str | None]  # None: must be absent
    cpu_request: int


@dataclass(frozen=True)
class Edit:
    path: str
    component: str
    before: Revision
    after: Revision
    logs: str  # a glob under /var/log/pods
    grace_seconds: int
    probes: list[str]  # the URLs that the kubelet polls
    originals: dict[str, Any] = field(default_factory=dict)  # to record; see store.merge_originals
    data_dir: str | None = None  # etcd's, as a path on the host
    member: dict[str, int] | None = None  # who etcd was before the change; see proof.member_record
    by_role: bool = False
    requested: list[str] = field(default_factory=list)  # the flags that were asked for, whether they change or not

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Edit:
        return cls(**{**data, "before": Revision(**data["before"]), "after": Revision(**data["after"])})

    @property
    def file(self) -> Path:
        return Path(self.path)

    @property
    def unit(self) -> str | None:
        """The name of its systemd unit. None for a static pod."""
        return self.file.name if is_unit(self.path) else None

    def process(self) -> Process | None:
        if self.unit:
            return unit_process(self.unit)
        return pod_process(self.component, self.after.flags) or pod_process(self.component, self.before.flags)


def flag_matches(written: str | None, running: str | None) -> bool:
    # The kubelet expands $(NAME) from the container's environment.
    return written == running or (written is not None and running is not None and "$" in written)


def pod_process(component: str, flags: Mapping[str, str | None]) -> Process | None:
    """Return the process of the pod with these flags. A host may run a second etcd, as for events."""
    name = COMPONENTS.get(component)
    if name is None:
        return None
    ours = [process for process in find_processes(component) if flag_matches(flags.get(name), process.flags.get(name))]
    return ours[0] if ours else None
