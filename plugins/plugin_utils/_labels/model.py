"""What labelling knows about a host and a Node, and what it decides for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import Any, NamedTuple

from .._inventory.inventory import Identity, node_aliases
from .site_values import RECORD, SiteValues, read_record, taint_name
from .status import Status

# A label's new value, or None to remove it.
Changes = dict[str, str | None]
# The annotation that holds a Node's last probe.
HARDWARE = "npuops.cluster/hardware"


@dataclass(frozen=True, slots=True)
class Host:
    identity: Identity
    # None where the inventory lists no host of that kind at all, and so says nothing about this one.
    master: bool | None = False
    worker: bool | None = True
    declared: str | None = None
    # Only an installer's group lists it, so it may well have no NPU.
    is_plain_node: bool = False
    # Its hardware, from this run's probe or its Node's record, or why that is unknown although it was wanted.
    npu: Mapping[str, Any] | None = None
    probe_failure: str | None = None
    machine_ids: Mapping[str, str] | None = None
    # Whether this run tried to probe it.
    probed: bool = False
    # The options of npu_detect. None where its hardware is not wanted.
    probe_options: Mapping[str, Any] | None = None
    # A digest of how a probe reaches it. None where no record is read or written.
    route: str | None = None
    force_probe: bool = False
    # None follows the cluster.
    noded: bool | None = None
    table: str | None = None
    force: bool = False
    site_values: SiteValues = field(default_factory=SiteValues)
    # A worker that is to lose all that we set. It no longer counts as a worker.
    retired: bool = False

    @property
    def name(self) -> str:
        return self.identity.host

    @property
    def is_recalled(self) -> bool:
        return self.npu is not None and not self.probed


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str]
    architecture: str | None
    aliases: tuple[str, ...] = ()
    version: str = ""
    # Both are empty when only the metadata was read.
    status: Status = field(default_factory=Status)
    taints: Sequence[Mapping[str, str]] = ()
    recorded: SiteValues | None = field(default_factory=SiteValues)
    hardware: str | None = None

    @property
    def taint_values(self) -> dict[str, str]:
        return {taint_name(taint): taint.get("value", "") for taint in self.taints}

    @classmethod
    def of(cls, node: Mapping[str, Any]) -> Node:
        """Read a Node object, or its metadata alone."""
        metadata = node["metadata"]
        # Thousands of Nodes have much the same labels.
        labels = {intern(key): intern(value) for key, value in (metadata.get("labels") or {}).items()}
        annotations = metadata.get("annotations") or {}
        status = node.get("status", {})
        reported = status.get("nodeInfo", {})
        return cls(
            name=metadata["name"],
            labels=labels,
            architecture=labels.get("kubernetes.io/arch") or reported.get("architecture") or None,
            aliases=tuple(node_aliases(node)),
            version=metadata["resourceVersion"],
            status=Status.of(status),
            taints=node.get("spec", {}).get("taints") or (),
            recorded=read_record(annotations.get(RECORD)),
            hardware=annotations.get(HARDWARE),
        )


class Finding(NamedTuple):
    """Something to tell the user. The message leaves out the host, so that like findings print as one."""

    kind: str
    message: str
    # Whether it makes the run end non-zero.
    fails: bool = False


@dataclass(slots=True)
class NodePlan:
    host: Host
    node: Node | None = None
    # The product group, or the groups that the hardware allows.
    products: tuple[str, ...] = ()
    changes: Changes = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    plugins_to_restart: list[str] = field(default_factory=list)
    taint_changes: Changes = field(default_factory=dict)
    # The site's values that are ours or are about to be. None if the plan leaves them, and their record, alone.
    ours: SiteValues | None = None
    hardware_change: Changes = field(default_factory=dict)

    @property
    def record(self) -> SiteValues | None:
        """What the Node's record must say after the changes, some of which a running pod may have ruled out."""
        if self.ours is None or self.node is None:
            return None
        if not any(self.ours):
            return self.ours
        labels, taints = self.after, changed(self.node.taint_values, self.taint_changes)
        return SiteValues(
            {key: labels[key] for key in self.ours.labels if key in labels},
            {name: taints[name] for name in self.ours.taints if name in taints},
        )

    @property
    def needs_patch(self) -> bool:
        return self.relabels or bool(self.hardware_change)

    @property
    def relabels(self) -> bool:
        is_recorded = self.node is None or self.record in (None, self.node.recorded)
        return bool(self.changes or self.taint_changes) or not is_recorded

    @property
    def present(self) -> Mapping[str, str]:
        return self.node.labels if self.node else {}

    @property
    def after(self) -> dict[str, str]:
        return changed(self.present, self.changes)


def changed(labels: Mapping[str, str], changes: Changes) -> dict[str, str]:
    return {key: value for key, value in {**labels, **changes}.items() if value is not None}
