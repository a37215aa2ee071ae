#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_recovery_host
short_description: (Private) Private. The steps of a backup or a restore that run on the host
version_added: 2.0.0
author: npuops.cluster contributors (@npuops)
description:
  - This module is private and may change in any release. Use the roles C(etcd_backup) and C(etcd_restore).
options:
  operation:
    description: The step.
    type: str
    required: true
    choices: [keys, snapshot, manifests, offer, read, prepare, stop, swap, start, prove, write, open, halt, put_back,
              finish]
  request:
    description: JSON from the controller. It can hold keys, and so is not logged.
    type: str
    required: true
attributes:
  check_mode:
    description: The roles run only the steps that read.
    support: full
  diff_mode:
    description: The controller shows the plan.
    support: none
"""

EXAMPLES = r"""
- name: Read the manifests
  become: true
  no_log: true
  npuops.cluster.etcd_recovery_host:
    operation: manifests
    request: '{"manifest_dir": "/etc/kubernetes/manifests"}'
"""

RETURN = r"""
reply:
  description: What the step found.
  returned: success
  type: dict
"""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._etcd.backup import read_host, take_snapshot
from ..module_utils._etcd.restore import Restore
from ..module_utils._etcd.services import read_manifests
from ..module_utils._host.errors import NpuopsError

READING = ["keys", "snapshot", "manifests", "offer", "read"]
CHANGING = ["prepare", "stop", "swap", "start", "prove", "write", "open", "halt", "put_back", "finish"]


def run(operation: str, request: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    if operation == "keys":
        return read_host(request["access"])
    if operation == "snapshot":
        return take_snapshot(request["access"], request["path"], check_mode)
    if operation == "manifests":
        path = request.get("snapshot")
        modified = os.stat(path).st_mtime if path and os.path.isfile(path) else None
        return {"texts": read_manifests(Path(request["manifest_dir"])), "snapshot_modified": modified}
    if operation == "offer":
        # The login user fetches it, and cannot read the original.
        shutil.copyfile(request["snapshot"], request["path"])
        os.chmod(request["path"], 0o600)
        os.chown(request["path"], Path(request["path"]).parent.stat().st_uid, -1)
        return {}
    return {} if check_mode and operation in CHANGING else dict(getattr(Restore(request), operation)())


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "operation": {"type": "str", "choices": READING + CHANGING, "required": True},
            "request": {"type": "str", "required": True, "no_log": True},
        },
        supports_check_mode=True,
    )
    try:
        module.exit_json(reply=run(module.params["operation"], json.loads(module.params["request"]), module.check_mode))
    except NpuopsError as error:
        module.fail_json(msg=str(error))
    except OSError as error:
        module.fail_json(msg=f"{error}. Check that file and its disk, and run with become.")


if __name__ == "__main__":
    main()
