#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: numa_facts
short_description: Gather a host's NUMA nodes with their CPUs, memory, GPUs and Ascend NPUs
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Reads sysfs. Where C(npu-smi) is installed, it asks that for each NPU's logical id, which sysfs does not have.
options:
  sysfs_root:
    description:
      - The folder that stands for C(/sys). Whatever is absent under it is unknown, not an error.
    type: path
    default: /sys
  npu_smi:
    description:
      - The C(npu-smi) program. By default it is looked for in E(PATH) and where the driver installs it.
    type: path
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
attributes:
  facts:
    description: Returns C(ansible_facts).
    support: full
"""

EXAMPLES = r"""
- name: Read the NUMA layout
  npuops.cluster.numa_facts:

- name: Show the CPUs of the first node
  ansible.builtin.debug:
    var: ansible_facts.numa.nodes[0].cpus
"""

RETURN = r"""
ansible_facts:
  description: The host's facts.
  returned: always
  type: complex
  contains:
    numa:
      description: The NUMA layout.
      type: complex
      contains:
        nodes:
          description: The nodes in the order of their ids. Empty if the kernel shows none.
          type: list
          elements: dict
          contains:
            id:
              description: The node's number.
              type: int
              sample: 0
            cpus:
              description: Its online CPUs. Empty for a node with memory alone.
              type: list
              elements: int
              sample: [0, 1, 96, 97]
            memory_mb:
              description: Its C(MemTotal) in MiB, or null if unknown.
              type: int
              sample: 257411
            sockets:
              description: The package ids of its CPUs.
              type: list
              elements: int
              sample: [36]
            nearest:
              description: The other nodes, closest first.
              type: list
              elements: int
              sample: [1, 2, 3]
            devices:
              description:
                - Its PCI devices, each with a C(type) of V(gpu) or V(npu), an C(address) and C(ids).
                - C(ids) are an NPU's logical ids, one for each chip. They are empty if C(npu-smi) does not list it.
              type: list
              elements: dict
              sample: [{type: npu, address: "0000:c1:00.0", ids: [0]}]
        unplaced_devices:
          description: Devices for which sysfs names no node, in the same form.
          type: list
          elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import NpuopsError
from ..module_utils._npu.smi import find_npu_smi
from ..module_utils._numa.facts import numa_facts


def main() -> None:
    module = AnsibleModule(
        argument_spec={"sysfs_root": {"type": "path", "default": "/sys"}, "npu_smi": {"type": "path"}},
        supports_check_mode=True,
    )
    try:
        facts = numa_facts(module.params["sysfs_root"], find_npu_smi(module.params["npu_smi"] or None))
    except NpuopsError as error:
        module.fail_json(msg=str(error))
    module.exit_json(ansible_facts={"numa": facts})


if __name__ == "__main__":
    main()
