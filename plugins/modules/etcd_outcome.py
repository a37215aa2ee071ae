#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_outcome
short_description: (Private) Pass the result of etcd's maintenance to the closing summary
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - A step of the role C(etcd_tuning), which maintains etcd before and after it restarts the members.
  - It prints what was refused. Only an alarm that is still on afterwards counts as a problem.
options:
  stage:
    description: Which of the two this is.
    type: str
    choices: [before, after]
    required: true
  result:
    description: What M(npuops.cluster.etcd_maintenance) returned.
    type: dict
    required: true
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
attributes:
  action:
    description: It runs on the controller.
    support: full
"""

EXAMPLES = r"""
- name: Record the maintenance for the summary
  npuops.cluster.etcd_outcome:
    stage: after
    result: "{{ maintenance }}"
"""

RETURN = ""
