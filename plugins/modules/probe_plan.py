#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: probe_plan
short_description: (Private) Choose the hosts whose hardware must be read
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The first step of the role C(npuops.cluster.worker_labels). It reads each host's variables, and the Nodes.
  - It leaves out a worker whose Node shows no change since its last probe, unless C(worker_labels_force_probe) is set.
  - Where C(worker_labels_detect) is false, it leaves out hosts in a product group, and masters if
    C(npuops_kubeconfig) is set.
options:
  scope:
    description:
      - V(play) considers the play's hosts, or all if the play has no master or worker.
      - V(inventory) considers every master and worker within C(--limit).
    type: str
    choices: [play, inventory]
    default: play
  health:
    description: Whether the chips' health is wanted. A worker whose device plugin reports no chips is then always read.
    type: bool
    default: false
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Choose the hosts to read
  npuops.cluster.probe_plan:
  register: plan
"""

RETURN = r"""
probes:
  description: For each host to read, its C(host) name and the options of M(npuops.cluster.npu_detect).
  returned: when O(scope=inventory)
  type: list
  elements: dict
readers:
  description: The same entries, as a list for each host of the play that is to read any.
  returned: when O(scope=play)
  type: dict
"""
