#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_probe
short_description: (Private) Read a host's NPUs for labelling
version_added: 2.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Private to the role C(npuops.cluster.worker_labels). In your own tasks, use M(npuops.cluster.npu_detect).
  - It runs the same code as that module, without the start-up cost of Ansible's module library, and sets no fact.
options:
  npu_smi:
    description: The C(npu-smi) program, by path or by name.
    type: str
    default: npu-smi
  sysfs_root:
    description: The folder that stands for C(/sys).
    type: str
    default: /sys
  timeout:
    description: Seconds that each C(npu-smi) call may take.
    type: int
    default: 20
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
"""

EXAMPLES = r"""
- name: Read the NPUs
  npuops.cluster.npu_probe:
  register: probe
"""

RETURN = r"""
npu:
  description: The parts of the fact C(npu) that labelling and the report read.
  returned: success
  type: dict
machine_ids:
  description: The host's C(bootID) and C(machineID), where they can be read.
  returned: success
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
    print(json.dumps(module.probe(**arguments["options"])))


if __name__ == "__main__":
    main()
