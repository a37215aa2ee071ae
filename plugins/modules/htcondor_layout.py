#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: htcondor_layout
short_description: (Private) Give an HTCondor execute host one partitionable slot per NUMA node
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Plans the slots, tries them on a scratch C(condor_startd), writes C(99-npuops-slots.conf) in HTCondor's
    C(config.d), restarts the startd peacefully and compares its slots with the plan.
  - No job is evicted. If the startd comes back with other slots, or not at all, the file is put back.
options:
  state:
    description: V(absent) removes the file, and restarts the startd in the same way.
    type: str
    choices: [present, absent]
    default: present
  numa:
    description: What M(npuops.cluster.numa_facts) returns. Required with O(state=present).
    type: dict
  per:
    description: What each slot covers.
    type: str
    choices: [node, socket]
    default: node
  npus:
    description: Whether slots get the Ascend NPUs, as the resource C(NPUs).
    type: bool
    default: true
  execute_dirs:
    description: One execute directory for each slot, in slot order. Each must be new or empty.
    type: list
    elements: str
    default: []
  batch:
    description: A host that runs jobs is left as it is while this many hosts of the pool are draining for a restart.
    type: int
    default: 1
  wait:
    description: Seconds to wait for running jobs before the restart is reported as pending.
    type: int
    default: 60
attributes:
  check_mode:
    description: Can run in check mode, the trial on a scratch startd included.
    support: full
  diff_mode:
    description: Shows the changes to the file.
    support: full
"""

EXAMPLES = r"""
- name: Read the NUMA layout
  npuops.cluster.numa_facts:

- name: Make one slot for each socket
  npuops.cluster.htcondor_layout:
    numa: "{{ ansible_facts.numa }}"
    per: socket
"""

RETURN = r"""
outcome:
  description: C(changed), C(lines) and C(problems), for the closing summary of C(site.yml).
  returned: success
  type: dict
status:
  description:
    - V(live) if the startd runs the layout, V(pending) if it will once its jobs end, V(stopped) if it is not running.
    - V(waiting) if the host was left as it is for now, and V(planned) for a change in check mode.
  returned: success
  type: str
  sample: pending
plan:
  description: The slots as a table, the largest job that fits, and notes, line by line.
  returned: success
  type: list
  elements: str
largest_jobs:
  description: The largest job that fits a slot. There are several where no slot has the most of everything.
  returned: success
  type: list
  elements: dict
  sample: [{cpus: 48, memory_mb: 257411, gpus: 0, npus: 2}]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import NpuopsError
from ..module_utils._htcondor.slots import Pace, apply_layout, remove_layout


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "numa": {"type": "dict"},
            "per": {"type": "str", "choices": ["node", "socket"], "default": "node"},
            "npus": {"type": "bool", "default": True},
            "execute_dirs": {"type": "list", "elements": "str", "default": []},
            "batch": {"type": "int", "default": 1},
            "wait": {"type": "int", "default": 60},
        },
        required_if=[("state", "present", ["numa"])],
        supports_check_mode=True,
    )
    params = module.params
    if params["batch"] < 1 or params["wait"] < 0:
        module.fail_json(msg=f"batch is {params['batch']} and wait is {params['wait']}. Give at least 1 and 0.")
    if params["state"] == "present" and not {"nodes", "unplaced_devices"} <= set(params["numa"] or ()):
        module.fail_json(msg="numa is not what numa_facts returns. Pass ansible_facts.numa.")
    pace = Pace(params["batch"], params["wait"], module.check_mode)
    try:
        if params["state"] == "present":
            result = apply_layout(params["numa"], params["per"], params["npus"], params["execute_dirs"], pace)
        else:
            result = remove_layout(pace)
    except (NpuopsError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
