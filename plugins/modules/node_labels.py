#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_labels
short_description: (Private) Give Nodes the labels that MindCluster needs
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The work of the role C(npuops.cluster.worker_labels), whose variables and probes it reads.
  - Patches only the Nodes that differ, and never creates one.
  - A host that cannot be labelled does not fail the task. It is in RV(findings), and the role fails afterwards.
options:
  scope:
    description:
      - V(play) labels the play's hosts, or all if the play has no master or worker.
      - V(inventory) labels every master and worker within C(--limit).
    type: str
    choices: [play, inventory]
    default: play
  preview:
    description:
      - Only plan, as in check mode. It prints nothing, reports no change, and returns RV(pending) alone.
      - The changes and the problems are kept for the plan of the run.
    type: bool
    default: false
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
attributes:
  check_mode:
    description: It reads the cluster and sends no write.
    support: full
  diff_mode:
    description: It shows Nodes that change alike as one entry.
    support: full
"""

EXAMPLES = r"""
- name: Label every master and worker
  hosts: all
  gather_facts: false
  tasks:
    - name: Read the NPUs
      ansible.builtin.import_role:
        name: npuops.cluster.worker_labels
        tasks_from: detect

    - name: Label the Nodes
      npuops.cluster.node_labels:
"""

RETURN = r"""
changes:
  description: Each set of C(nodes) that changed alike, with the labels concerned C(before) and C(after).
  returned: success
  type: list
  elements: dict
pending:
  description: Whether any Node was written to, or would be.
  returned: success
  type: bool
findings:
  description: Each C(kind) and C(message), the C(hosts) that it is about, and whether it C(fails) the role.
  returned: success
  type: list
  elements: dict
plugins_to_restart:
  description: The device plugin pods that must restart to see a changed label.
  returned: success
  type: list
  elements: str
problems:
  description:
    - One line for each finding that fails the role, with its hosts.
    - With C(serial), the last batch returns those of all batches.
  returned: success
  type: list
  elements: str
"""
