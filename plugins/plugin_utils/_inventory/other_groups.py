"""Find hosts that the user means us to work on, but lists in a group that we do not read."""

import re
from collections.abc import Collection

from ...module_utils._host.errors import NpuopsError
from .inventory import HTCONDOR_GROUPS, Groups, etcd_hosts, masters, members, some, squeeze, workers

# Names that are near those of the installers, but are not read.
_WORKERS = re.compile(r"(kube|kubernetes|k8s|npu|ascend)(node|worker)s?|workernodes?")
_MASTERS = re.compile(r"(kube|kubernetes|k8s)(master|controlplane)s?|controlplanes?")


def strangers(groups: Groups) -> list[str]:
    """Return the hosts that are in none of our groups."""
    known = {*masters(groups), *etcd_hosts(groups), *workers(groups), *members(groups, *HTCONDOR_GROUPS)}
    return [host for host in members(groups, "all") if host not in known]


def check_worker_groups(groups: Groups) -> None:
    """Refuse an inventory whose only workers are in another tool's group."""
    if not workers(groups):
        known = set(masters(groups))
        for name in (name for name in groups if _WORKERS.fullmatch(squeeze(name))):
            if hosts := [host for host in members(groups, name) if host not in known]:
                raise unread_workers(groups, hosts, "look like workers")


def unread_workers(groups: Groups, hosts: Collection[str], evidence: str) -> NpuopsError:
    names = [name for name in groups if name != "all" and not set(hosts).isdisjoint(groups[name])]
    return NpuopsError(
        f"The inventory has no worker, but {some(hosts)} (in {some(names)}) {evidence}",
        "List workers in the group `worker` or in a product group, or make their group a child of `worker`. "
        "Nothing was changed.",
    )


def check_master_groups(groups: Groups) -> None:
    """Refuse an inventory whose only masters are in a group that is not read."""
    for name in groups:
        if _MASTERS.fullmatch(squeeze(name)) and not masters(groups):
            _refuse_outside(groups, name, "master")


def check_pool_groups(groups: Groups) -> None:
    """Refuse a group such as condor_execute, if it stands where one of ours is missing from a pool."""
    for ours in (name for name in HTCONDOR_GROUPS if not groups.get(name)):
        for name in groups:
            if squeeze(name).removeprefix("ht").removesuffix("s") == squeeze(ours).removeprefix("ht"):
                _refuse_outside(groups, name, ours)


def _refuse_outside(groups: Groups, name: str, ours: str) -> None:
    known = set(members(groups, ours))
    if hosts := [host for host in members(groups, name) if host not in known]:
        raise NpuopsError(
            f"The group {name} is not read, so {some(hosts)} would be left out",
            f"List its hosts in `{ours}`, or make it a child of that group. Nothing was changed.",
        )
