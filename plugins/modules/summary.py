#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: summary
short_description: (Private) Print what the roles changed, and fail if any host needs attention
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The last step of C(site.yml) and C(revert.yml). It reports on the roles that ran before it in the same run.
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Say what changed
  npuops.cluster.summary:
"""

RETURN = r"""
msg:
  description: The problems, one a line.
  returned: failure
  type: str
"""
