#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: static_pod_info
short_description: Read the API server's and etcd's manifests and running processes
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Reads the manifests in C(npuops_manifest_dir), and the processes and cgroups that run from them.
  - It sets facts, which the roles plan from and C(verify.yml) compares with the plan.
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

RETURN = r"""
ansible_facts:
  description: What was read.
  returned: success
  type: dict
  contains:
    npuops_static_pods:
      description:
        - By component, its manifest's C(path) and C(content), and its C(process), which is null if none runs.
        - A process has C(pid), C(started), C(flags) and C(cgroup), with its CPU weight, limits and throttling.
      type: dict
    npuops_static_pod_host:
      description: The recorded C(originals), the state of the local C(etcd), and whether a change is C(unsettled).
      type: dict
"""
