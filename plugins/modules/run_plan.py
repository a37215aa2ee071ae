#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: run_plan
short_description: (Private) Write the run's plan, or hold the run to a saved one
version_added: 2.0.0
author: npuops.cluster contributors (@npuops)
description:
  - A step of C(plan.yml) and C(site.yml). It uses what the roles' previews found earlier in the same run.
  - The plan's path is in the variable C(npuops_plan).
options:
  step:
    description:
      - V(write) writes the plan, and fails if anything is refused.
      - V(open) refuses a saved plan that is damaged, from a later release or for another cluster.
      - V(check) fails if anything is refused, or if the run would differ from the saved plan.
      - V(check_labels) compares the labels alone.
    type: str
    choices: [write, open, check, check_labels]
    required: true
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Refuse a saved plan that cannot be applied
  npuops.cluster.run_plan:
    step: open
"""

RETURN = r"""
reclaims:
  description: Whether the saved plan reclaims space in etcd.
  returned: from V(open), with a saved plan
  type: bool
"""
