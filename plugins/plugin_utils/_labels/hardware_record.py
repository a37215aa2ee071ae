"""The annotation in which a Node keeps its last probe, so that a later run need not contact the host.

It holds the result, and a digest of everything that the result depends on. It counts only while that digest is the
same, so one that is damaged or from another release costs a probe and nothing more.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from .model import HARDWARE, Changes, Host, Node
from .probe_code import SOURCES
from .sharing import shared
from .status import Status

_FORMAT = 1
# Any other finding can pass with no sign on the Node, as when a driver is installed.
_LASTING = {"unknown_board"}


class Record(NamedTuple):
    host_name: str
    npu: Mapping[str, Any]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


_CODE = digest(SOURCES)


def current_record(node: Node, hosts: Mapping[str, Host]) -> tuple[Host, Record] | None:
    """Return the host that the Node's record is about, if nothing has changed since it was probed."""
    # The status of a Node that is not Ready is old, and would hide a restart.
    if not node.hardware or not node.status.ready:
        return None
    try:
        stored = json.loads(node.hardware)
        host, record = hosts[stored["host"]], Record(stored["host_name"], shared(stored["npu"]))
        return (host, record) if host.route and node.hardware == _text(host, record, node.status) else None
    except ValueError, LookupError, TypeError:
        return None


def record_change(host: Host, node: Node, is_conflict: bool = False) -> Changes:
    """Return the annotation to set or remove. A host with trouble has none, so that every run probes it."""
    if host.retired or host.worker is False:
        wanted = None
    elif host.route and host.probed and host.npu:
        npu = dict(host.npu)
        record = Record(npu.pop("host_name"), npu)
        is_sound = {finding["kind"] for finding in npu["findings"]} <= _LASTING and not is_conflict
        is_this_boot = node.status.boot_id and node.status.boot_id == (host.machine_ids or {}).get("bootID")
        wanted = _text(host, record, node.status) if is_sound and is_this_boot else None
    else:
        return {}
    return {} if wanted == node.hardware else {HARDWARE: wanted}


def _text(host: Host, record: Record, status: Status) -> str:
    machine = status.boot_id, status.machine_id, status.system_uuid
    seal = digest(_CODE, host.route, machine, _disagreement(status, record.npu["chip_count"]), record)
    stored = {"format": _FORMAT, "host": host.name, **record._asdict(), "digest": seal}
    return json.dumps(stored, sort_keys=True, separators=(",", ":"))


def _disagreement(status: Status, chips: int) -> tuple[str, int, int] | None:
    """Return what the device plugin reports, if that differs from the probe.

    A device plugin starts only once its Node is labelled. Its arrival is no change if it reports what was probed.
    """
    agrees = not status.resources or status.chips == status.healthy_chips == chips
    return None if agrees else (status.resources, status.chips, status.healthy_chips)
