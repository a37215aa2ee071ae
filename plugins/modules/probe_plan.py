#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: probe_plan
short_description: Choose the hosts whose hardware must be read
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The first step of the role C(npuops.cluster.worker_labels). It reads each host's variables and contacts nothing.
  - Where C(worker_labels_detect) is false, it leaves out hosts in a product group, and masters if
    C(npuops_kubeconfig) is set.
options:
  scope:
    description:
      - V(play) considers the task's own host. In a play with no master or worker, the first host considers them all.
      - V(inventory) considers every master and worker within C(--limit).
    type: str
    choices: [play, inventory]
    default: play
extends_documentation_fragment:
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
  returned: success
  type: list
  elements: dict
"""
