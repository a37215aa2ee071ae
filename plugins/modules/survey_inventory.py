#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: survey_inventory
short_description: (Private) Write an inventory with the product groups filled in
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The last step of the playbook C(npuops.cluster.survey), whose probes it reads.
  - Hosts whose product the hardware does not settle go in the group C(npu_unsettled), under a comment that says why.
options:
  dest:
    description: The file on the controller. An earlier survey is kept as a backup, and any other file is refused.
    type: path
    required: true
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
attributes:
  check_mode:
    description: It writes nothing.
    support: full
  diff_mode:
    description: It shows the file.
    support: full
"""

EXAMPLES = r"""
- name: Read the NPUs
  ansible.builtin.import_role:
    name: npuops.cluster.worker_labels
    tasks_from: detect

- name: Write the inventory
  npuops.cluster.survey_inventory:
    dest: npuops-survey.yml
"""

RETURN = r"""
dest:
  description: The file's absolute path.
  returned: success
  type: str
backup:
  description: Where the earlier survey is now.
  returned: when one was replaced
  type: str
counts:
  description: The number of hosts in each product group, and in C(npu_unsettled).
  returned: success
  type: dict
"""
