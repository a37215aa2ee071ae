"""The little that is needed of a Node's status. Most of its size is its list of images."""

import re
from collections.abc import Mapping
from sys import intern
from typing import Any, NamedTuple

from ...module_utils._host.quantity import amount
from .._kube.api import Json

_WHOLE_CHIPS = re.compile(r"huawei\.com/(Ascend\d+\w*|npu)")


class Status(NamedTuple):
    boot_id: str = ""
    machine_id: str = ""
    system_uuid: str = ""
    ready: bool = False
    kubelet: str = ""
    # What the device plugin reports: its resources' names, its chips, and how many of those are healthy.
    resources: str = ""
    chips: int = 0
    healthy_chips: int = 0

    @classmethod
    def of(cls, status: Mapping[str, Any]) -> Status:
        info = status.get("nodeInfo", {})
        capacity, allocatable = (_whole_chips(status.get(kind)) for kind in ("capacity", "allocatable"))
        return cls(
            boot_id=info.get("bootID", ""),
            machine_id=info.get("machineID", ""),
            system_uuid=info.get("systemUUID", ""),
            ready=any((one["type"], one["status"]) == ("Ready", "True") for one in status.get("conditions") or ()),
            kubelet=intern(info.get("kubeletVersion", "")),
            resources=intern(",".join(sorted(capacity))),
            chips=sum(capacity.values()),
            healthy_chips=sum(allocatable.values()),
        )

    @property
    def machine(self) -> Json:
        """The parts of a Node object that `is_same_machine` reads."""
        ready = {"type": "Ready", "status": str(self.ready)}
        return {"status": {"nodeInfo": {"bootID": self.boot_id, "machineID": self.machine_id}, "conditions": [ready]}}


def _whole_chips(resources: Mapping[str, str] | None) -> dict[str, int]:
    return {name: amount(name, count) for name, count in (resources or {}).items() if _WHOLE_CHIPS.fullmatch(name)}
