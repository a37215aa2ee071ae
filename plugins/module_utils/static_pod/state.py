"""All that the controller needs to know of a host before it plans a change there."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import NpuopsError
from ..etcd.cluster import connect
from . import files
from .cgroup import read_cgroup
from .edit import COMPONENTS, ETCD
from .guards import largest_database
from .kubelet import find_kubelet
from .process import Process, find_processes
from .store import Store


def read_host(manifest_dir: Path, store: Store, names: Sequence[str], running: bool) -> dict[str, Any]:
    """`names` are the manifests that may be edited. Without `running`, files alone are read."""
    state: dict[str, Any] = {
        "unsettled": _is_locked(manifest_dir) or bool(store.unfinished()),
        "manifests": {str(manifest_dir / name): files.read_manifest(manifest_dir / name) for name in names},
        "pod_files": files.read_pod_files(manifest_dir),
        "originals": store.originals(),
    }
    if not running:
        return state
    kubelet = find_kubelet()
    processes = {name: [*filter(None, map(_describe, find_processes(name)))] for name in COMPONENTS}
    return {
        **state,
        "processes": processes,
        "kubelet": kubelet and {"node_name": kubelet.node_name, "pod_suffix": kubelet.pod_suffix},
        "capacity": {
            "cpu": f"{os.cpu_count()}",
            "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGESIZE')}",
        },
        "etcd": _etcd(manifest_dir, processes[ETCD][0]["flags"]) if processes[ETCD] else None,
    }


def _is_locked(manifest_dir: Path) -> bool:
    try:
        with files.locked(manifest_dir, patience=0):
            return False
    except FileNotFoundError:
        return False
    except NpuopsError:
        return True


def _describe(process: Process) -> dict[str, Any] | None:
    try:
        return {
            "pid": process.pid,
            "started": process.started,
            "flags": process.flags,
            "cgroup": asdict(read_cgroup(process)),
        }
    except OSError:
        return None


def _etcd(manifest_dir: Path, flags: dict[str, str]) -> dict[str, Any] | None:
    try:
        cluster = connect(manifest_dir=str(manifest_dir))
        survey = cluster.survey()
    except NpuopsError:
        return None  # the checks before a restart say why
    member = cluster.local(survey)
    return {
        "leader": bool(member and member.leader),
        "nospace": survey.has_alarm("NOSPACE"),
        "largest_database": largest_database(flags, survey),
    }
