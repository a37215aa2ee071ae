"""Checks that the host makes just before a change."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from .._etcd.disk import WAL_ROOM, read_disk
from .._etcd.survey import Member, Survey
from .._host import binary, systemd
from .._host.cri import image_stores
from .._host.errors import NpuopsError
from .._host.flags import go_integer
from .._host.kubelet import Kubelet
from .._host.probes import api_server_ready, readyz_url
from .._host.text import human_bytes
from .edit import API_SERVER, ETCD, Edit, flag_matches
from .units import Unit, is_unit

QUOTA = "quota-backend-bytes"
_DEFAULT_QUOTA = 2 << 30
_MOST_OF_QUOTA = 0.9
_DATABASE = "member/snap/db"
_STOPPED_WITH = ("RequiredBy", "BoundBy", "ConsistsOf")


def quota_problem(quota: str | None, file_size: int) -> str | None:
    """Say why this quota is too small, or return None.

    etcd compares its quota with the file's size, not with the data in it, and one alarm stops every write.
    """
    limit = go_integer(quota) or _DEFAULT_QUOTA
    if limit < 0 or file_size <= limit * _MOST_OF_QUOTA:
        return None
    return f"a quota of {human_bytes(limit)} leaves too little room above a member's file of {human_bytes(file_size)}"


def largest_database(flags: Mapping[str, str | None], survey: Survey | None) -> int:
    local = Path(flags.get("data-dir") or os.devnull, _DATABASE)
    return max([local.stat().st_size if local.is_file() else 0, *(m.size for m in (survey.members if survey else ()))])


def check_quota(edit: Edit, survey: Survey | None) -> None:
    quota = edit.after.flags.get(QUOTA)
    # Only a revert brings back a $(VARIABLE), and its plan has read that.
    if edit.component == ETCD and quota != edit.before.flags.get(QUOTA) and "$(" not in (quota or ""):
        problem = quota_problem(quota, largest_database(edit.before.flags, survey))
        if problem:
            raise NpuopsError(
                f"etcd would stop taking writes: {problem}",
                f"Choose a larger {QUOTA}, or shrink the files with maintain_etcd.yml first.",
            )


def check_flags(edit: Edit) -> None:
    process = edit.process()
    if process:
        new = {name: value for name, value in edit.after.flags.items() if value != edit.before.flags.get(name)}
        # The kubelet expands $(NAME), so only the start can tell whether such a value is good.
        literal = {name: value for name, value in new.items() if value is not None and "$(" not in value}
        binary.check_flags(process, edit.component, literal)


def check_disks(edits: Sequence[Edit], kubelet: Kubelet | None) -> None:
    """Fail if a disk is too full for a restart.

    On a full disk the old pod runs on, but no new one starts, not even from the old manifest.
    """
    stores = image_stores(kubelet.image_socket) if kubelet else []
    of_pods = [str(kubelet.root), "/var/log/pods"] if kubelet else []
    data = [edit.data_dir for edit in edits]
    for path in filter(None, (*of_pods, *stores, *data)):
        free = read_disk(path).free
        if free < WAL_ROOM:
            raise NpuopsError(
                f"The disk of {path} has {human_bytes(free)} free, too little to start a pod",
                f"Free at least {human_bytes(WAL_ROOM)} there.",
            )
    for store in stores:
        disk = read_disk(store)
        used = 100 - disk.free * 100 // disk.total
        if kubelet and used >= kubelet.image_gc_percent:
            raise NpuopsError(
                f"The disk of {store} is {used}% full, so the kubelet may delete the image while its pod is stopped",
                f"Bring it under {kubelet.image_gc_percent}%.",
            )


def check_unit(edit: Edit, edits: Sequence[Edit]) -> None:
    """Fail if restarting the unit would apply another edit, change its version, or stop another service."""
    process = edit.process() if edit.unit else None
    if not (edit.unit and process):
        return
    program = Unit.parse(edit.before.text).binary
    if not (process.path / "exe").samefile(program):
        raise NpuopsError(
            f"{program} was replaced after {edit.component} started, so a restart would change its version",
            "Finish that upgrade, or put the old program back.",
        )
    before, after = edit.before.flags, edit.after.flags
    pending = [
        f"--{name}"
        for name in sorted({*process.flags, *before} - {*edit.requested})
        if before.get(name) == after.get(name) and not flag_matches(before.get(name), process.flags.get(name))
    ]
    if pending:
        raise NpuopsError(
            f"{edit.unit} and its running process differ in {', '.join(pending)}, which a restart would apply too",
            "Undo that edit, or restart the unit yourself, one host at a time.",
        )
    bound = (name for _key, names in systemd.show(edit.unit, *_STOPPED_WITH) for name in names.split())
    for name in sorted(set(filter(is_unit, bound)) - {other.unit for other in edits}):
        if dict(systemd.show(name, "ActiveState"))["ActiveState"] == "active":
            raise NpuopsError(
                f"systemd would stop {name} together with {edit.unit}, and not start it again",
                f"In {name}, name {edit.unit} in Wants= instead, and run `systemctl daemon-reload`.",
            )


def check_data(edit: Edit) -> None:
    """Fail if the next etcd would not find the database that the running one has open."""
    process = edit.process() if edit.component == ETCD else None
    if process is None or "data-dir" not in process.flags or "$" in (edit.before.flags.get("data-dir") or ""):
        return
    data_dir = process.flags["data-dir"]
    in_use = Path(f"{process.path}/{'root' if os.path.isabs(data_dir) else 'cwd'}/{data_dir}", _DATABASE)
    on_host = Path(edit.data_dir or os.devnull, _DATABASE)
    if not (in_use.exists() and on_host.exists() and in_use.samefile(on_host)):
        raise NpuopsError(
            f"etcd would not find its data after a restart: the database that it has open is not in "
            f"{edit.data_dir or 'a hostPath volume'}",
            f"Take a snapshot now. Then check the volume in {edit.path}, and what is mounted there.",
        )


def check_quorum(survey: Survey, member: Member | None) -> None:
    if member is None:
        raise NpuopsError("This host's etcd is not among its cluster's members", "Check its --advertise-client-urls.")
    if survey.has_alarm("CORRUPT"):
        raise NpuopsError("etcd has a CORRUPT alarm", "Replace the member that raised it before restarting any.")
    if not can_spare(survey, member):
        others = ", ".join(f"{other.name} is {other.state}" for other in survey.unhealthy if other.id != member.id)
        raise NpuopsError(
            f"Restarting {member.name} would cost etcd its quorum: {others or 'it is one of only two members'}",
            "Bring the other members back first." if others else "Add a third member first.",
        )


def can_spare(survey: Survey, member: Member) -> bool:
    """Return whether this member may restart. A single member always may, as it has no quorum to protect."""
    return len(survey.voters) == 1 or not survey.costs_quorum(member)


def check_other_api_servers(edit: Edit, peers: Sequence[str] | None, survey: Survey | None) -> None:
    process = edit.process() if edit.component == API_SERVER else None
    if process is None:
        return
    if survey and not any(member.healthy for member in survey.voters):
        raise NpuopsError("etcd has no quorum, so a new API server could not start", "Repair etcd first.")
    if peers == [] or any(api_server_ready(peer, process) for peer in peers or ()):
        return
    if not api_server_ready(readyz_url(process.flags), process):
        return
    if peers is None:
        raise NpuopsError(
            "This API server is healthy, and the others could not be listed to see whether it is the last",
            "Give the controller access to the API: see npuops_kubeconfig.",
        )
    raise NpuopsError(
        f"This is the last healthy API server of {len(peers) + 1}: no answer from {', '.join(peers)}",
        "Bring another one back first.",
    )
