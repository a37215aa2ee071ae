#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_maintenance
short_description: Reclaim space in etcd, and recover a cluster that is full
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Maintains a whole etcd cluster, version 3.4 to 3.6, from one host. It uses etcd's JSON gateway and needs no etcdctl.
  - It acts only where there is enough to reclaim, or under a NOSPACE alarm, and saves a verified snapshot first.
  - It defragments one member at a time, followers first, and moves leadership before the leader's turn.
    It proves the cluster healthy between members and stops at the first failure.
  - Under NOSPACE it compacts, defragments, checks every member against its quota, disarms the alarm and proves a write.
  - It refuses when a member is down or lagging, on a CORRUPT alarm, when a disk that it knows of lacks room, and on
    versions whose defrag can corrupt data (before 3.4.4, and 3.5.0 to 3.5.5).
options:
  endpoints:
    description:
      - Client URLs of the cluster. One is enough to find the rest.
      - By default, that of the member on this host, whether a static pod or a service. On a host with no member,
        those that its API server uses.
    type: list
    elements: str
  ca_cert:
    description: The CA that the members' certificates are verified with. By default, the local member's.
    type: path
  client_cert:
    description: A client certificate. By default, the local member's own. C(http://) endpoints need none.
    type: path
  client_key:
    description: The key of O(client_cert).
    type: path
  manifest_dir:
    description: Where C(etcd.yaml) is read, to find a static pod that is not running at the moment.
    type: path
    default: /etc/kubernetes/manifests
  snapshot_dir:
    description:
      - Where snapshots are stored on the host, readable by their owner alone, since they hold every Secret.
      - It may be on etcd's disk.
    type: path
    default: /var/lib/npuops/snapshots
  keep_snapshots:
    description:
      - How many of this cluster's newest snapshots stay in O(snapshot_dir), whatever their age.
      - The one from before the first tuning also stays, and so do up to seven that were replaced in the last week.
        Other files there are left alone.
    type: int
    default: 3
  defrag:
    description:
      - Which members to defragment. Under NOSPACE all are, except with V(never).
      - V(worthwhile) takes those with enough to reclaim.
      - V(near_quota) takes those of them whose file has reached 80 percent of the quota.
      - V(nospace) takes none without the alarm.
      - V(never) takes none. NOSPACE is still disarmed if every member is under its quota.
    type: str
    choices: [worthwhile, near_quota, nospace, never]
    default: worthwhile
  min_reclaim_percent:
    description: The share of a member's file that must be free pages for a defrag to be worthwhile.
    type: int
    default: 25
  min_reclaim_size:
    description: How much a defrag must free on a member to be worthwhile, in bytes or as a quantity such as V(1Gi).
    type: str
    default: 16Mi
  compact:
    description:
      - Compact to the current revision first, as is otherwise done only under NOSPACE.
      - Watches that are behind then have to list again. The API server compacts every five minutes by itself.
    type: bool
    default: false
  timeout:
    description: Seconds to wait for one member's defrag or compaction. A defrag that times out is never sent again.
    type: float
    default: 900
  pause_factor:
    description: The pause between members, as a multiple of the last defrag's duration, counted as at least a second.
    type: float
    default: 2
  disks:
    description:
      - The data disks of members on other hosts, as M(npuops.cluster.etcd_disk_info) returns them.
      - The disks of members on this host are always checked.
    type: list
    elements: dict
    default: []
    suboptions:
      client_urls:
        description: The URLs that the member advertises.
        type: list
        elements: str
        required: true
      data_dir:
        description: The member's data directory.
        type: str
      free:
        description: Free bytes on its disk.
        type: int
        required: true
  fail_on_refusal:
    description:
      - With V(false), a refusal, or any error before the first change, goes to RV(problems) and the task succeeds.
        What is still safe is done, so an unsafe version skips only the defrag.
      - A failure in the middle of the work always fails the task.
    type: bool
    default: true
attributes:
  check_mode:
    description: Gives the same plan and refusals, with the bytes that it would free.
    support: full
    details: What a compaction will free is not known beforehand, so with one the figure is a lower bound.
  diff_mode:
    description: Shows each member's size and the alarm.
    support: full
  platform:
    description: Target operating systems.
    support: N/A
    platforms: linux
notes:
  - Run it on one host. It covers every member.
  - A member answers nothing during its defrag, and so an API server that uses it stalls.
seealso:
  - module: npuops.cluster.etcd_disk_info
"""

EXAMPLES = r"""
- name: Maintain the etcd that this master uses
  become: true
  npuops.cluster.etcd_maintenance:

- name: Maintain another cluster, but only for a large gain
  npuops.cluster.etcd_maintenance:
    endpoints: [https://192.0.2.1:2379]
    ca_cert: /etc/ssl/etcd/ca.pem
    client_cert: /etc/ssl/etcd/admin.pem
    client_key: /etc/ssl/etcd/admin-key.pem
    snapshot_dir: /srv/backup/etcd
    min_reclaim_size: 1Gi
"""

RETURN = r"""
members:
  description: Every member, by name. Sizes are bytes, and null for a member that is down.
  returned: always
  type: list
  elements: dict
  contains:
    name: {description: Its name., type: str}
    id: {description: "Its ID in hexadecimal, as etcdctl prints it.", type: str}
    endpoint: {description: Where it was reached., type: str}
    state: {description: "V(healthy), V(lagging), V(not serving) or V(down), at the end.", type: str}
    leader: {description: Whether it leads at the end., type: bool}
    learner: {description: Whether it is a learner., type: bool}
    version: {description: Its version., type: str}
    alarms: {description: The alarms that it raised and that are still on., type: list, elements: str}
    size_before: {description: The size of its file before., type: int}
    size_after: {description: "The size after, or in check mode the size expected.", type: int}
    in_use: {description: How much of the file is in use at the end., type: int}
    reclaimable: {description: What a defrag would free at the end., type: int}
    quota: {description: "The running process's quota, or null if it is off.", type: int}
    lag: {description: How many raft entries it has yet to apply., type: int}
    action: {description: "V(defragment), V(failed) or V(none).", type: str}
    reason: {description: Why., type: str}
    seconds: {description: How long its defrag took., type: float}
freed:
  description: Bytes freed on all members together, or in check mode the bytes expected.
  returned: always
  type: int
snapshot:
  description: The snapshot, or null if none was taken.
  returned: always
  type: dict
  contains:
    path: {description: The file., type: str}
    size: {description: Its size., type: int}
    sha256: {description: "The database's digest, which is also the file's last 32 bytes.", type: str}
    seconds: {description: How long it took., type: float}
    through: {description: 'How it came: C(etcdctl), which is the member''s own, or C(gateway).', type: str}
    pruned: {description: The older snapshots that were removed., type: list, elements: str}
compacted_to:
  description: The revision that the history was compacted to, or null.
  returned: always
  type: int
disarmed:
  description: Whether NOSPACE was disarmed and a write proved.
  returned: always
  type: bool
alarms:
  description: The alarms that are on at the end.
  returned: always
  type: list
  elements: str
defrag_seconds:
  description: Time for the defrags, the move of leadership and the health checks, without the pauses.
  returned: always
  type: float
pause_seconds:
  description: Time for the pauses.
  returned: always
  type: float
lines:
  description: What was done, in a few sentences.
  returned: always
  type: list
  elements: str
problems:
  description: Each refusal or failure, with its next step.
  returned: always
  type: list
  elements: str
report:
  description: A table of the members before and after, then RV(lines) and RV(problems).
  returned: always
  type: str
"""

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._etcd.cluster import connect
from ..module_utils._etcd.gateway import normal_url
from ..module_utils._etcd.local import MANIFEST_DIR
from ..module_utils._etcd.maintenance import Maintenance, Options
from ..module_utils._etcd.outcome import Outcome
from ..module_utils._etcd.plan import Policy
from ..module_utils._etcd.retention import KEEP
from ..module_utils._etcd.snapshot import SNAPSHOT_DIR
from ..module_utils._host.errors import NpuopsError
from ..module_utils._host.quantity import to_bytes

DISK_SPEC = {
    "client_urls": {"type": "list", "elements": "str", "required": True},
    "data_dir": {"type": "str"},
    "free": {"type": "int", "required": True},
}
ARGUMENT_SPEC = {
    "endpoints": {"type": "list", "elements": "str"},
    "ca_cert": {"type": "path"},
    "client_cert": {"type": "path"},
    "client_key": {"type": "path", "no_log": False},
    "manifest_dir": {"type": "path", "default": MANIFEST_DIR},
    "snapshot_dir": {"type": "path", "default": SNAPSHOT_DIR},
    "keep_snapshots": {"type": "int", "default": KEEP},
    "defrag": {"type": "str", "choices": ["worthwhile", "near_quota", "nospace", "never"], "default": "worthwhile"},
    "min_reclaim_percent": {"type": "int", "default": 25},
    "min_reclaim_size": {"type": "str", "default": "16Mi"},
    "compact": {"type": "bool", "default": False},
    "timeout": {"type": "float", "default": 900},
    "pause_factor": {"type": "float", "default": 2},
    "disks": {"type": "list", "elements": "dict", "default": [], "options": DISK_SPEC},
    "fail_on_refusal": {"type": "bool", "default": True},
}
RANGES = {"keep_snapshots": (1, 1000), "min_reclaim_percent": (0, 100), "timeout": (1, 86400), "pause_factor": (0, 100)}


def read_options(params: dict[str, Any]) -> Options:
    for name, (least, most) in RANGES.items():
        if not least <= params[name] <= most:
            raise NpuopsError(f"{name} is {params[name]}", f"Give a value from {least} to {most}.")
    if not os.path.isabs(params["snapshot_dir"]):
        raise NpuopsError(f"snapshot_dir is '{params['snapshot_dir']}'", "Give an absolute path on the managed host.")
    min_bytes = to_bytes(params["min_reclaim_size"])
    return Options(
        policy=Policy(params["defrag"], params["compact"], min_bytes, params["min_reclaim_percent"]),
        snapshot_dir=params["snapshot_dir"],
        keep_snapshots=params["keep_snapshots"],
        timeout=params["timeout"],
        pause_factor=params["pause_factor"],
        remote_disks={normal_url(url): disk["free"] for disk in params["disks"] for url in disk["client_urls"]},
        fail_on_refusal=params["fail_on_refusal"],
    )


def main() -> None:
    module = AnsibleModule(ARGUMENT_SPEC, required_together=[("client_cert", "client_key")], supports_check_mode=True)
    params = module.params
    outcome = Outcome(module.check_mode)
    options = None
    try:
        options = read_options(params)
        access = (params[name] for name in ("ca_cert", "client_cert", "client_key", "manifest_dir"))
        Maintenance(connect(params["endpoints"] or (), *access), options, outcome).run()
    except NpuopsError as error:
        outcome.problems.append(str(error))
        if options is None or options.fail_on_refusal or outcome.changed:
            module.fail_json(msg=str(error), **outcome.result())
    module.exit_json(**outcome.result())


if __name__ == "__main__":
    main()
