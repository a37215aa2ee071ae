#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_flags
short_description: (Private) Keep flags in kubeadm's configuration, so that an upgrade keeps them
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Edits C(extraArgs) in the ConfigMap C(kubeadm-config), in the form that its version of the configuration has.
  - The values it replaces are recorded in an annotation there. A cluster without that ConfigMap is left alone.
options:
  extra_args:
    description: By component (V(etcd), V(kube-apiserver)), then by flag, its values. An empty list removes it.
    type: dict
    default: {}
  restore:
    description: Components that get their recorded values back, unless a master still runs with ours.
    type: list
    elements: str
    default: []
  keep:
    description: Flags that O(restore) leaves as they are.
    type: list
    elements: str
    default: []
  reverted_nodes:
    description: Masters that have just been reverted. Their mirror pods may still show our flags, and are ignored.
    type: list
    elements: str
    default: []
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
attributes:
  check_mode:
    description: It only reads.
    support: full
  diff_mode:
    description: It shows the flags that change.
    support: full
"""

EXAMPLES = r"""
- name: Have kubeadm keep a flag
  npuops.cluster.kubeadm_flags:
    extra_args:
      kube-apiserver:
        max-requests-inflight: ["1500"]
"""

RETURN = ""
