#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_restore
short_description: (Private) Private. One step of the role etcd_restore
version_added: 2.0.0
author: npuops.cluster contributors (@npuops)
description:
  - This module is private and may change in any release. Use the role C(etcd_restore), whose variables it reads.
  - Each step decides from the steps before it whether it has work on this host.
options:
  step:
    description: The step.
    type: str
    required: true
    choices: [read, fetch, plan, prepare, stop, swap, start, prove, write, open, halt, put_back, start_old, prove_old,
              open_old, finish, report]
extends_documentation_fragment:
  - npuops.cluster.attributes.recovery_step
"""

EXAMPLES = r"""
- name: Read this host
  become: true
  npuops.cluster.etcd_restore:
    step: read
  vars:
    etcd_restore_snapshot: /srv/backup/etcd/snapshot.db
"""

RETURN = ""
