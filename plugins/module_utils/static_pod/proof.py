"""Whether a process is the one that a manifest describes, and whether it serves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..errors import NpuopsError
from ..etcd.cluster import connect
from .cgroup import Cgroup
from .edit import API_SERVER, ETCD, Edit, Revision, flag_matches
from .probes import api_server_ready, passes, readyz_url
from .process import Process


def wrong_flags(revision: Revision, running: Mapping[str, str]) -> str | None:
    wrong = [f"--{name}" for name, value in revision.flags.items() if not flag_matches(value, running.get(name))]
    return f"does not run with the manifest's {', '.join(wrong)}" if wrong else None


def wrong_weight(revision: Revision, cgroup: Cgroup) -> str | None:
    if cgroup.has_request(revision.cpu_request):
        return None
    return f"does not have the CPU weight of a {revision.cpu_request}m request"


def not_serving(edit: Edit, process: Process, probes: Sequence[str] = ()) -> str | None:
    if edit.component == API_SERVER and not api_server_ready(readyz_url(process.flags), process):
        return "does not pass /readyz"
    if edit.component == ETCD and not _etcd_serves(edit):
        return "does not serve a read as a member of its cluster"
    # A process that serves but fails the kubelet's probes is killed minutes later, and again and again.
    return next((f"fails the kubelet's probe {url}" for url in probes if not passes(url)), None)


def _etcd_serves(edit: Edit) -> bool:
    try:
        cluster = connect(manifest_dir=str(edit.file.parent))
        member = cluster.local(cluster.survey())
    except NpuopsError:
        return False
    return member is not None and member.healthy
