#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: static_pod_info
short_description: (Private) Read the API server's and etcd's manifests and running processes
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Reads the manifests in C(npuops_manifest_dir), and the processes and cgroups that run from them.
  - The roles plan from it, and C(verify.yml) compares it with the plan.
  - What it reads is kept for this run only, and is not printed.
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
attributes:
  action:
    description: The controller parses and edits, and the host does the rest.
    support: full
"""

EXAMPLES = r"""
- name: Read the control plane of this host
  become: true
  npuops.cluster.static_pod_info:
"""

RETURN = ""
