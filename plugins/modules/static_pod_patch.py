#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: static_pod_patch
short_description: Change a control plane pod's flags and resources, or leave it as it was
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Edits a static pod's manifest, keeping its comments, layout, mode and owner.
    A flag that it sets ends up exactly once.
  - Before writing it refuses a flag or value that the component does not take, a request above its limit or beyond the
    Node's room, an etcd quota too close to a member's file, a second file for the same pod, a nearly full disk,
    and a restart that would cost etcd its quorum or stop the last healthy API server of several.
  - It refuses to change or remove a flag that decides the component's identity or storage, such as C(data-dir).
  - After writing it proves that a new process serves with the new flags and CPU weight, and stays up for 10 seconds.
    Otherwise the host restores the old manifest by itself, even if the connection or the controller is gone.
  - Before etcd restarts it takes a snapshot and hands over leadership. An API server on the host that uses
    this member alone is drained first and started again after it.
  - Changes on several hosts wait for each other, but one that fails does not stop the rest.
    The roles C(npuops.cluster.master_tuning) and C(npuops.cluster.etcd_tuning) do.
options:
  path:
    description: The manifest, in YAML or JSON, of at most 256 KiB. Give this or O(manifests).
    type: str
  flags:
    description: Name, without dashes, to value. Null removes a flag. At most 200.
    type: dict
    default: {}
  resources:
    description: Requests and limits as in a container, merged into the present ones. Null removes one.
    type: dict
    default: {}
  manifests:
    description:
      - Several manifests of one directory, to change in a single outage. If one fails its proof, all are restored.
    type: list
    elements: dict
    version_added: 2.0.0
    suboptions:
      path:
        description: As O(path).
        type: str
        required: true
      flags:
        description: As O(flags).
        type: dict
        default: {}
      resources:
        description: As O(resources).
        type: dict
        default: {}
  backup_dir:
    description: Where the old manifest and the original values are kept. It cannot be inside the manifests directory.
    type: str
    default: /var/lib/npuops/backups
  snapshot_dir:
    description: Where the snapshot goes before etcd restarts.
    type: str
    default: /var/lib/npuops/snapshots
  wait:
    description:
      - Restart the pod and prove the result.
        This works for etcd, kube-apiserver, kube-controller-manager and kube-scheduler.
      - V(false) edits the file alone, for a host with no kubelet running. Only what the files can tell is checked.
    type: bool
    default: true
  start_timeout:
    description: Seconds that a new process may take to get ready. By default C(npuops_start_timeout), or 600.
    type: int
  rolling:
    description:
      - Private to the roles. It is this host's place in their rolling restart, such as the lock that the hosts share.
      - With it, the roles' variables give the directories and the timeout.
    type: dict
    version_added: 2.0.0
notes:
  - To see the Node's room and the other API servers it uses C(npuops_kubeconfig), or else this host's C(admin.conf).
attributes:
  action:
    description: The controller parses and edits, and the host does the rest.
    support: full
  check_mode:
    description: It makes every check, and writes nothing.
    support: full
  diff_mode:
    description: It shows the flags and resources that change.
    support: full
"""

EXAMPLES = r"""
- name: Let the API server take more requests
  become: true
  npuops.cluster.static_pod_patch:
    path: /etc/kubernetes/manifests/kube-apiserver.yaml
    flags:
      max-requests-inflight: 1500
      watch-cache-sizes: null
    resources:
      requests:
        cpu: 500m

- name: Change two components in one outage
  become: true
  npuops.cluster.static_pod_patch:
    manifests:
      - path: /etc/kubernetes/manifests/kube-controller-manager.yaml
        flags: {kube-api-qps: 100, kube-api-burst: 200}
      - path: /etc/kubernetes/manifests/kube-scheduler.yaml
        flags: {kube-api-qps: 100, kube-api-burst: 200}
"""

RETURN = r"""
backup_file:
  description: The copy of the old manifest.
  returned: changed, with O(path), outside check mode
  type: str
  sample: /var/lib/npuops/backups/kube-apiserver.yaml.20270102T101500.000000Z
backups:
  description: The copy of each old manifest, by the manifest's path.
  returned: changed, outside check mode
  type: dict
  version_added: 2.0.0
restarted:
  description: The components that were restarted, or would be.
  returned: changed
  type: list
  elements: str
outage_seconds:
  description: From the order to stop until the new process served.
  returned: after a restart
  type: float
snapshot:
  description: The etcd snapshot.
  returned: after a restart of etcd
  type: str
new_leader:
  description: The etcd member that took over leadership.
  returned: after a restart of the leader
  type: str
resumed:
  description: What became of an earlier change that had been cut short.
  returned: when there was one
  type: str
"""
