#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: control_plane_turn
short_description: (Private) Change one host's etcd and API server in a single outage
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - A step of the roles C(npuops.cluster.master_tuning) and C(npuops.cluster.etcd_tuning).
    It works as M(npuops.cluster.static_pod_patch) does, on both manifests at once.
options:
  turn:
    description: A turn from M(npuops.cluster.control_plane_plan). With none, it settles an interrupted change.
    type: dict
    default: {}
attributes:
  action:
    description: The controller parses and edits, and the host does the rest.
    support: full
  check_mode:
    description: It makes every check, and writes nothing.
    support: full
  diff_mode:
    description: It shows the manifest before and after.
    support: full
"""

EXAMPLES = r"""
- name: Finish or undo whatever a killed run left on this host
  become: true
  npuops.cluster.control_plane_turn:
"""

RETURN = r"""
backups:
  description: Each manifest's path, to that of its copy.
  returned: after a restart
  type: dict
outage_seconds:
  description: From the order to stop until the new processes served.
  returned: after a restart
  type: float
"""
