"""Whether a snapshot may be restored on these hosts, and how. Pure functions of what was read."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ...module_utils._etcd.disk import WAL_ROOM
from ...module_utils._etcd.tools import release
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.text import human_bytes, table
from .contents import Contents, Kubernetes
from .record import Record, cluster_name, differ, peers

Hosts = Mapping[str, Mapping[str, Any]]  # what each host's step `read` returned

_BUMP = 1_000_000_000
# Faster than any etcd writes. So the new revision is above every earlier one, even when those are lost.
_REVISIONS_A_SECOND = 100_000
_CLOCK_LEAD = 10 * _REVISIONS_A_SECOND
_OWN_BACKUP = "Use a backup of this cluster, or this snapshot's own inventory."


@dataclass(frozen=True)
class Snapshot:
    name: str
    taken: datetime
    contents: Contents
    kubernetes: Kubernetes
    record: Record | None

    @property
    def members(self) -> dict[str, list[str]]:
        return (self.record or self.contents).members


@dataclass(frozen=True)
class Plan:
    id: str
    sha256: str
    revision: int
    last_write: int
    # What etcd_restore_confirm may be: the cluster's name, then etcd's own IDs.
    names: list[str]
    members: dict[str, list[str]]
    hosts: list[str]
    etcd_hosts: list[str]
    api_hosts: list[str]
    # The interrupted restores, which are undone on the way.
    pending: list[dict[str, Any]]
    # Whether an interrupted restore of this snapshot already serves, and only has to be finished.
    resumes: bool
    has_old_data: bool
    api_served: bool


def make_plan(hosts: Hosts, snapshot: Snapshot, leave_out: Collection[str], run_id: str, now: datetime) -> Plan:
    etcd = {host: read["member"] for host, read in hosts.items() if read["member"]}
    api = {host: read["api"] for host, read in hosts.items() if "api" in read}
    live = [member["live"] for member in etcd.values() if member["live"]]
    members = _members(etcd, snapshot)
    _check_cluster(members, etcd, api, snapshot)
    _check_left_out(members, live, snapshot, leave_out)

    journals = [read["journal"] for read in hosts.values()]
    is_well = (
        all(member["live"] and member["live"]["serves"] for member in etcd.values())
        and all(server["serves"] for server in api.values())
        and not any(read["held"] for read in hosts.values())
    )
    # No data moves before every host has noted a restore, and no host forgets it before it has ended.
    pending = [entry for entry in journals[0] if all(entry in journal for journal in journals)]
    latest = [journal[-1] for journal in journals if journal]
    resumes = (
        len({entry["id"] for entry in latest}) == 1
        and latest[0]["sha256"] == snapshot.contents.sha256
        and sum(one["serves"] and one["revision"] >= latest[0]["revision"] for one in live) > len(etcd) // 2
    )
    if resumes:
        run_id, revision = latest[0]["id"], latest[0]["revision"]
    else:
        known = [snapshot.contents.revision, *(one["revision"] for one in (*live, *latest))]
        revision = _revision_after(max(known), now)
        pending = [] if is_well else pending
        for host, member in etcd.items():
            _check_member(host, member, snapshot)
    ways_back = [entry["id"] for entry in pending] + [""]
    has_old = [next((one["has_data"][key] for key in ways_back if key in one["has_data"]), 0) for one in etcd.values()]
    ids = [one["cluster_id"] for one in live] + ([snapshot.record.cluster_id] if snapshot.record else [])
    return Plan(
        id=run_id,
        sha256=snapshot.contents.sha256,
        revision=revision,
        last_write=snapshot.contents.last_write,
        names=[cluster_name(members), *ids],
        members=members,
        hosts=list(hosts),
        etcd_hosts=list(etcd),
        api_hosts=list(api),
        pending=pending,
        resumes=resumes,
        has_old_data=sum(has_old) > len(etcd) // 2 and (bool(pending) or not resumes),
        api_served=bool(pending) or any(server["serves"] for server in api.values()),
    )


def plan_again(plan: Plan, old_data: Contents, now: datetime) -> Plan:
    """Return the plan that restores the old data above the revisions that a failed restore has served."""
    return replace(
        plan,
        id=f"{plan.id}-back",
        sha256=old_data.sha256,
        revision=_revision_after(max(plan.revision, old_data.revision), now),
        last_write=old_data.last_write,
        pending=[],
        resumes=False,
    )


def _revision_after(known: int, now: datetime) -> int:
    """Return a revision above `known`, from the clock if possible: a restore that has lost all data uses that."""
    by_clock = int(now.timestamp()) * _REVISIONS_A_SECOND
    return by_clock if by_clock > known + _CLOCK_LEAD else known + _BUMP


def describe(plan: Plan, hosts: Hosts, snapshot: Snapshot, now: datetime) -> str:
    contents = snapshot.contents
    minutes = max(int((now - snapshot.taken).total_seconds()) // 60, 0)
    rows = []
    for host in plan.etcd_hosts:
        member = hosts[host]["member"]
        state = "down" if not member["live"] else "serves" if member["live"]["serves"] else "has no quorum"
        free = human_bytes(member["disks"][member["data_dir"]]["free"])
        tool = member["tool"] or "from its image"
        rows.append((host, member["name"], state, member["version"], tool, member["data_dir"], free))
    lines = [
        f"Cluster {plan.names[0]}",
        f"Snapshot {snapshot.name}",
        f"  It is {minutes // 1440} d {minutes // 60 % 24} h {minutes % 60} min old, "
        f"from {snapshot.taken:%Y-%m-%d %H:%M} UTC. Every write since then is lost.",
        f"  {human_bytes(contents.size)}, revision {contents.revision}, etcd {contents.release}. "
        "Its hash is correct, and it is of this cluster.",
        table(("HOST", "MEMBER", "NOW", "VERSION", "TOOL", "DATA", "FREE"), rows),
        *(
            f"{host} gets back {', '.join(read['missing_keys'])}."
            for host, read in hosts.items()
            if read["missing_keys"]
        ),
    ]
    if plan.resumes:
        lines.append("An interrupted restore of this snapshot already serves. This run only finishes it.")
    elif plan.pending:
        lines.append("An earlier restore was interrupted. This one takes its place.")
    return "\n".join(lines)


def _members(etcd: Hosts, snapshot: Snapshot) -> dict[str, list[str]]:
    """Return each host's member, at the address that etcd has for it, or else its flags, or else the snapshot."""
    members: dict[str, list[str]] = {}
    for host, member in etcd.items():
        name, listed = member["name"], (member["live"] or {}).get("members", {})
        urls = listed.get(name) or member["peer_urls"] or snapshot.members.get(name)
        if not urls or name in members or peers({name: urls}) & peers(members):
            raise NpuopsError(
                f"{host}: its member {name} has no name and peer address of its own",
                "Correct its --name and --initial-advertise-peer-urls.",
            )
        members[name] = list(urls)
    return members


def _check_cluster(members: Mapping[str, list[str]], etcd: Hosts, api: Hosts, snapshot: Snapshot) -> None:
    """Fail if the snapshot is of another cluster. A cluster that was installed anew has the same addresses."""
    other = f"{snapshot.name} is from another cluster"
    if snapshot.record and snapshot.record.sha256 != snapshot.contents.sha256:
        raise NpuopsError(f"{snapshot.name} is not the snapshot that its record describes", "Use another backup.")
    if not peers(snapshot.members) & peers(members):
        found = ", ".join(sorted(peers(snapshot.members)))
        raise NpuopsError(f"{other}: its members are at {found}, and none of these hosts is", _OWN_BACKUP)
    reinstalled = f'{_OWN_BACKUP} If the host was installed anew, see "On new disks" in docs/etcd.md.'
    for host, member in etcd.items():
        if snapshot.record and differ(snapshot.record.authorities, member["authorities"]):
            raise NpuopsError(f"{other}: etcd on {host} has another certificate authority", reinstalled)
        if differ(member["authorities"], next(iter(etcd.values()))["authorities"]):
            raise NpuopsError(f"{host} and {next(iter(etcd))} are of different clusters", "Correct the inventory.")
    for host, server in api.items():
        if differ(snapshot.kubernetes.authorities, server["authorities"]):
            raise NpuopsError(f"{other}: the API server on {host} has another certificate authority", reinstalled)
        if missing := sorted(set(snapshot.kubernetes.encryption_keys) - set(server["encryption_keys"])):
            raise NpuopsError(
                f"{host}: its API server lacks the encryption key {', '.join(missing)}, which the snapshot needs",
                "Add it to the server's encryption configuration. A backup's .tar file has the one of its time.",
            )


def _check_left_out(
    members: Mapping[str, list[str]], live: list[Any], snapshot: Snapshot, leave_out: Collection[str]
) -> None:
    """Fail if a member would not be restored, because it would go on serving the old data."""
    listed = {name for one in live for name in one["members"]}
    if running := sorted({name for one in live for name in one["answering"]} - set(members)):
        raise NpuopsError(
            f"etcd's member {', '.join(running)} runs on no host of the inventory",
            "Add its host to the inventory, or stop it for good.",
        )
    # After a loss of data, a member can answer for a new cluster of its own.
    known = listed if listed >= set(members) else listed | set(snapshot.members)
    if missing := sorted(known - set(members) - set(leave_out)):
        raise NpuopsError(
            f"etcd's member {', '.join(missing)} is on no host of the inventory",
            "Add its host. If that is gone for good, name the member in etcd_restore_leave_out.",
        )


def _check_member(host: str, member: Mapping[str, Any], snapshot: Snapshot) -> None:
    if member["version"] and release(snapshot.contents.release) > release(member["version"]):
        raise NpuopsError(
            f"{snapshot.name} is from etcd {snapshot.contents.release}, newer than {host}'s {member['version']}",
            "Upgrade etcd there first, or use a backup from before the upgrade.",
        )
    needs: Counter[int] = Counter()
    for path, disk in member["disks"].items():
        needs[disk["device"]] += snapshot.contents.size + (WAL_ROOM if path == member["data_dir"] else 0)
    for path, disk in member["disks"].items():
        # With less than a tenth of its disk free a kubelet evicts pods.
        tenth = disk["total"] // 10
        needed = needs[disk["device"]] + (tenth if member["is_pod"] and disk["free"] > tenth else 0)
        if disk["free"] < needed:
            raise NpuopsError(
                f"{host}: the disk of {path} has {human_bytes(disk['free'])} free, and needs {human_bytes(needed)}",
                "Free some space there. The snapshot's copy goes to another disk if you set ansible_remote_tmp.",
            )
