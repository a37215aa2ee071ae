#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: control_plane_plan
short_description: (Private) Plan the control plane's changes and the order of the hosts
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - A step of the roles C(npuops.cluster.master_tuning) and C(npuops.cluster.etcd_tuning), whose variables it reads.
  - It needs M(npuops.cluster.static_pod_info) to have read every host of the play, and prints the plan.
options:
  components:
    description: What to plan for.
    type: list
    elements: str
    choices: [etcd, kube-apiserver, kube-controller-manager, kube-scheduler]
    required: true
  revert:
    description: Plan the way back to the recorded originals instead.
    type: bool
    default: false
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Read the control plane
  become: true
  npuops.cluster.static_pod_info:

- name: Print the plan
  npuops.cluster.control_plane_plan:
    components: [etcd, kube-apiserver]
"""

RETURN = r"""
checks:
  description: What M(npuops.cluster.static_pod_patch) checks before any host changes, for every host of the play.
  returned: success
  type: list
  elements: dict
is_last_batch:
  description: Whether no batch of the play follows this one.
  returned: success
  type: bool
problems:
  description: What cannot be reverted. The role fails with these after it has done the rest.
  returned: success
  type: list
  elements: str
turns:
  description: One for each host of this batch that has to change, in order.
  returned: success
  type: list
  elements: dict
late_turns:
  description: The API servers' turns, when they must wait until etcd takes writes again.
  returned: success
  type: list
  elements: dict
kubeadm:
  description: The patch files to write and to remove on each host, and the options for M(npuops.cluster.kubeadm_flags).
  returned: success
  type: dict
"""
