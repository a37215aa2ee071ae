"""A backup's steps on a host: read its keys, and save a snapshot for the controller to fetch."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .._host.errors import NpuopsError
from .._host.process import find_processes
from . import settings
from .cluster import Cluster, connect
from .disk import read_disk
from .etcdctl import SILENCE_TIMEOUT, own_etcdctl, start_saving
from .keys import fingerprints, key_files, read_key
from .local import host_path, local_members, manifest_text
from .snapshot import check_room, choose_source, save_snapshot
from .survey import Member
from .tools import Tool

API_SERVER, CONTROLLER_MANAGER = "kube-apiserver", "kube-controller-manager"


def read_host(access: Mapping[str, Any]) -> dict[str, Any]:
    """Return the host's keys, and how well it suits taking the snapshot: the lowest `rank` is best."""
    members = local_members(access["manifest_dir"])
    reply: dict[str, Any]
    try:
        cluster = connect(**access)
        survey = cluster.survey()
        source = choose_source(cluster, survey)
        if not source.healthy or survey.has_alarm("CORRUPT"):
            raise NpuopsError(
                "etcd has a CORRUPT alarm" if source.healthy else "etcd has no quorum, so its data may be out of date",
                "Repair it first. The earlier backups were kept.",
            )
        urls = {url for member in survey.members for url in member.client_urls}
        members = [member for member in members if urls & set(member.client_urls)]
        reply = {"cluster_id": survey.cluster_id, "rank": [not cluster.data_dir(source), source.leader]}
    except NpuopsError as error:
        reply = {"problem": str(error)}

    programs = [(member.flags, member.process) for member in members]
    for program in (API_SERVER, CONTROLLER_MANAGER):
        running = [(process.flags, process) for process in find_processes(program)[:1]]
        programs += running or [(settings.from_manifest(manifest_text(access["manifest_dir"], program)), None)]
    files: dict[str, str] = {}
    for flags, process in programs:
        files.update(key_files(flags, partial(host_path, process) if process else str))
    authorities = (files.get(member.flags.get("trusted-ca-file", "")) for member in members)
    return {
        **reply,
        "keys": {name: read_key(path) for name, path in files.items()},
        "authorities": fingerprints(Path(path).read_bytes() for path in authorities if path),
    }


def take_snapshot(access: Mapping[str, Any], path: str, check_mode: bool) -> dict[str, Any]:
    """Save a snapshot at `path`, for the owner of its directory alone."""
    cluster = connect(**access)
    survey = cluster.survey()
    source = choose_source(cluster, survey)
    directory = os.path.dirname(path)
    try:
        reserve = check_room(cluster, survey, directory)
    except NpuopsError as error:
        raise NpuopsError(error.cause, "Free some space there, or set ansible_remote_tmp to another disk.") from None
    if not check_mode:
        with own_etcdctl(cluster, source) as tool:
            if tool:
                _save(tool, cluster, source, path, reserve)
            else:
                os.rename(save_snapshot(cluster, survey, directory).path, path)
        os.chown(path, os.stat(directory).st_uid, -1)
    return {
        "cluster_id": f"{survey.cluster_id:x}",
        "members": {member.name: list(member.peer_urls) for member in survey.voters},
        "version": source.version,
        "source": source.name,
        "size": source.size,
    }


def _save(tool: Tool, cluster: Cluster, source: Member, path: str, reserve: int) -> None:
    """Save it without reading it. The controller verifies the hash, and doing so here too makes a backup slower."""
    size, grew = 0, time.monotonic()
    with start_saving(tool, cluster, source, path) as saving:
        try:
            while time.monotonic() - grew < SILENCE_TIMEOUT:
                with suppress(subprocess.TimeoutExpired):
                    tool.finish(saving, 0.1)
                    return
                with suppress(FileNotFoundError), open(f"{path}.part", "rb") as part:
                    # So that etcd's own syncs never queue behind gigabytes of ours.
                    os.fdatasync(part.fileno())
                    if part.seek(0, os.SEEK_END) > size:
                        size, grew = part.tell(), time.monotonic()
                if read_disk(path).free < reserve:
                    raise NpuopsError(f"The disk of {path} was filling up", "Free some space there, and run again.")
        finally:
            saving.kill()
    raise NpuopsError(f"{source.name} sent nothing for {SILENCE_TIMEOUT:g} s", "Read its log, and run again.")
