"""Check that a process has its manifest's settings, and that it serves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._etcd.cluster import connect
from .._etcd.survey import Member, Survey
from .._host.cgroup import Cgroup
from .._host.errors import NpuopsError
from .._host.probes import api_server_ready, passes, readyz_url
from .._host.process import Process
from .edit import API_SERVER, ETCD, Edit, Revision, flag_matches


class NotProven(Exception):
    def __init__(self, edit: Edit, problem: str, log: Sequence[str] = ()) -> None:
        super().__init__(f"{edit.component} {problem}")
        self.log = list(log)


class OtherMember(NotProven):
    """etcd serves, but not the cluster's data. Waiting cannot help."""


def wrong_flags(revision: Revision, running: Mapping[str, str]) -> str | None:
    wrong = [f"--{name}" for name, value in revision.flags.items() if not flag_matches(value, running.get(name))]
    return f"does not run with the manifest's {', '.join(wrong)}" if wrong else None


def wrong_weight(revision: Revision, cgroup: Cgroup) -> str | None:
    if cgroup.has_request(revision.cpu_request):
        return None
    return f"does not have the CPU weight of a {revision.cpu_request}m request"


def not_serving(edit: Edit, process: Process, probes: Sequence[str] = ()) -> str | None:
    """Say why the process does not serve yet. Raises OtherMember."""
    if edit.component == API_SERVER and not api_server_ready(readyz_url(process.flags), process):
        return "does not pass /readyz"
    if edit.component == ETCD:
        member = serving_member(edit)
        if member is None:
            return "does not serve a read as a member of its cluster"
        difference = edit.member and other_member(edit.member, member)
        if difference:
            raise OtherMember(edit, difference)
    # A process that serves but fails the kubelet's probes is killed minutes later, and again and again.
    return next((f"fails the kubelet's probe {url}" for url in probes if not passes(url)), None)


def member_record(survey: Survey, member: Member) -> dict[str, int]:
    return {"cluster_id": survey.cluster_id, "member_id": member.id, "revision": survey.revision}


def other_member(before: Mapping[str, int], now: Mapping[str, int]) -> str | None:
    """Say how an etcd differs from the one that ran before. A new, empty one can have the same IDs."""
    for key, name in (("cluster_id", "cluster ID"), ("member_id", "member ID")):
        if now[key] != before[key]:
            return f"is not the member that it was: its {name} is {now[key]:x}, and was {before[key]:x}"
    if now["revision"] < before["revision"]:
        return f"has lost data: its revision is {now['revision']}, and was {before['revision']}"
    return None


def serving_member(edit: Edit) -> dict[str, int] | None:
    """Return the record of this host's etcd member if it serves."""
    try:
        cluster = connect(manifest_dir=str(edit.file.parent))
        survey = cluster.survey()
    except NpuopsError:
        return None
    member = cluster.local(survey)
    return member_record(survey, member) if member and member.healthy else None
