#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: (Private) Check a role's hosts and variables before anything changes
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The first step of C(site.yml), once for each selected role. It contacts nothing.
options:
  role:
    description: The role that is about to run.
    type: str
    choices: [etcd_tuning, master_tuning, worker_labels, volcano_sizing, mindcluster_sizing]
    required: true
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Check what worker_labels needs
  npuops.cluster.preflight:
    role: worker_labels
"""

RETURN = ""
