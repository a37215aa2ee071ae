#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_detect
short_description: Gather facts about a host's Huawei Ascend NPUs
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - A facts module. It reads PCI devices from sysfs, which needs no driver, and asks C(npu-smi) where it is installed.
    Either is enough for what it can tell.
  - It calls C(npu-smi) at most twice, for the chip table and for one chip's board or product.
  - Missing or broken hardware does not fail the task. It is reported in RV(ansible_facts.npu.status).
options:
  npu_smi:
    description:
      - The C(npu-smi) program. By default it is looked for in E(PATH) and where the driver installs it.
    type: path
  sysfs_root:
    description:
      - The folder that stands for C(/sys). Whatever is absent under it is unknown, not an error.
    type: path
    default: /sys
  timeout:
    description:
      - Seconds that each C(npu-smi) call may take.
    type: int
    default: 20
  brief:
    description:
      - Return RV(npu), and set no fact. The role C(npuops.cluster.worker_labels) uses this, because Ansible keeps
        every host's result in memory until the run ends.
    type: bool
    default: false
    version_added: 2.0.0
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
attributes:
  facts:
    description: Returns C(ansible_facts).
    support: full
notes:
  - C(npu-smi) answers root and the members of the driver's group, usually C(HwHiAiUser).
  - Call it as a task. It needs its action plugin, which C(ansible_facts_modules) does not run.
"""

EXAMPLES = r"""
- name: Read the NPUs
  npuops.cluster.npu_detect:

- name: Show the product groups that fit
  ansible.builtin.debug:
    var: ansible_facts.npu.products
"""

RETURN = r"""
machine_ids:
  description: The host's C(bootID) and C(machineID), where they can be read. Its Node reports the same ones.
  returned: always
  type: dict
npu:
  description: The few parts of RV(ansible_facts.npu) that decide the labels, and the number of C(unhealthy_chips).
  returned: with O(brief)
  type: dict
  version_added: 2.0.0
ansible_facts:
  description: The host's facts.
  returned: without O(brief)
  type: complex
  contains:
    npu:
      description: The NPUs. A value that the evidence does not tell is null.
      type: complex
      contains:
        status:
          description:
            - V(ok), or the kind of the gravest finding.
            - The kinds are V(mixed_families), V(unknown_chip), V(npu_smi_timeout), V(npu_smi_failed), V(no_driver),
              V(no_npu), V(no_evidence), V(lost_chips), V(unknown_board) and V(unhealthy).
          type: str
          sample: ok
        findings:
          description: All that is not as it should be, the gravest first, each with a C(kind) and a C(message).
          type: list
          elements: dict
        generation:
          description: V(310), V(310B), V(310P), V(910-gen1), V(A2), V(A3) or V(A5).
          type: str
          sample: A2
        chip_name:
          description: The name that C(npu-smi) prints. Different names are joined with commas.
          type: str
          sample: 910B3
        card_count:
          description: The number of cards or modules.
          type: int
          sample: 8
        chip_count:
          description: The number of chips, those that the driver has lost included.
          type: int
          sample: 8
        chips:
          description:
            - Each chip's C(npu_id), C(chip_id), C(name), C(health), C(bus_address) and C(numa_node).
            - C(health) is as C(npu-smi) prints it, V(Lost) for a chip that only PCI shows, and null with no driver.
          type: list
          elements: dict
        health:
          description: The worst of the chips' health.
          type: str
          sample: OK
        driver_version:
          description: The driver's version, which may differ from that of C(npu-smi).
          type: str
          sample: 24.1.rc1
        products:
          description:
            - The product groups that the evidence does not rule out.
            - The CPU's architecture is not applied here. The role checks it on the Node.
          type: list
          elements: str
          sample: [atlas_800_full, atlas_800_half]
        architecture:
          description: The CPU's architecture, as C(uname -m) prints it.
          type: str
          sample: aarch64
        host_name:
          description: The host's own name, from which a kubelet names its Node.
          type: str
          sample: worker-17
        evidence:
          description: The PCI IDs, chip counts, board ID, DMI names and C(npu-smi) calls that the rest comes from.
          type: dict
"""

import sys

# This is a JSONARGS module: Ansible puts the arguments here, and sends the file alone. An import from module_utils
# would make it an ordinary module, which spends most of its time unpacking and compiling Ansible's library.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""


def main() -> None:
    # Python searches the current folder for a program that comes on standard input.
    sys.path[:] = [folder for folder in sys.path if folder]
    import json
    import types

    arguments = json.loads(ARGUMENTS)
    if list(sys.version_info[:2]) < arguments["oldest_python"]:
        print(json.dumps({"failed": True, "msg": "This Python is too old."}))
        return
    for name, source in arguments["sources"]:
        module = sys.modules[name] = types.ModuleType(name)
        module.__package__ = name.rpartition(".")[0]
        exec(compile(source, name, "exec"), vars(module))
    print(json.dumps(module.result(**arguments["options"])))


if __name__ == "__main__":
    main()
