"""Read what the controller needs to plan a change on this host."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._etcd.cluster import Cluster, connect
from .._etcd.gateway import encode
from .._host import files, systemd
from .._host.cgroup import read_cgroup
from .._host.errors import NpuopsError
from .._host.kubelet import find_kubelet
from .._host.machine import machine_ids
from .._host.probes import api_server_ready, readyz_url
from .._host.process import Process, find_processes
from .edit import API_SERVER, COMPONENTS, ETCD
from .guards import largest_database
from .store import Store
from .units import component_processes, find_units, unit_of

# Programs that move the cluster's address between masters.
_ADDRESS_HOLDERS = ("kube-vip", "keepalived")
# A path that only this installer leaves on a master.
_INSTALLER_MARKS = (
    ("kubeasz", "/opt/kube/bin/kube-apiserver"),
    ("Kubespray", "/etc/kubernetes/kubescheduler-config.yaml"),
    ("Kubespray", "/etc/kubernetes/ssl/ca.crt"),
    ("sealos", "/var/lib/sealos/data"),
    ("KubeKey", "/usr/local/bin/kube-scripts"),
)
_KUBE_SYSTEM = encode("/registry/namespaces/kube-system")
_UID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def read_host(
    manifest_dir: Path, store: Store, names: Sequence[str], running: bool, patches: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the host's state. `names` are the manifests to edit. Without `running`, only files are read."""
    pod_files = files.read_pod_files(manifest_dir)
    units = find_units(name for name in COMPONENTS if running and str(manifest_dir / f"{name}.yaml") not in pod_files)
    manifests = {str(manifest_dir / name): files.read_manifest(manifest_dir / name) for name in names}
    state: dict[str, Any] = {
        "unsettled": _is_locked(lock_directory(manifest_dir)) or bool(store.unfinished()),
        "manifests": {**manifests, **units},
        "pod_files": pod_files,
        "units": units,
        "records": {
            "directory": str(store.directory),
            "exist": store.has_record,
            "originals": store.originals(),
            "applied": store.applied(),
            "by_role": store.by_role(),
            "last_changes": {path: store.last_change(Path(path)) for path in pod_files},
            "patches": {path: Path(path).read_text("utf-8", "replace") for path in patches if os.path.isfile(path)},
        },
    }
    if not running:
        return state
    kubelet = find_kubelet()
    processes = {name: [*filter(None, map(_describe, component_processes(name)))] for name in COMPONENTS}
    return {
        **state,
        "processes": processes,
        "kubelet": kubelet and {"node_name": kubelet.node_name, "pod_suffix": kubelet.pod_suffix},
        "capacity": {
            "cpu": f"{os.cpu_count()}",
            "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGESIZE')}",
        },
        "etcd": _etcd(manifest_dir, processes[ETCD][0]["flags"]) if processes[ETCD] else None,
        "api_server_serves": any(api_server_ready(readyz_url(one.flags), one) for one in find_processes(API_SERVER)),
        "address_holder": next((name for name in _ADDRESS_HOLDERS if find_processes(name)), None),
        "installer": next((name for name, path in _INSTALLER_MARKS if os.path.exists(path)), None),
        # Containers share a boot ID, and each has its own network.
        "machine": {**machine_ids(), "network": os.readlink("/proc/self/ns/net")},
    }


def lock_directory(manifest_dir: Path) -> Path:
    """Return the directory to lock. A host that has only units may have no manifests directory."""
    return manifest_dir if manifest_dir.is_dir() or not systemd.is_running() else Path(systemd.UNITS)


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
            "unit": unit_of(process),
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
    serves = bool(member and member.healthy)
    return {
        "serves": serves,
        "members": len(survey.voters),
        "cluster_uid": _cluster_uid(cluster) if serves else None,
        "leader": bool(member and member.leader),
        "nospace": survey.has_alarm("NOSPACE"),
        "largest_database": largest_database(flags, survey),
    }


def _cluster_uid(cluster: Cluster) -> str | None:
    """Return the UID of the namespace kube-system, which no other cluster has. None if it is encrypted or elsewhere."""
    try:
        stored = cluster.call("kv/range", {"key": _KUBE_SYSTEM}).get("kvs", ())
    except NpuopsError:
        return None
    found = _UID.search(b"".join(base64.b64decode(entry["value"]) for entry in stored))
    return found.group().decode() if found else None
