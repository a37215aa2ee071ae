#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: volcano_resize
short_description: Give Volcano its planned, or its original, requests and limits
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The work of the role C(npuops.cluster.volcano_sizing), whose variables it reads.
  - Patches a Deployment only where its new pod can be placed without preempting another,
    and stops the old pod first unless the two hold a leader election.
  - First tries the new pod with a dry run, and each Node that it may land on with a short-lived pod that runs nothing.
  - Restores the previous spec when the new pod does not start or does not stay up, and on Ctrl-C.
options:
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
    description: It shows each Deployment's resources.
    support: full
"""

EXAMPLES = r"""
- name: Size Volcano for 4,000 cards
  npuops.cluster.volcano_resize:
  vars:
    npuops_cards: 4000
"""

RETURN = ""
