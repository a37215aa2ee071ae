#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: deployment_sizing
short_description: (Private) Set or restore the flags and resources of Volcano, the Ascend Operator and ClusterD
version_added: 2.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Internal. It is the work of the roles C(npuops.cluster.volcano_sizing) and C(npuops.cluster.mindcluster_sizing),
    whose variables it reads.
  - Patches a Deployment only where its new pod can be placed without preempting another,
    and stops the old pod first unless the two hold a leader election or are a webhook.
  - Rolls the Deployments out together where they need no room from each other.
  - First tries the new pod with a dry run, and each Node that it may land on with a short-lived pod that runs nothing.
  - Restores the previous spec when the new pod does not start or does not stay up, and on Ctrl-C.
options:
  roles:
    description: The roles whose Deployments it takes.
    type: list
    elements: str
    choices: [volcano_sizing, mindcluster_sizing]
    required: true
  preview:
    description:
      - Make every check, change nothing and never fail.
      - The changes, refusals and notes are kept for a later task of the run.
    type: bool
    default: false
  probe:
    description: In a preview outside check mode, run the probe pods too.
    type: bool
    default: false
  state:
    description: V(original) puts back what was there before this module first changed it.
    type: str
    choices: [planned, original]
    default: planned
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
attributes:
  check_mode:
    description: It proves that the pod can be created and placed, and tries the patch. It starts no probe pod.
    support: full
  diff_mode:
    description: It shows each Deployment's command and resources.
    support: full
"""

EXAMPLES = r"""
- name: Size Volcano for 4,000 cards
  npuops.cluster.deployment_sizing:
    roles: [volcano_sizing]
  vars:
    npuops_cards: 4000
"""

RETURN = r"""
pending:
  description: Whether a real pass has anything to do or to refuse.
  returned: with O(preview)
  type: bool
"""
