#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_check
short_description: (Private) Refuse an ambiguous inventory, or a run that selects no work
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Fails if a host is in two product groups, or if a group's name is nearly a product's, C(master) or C(worker).
options:
  playbook:
    description:
      - The collection's playbook that is starting. The task then also fails if the inventory, C(--limit) or the tags
        leave that playbook nothing to do, or if one master is listed under two names.
      - If the inventory has other hosts but no workers, it asks the API whether those hosts are Nodes.
    type: str
    choices: [site, revert, worker_labels, verify, survey, htcondor, revert_htcondor, maintain_etcd]
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Check the groups before any host is contacted
  npuops.cluster.inventory_check:
"""

RETURN = r""" # """
