#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: static_pod_host
short_description: (Private) The half of static_pod_patch that runs on the host
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Reads, writes, proves and rolls back for M(npuops.cluster.static_pod_patch) and the roles.
  - Playbooks use those instead.
options:
  operation:
    description: V(resume) finishes or undoes an interrupted change.
    type: str
    choices: [read, resume, change]
    required: true
  request:
    description: JSON from the controller. It holds whole manifests, and so is not logged.
    type: str
    required: true
attributes:
  check_mode:
    description: It makes every check, and writes nothing.
    support: full
  diff_mode:
    description: The controller makes the diff.
    support: none
"""

EXAMPLES = r"""
- name: Read the static pods' files
  become: true
  npuops.cluster.static_pod_host:
    operation: read
    request: >-
      {"manifest_dir": "/etc/kubernetes/manifests", "backup_dir": "/var/lib/npuops/backups", "names": [], "wait": false}
"""

RETURN = r"""
pod_files:
  description: The text of each file that the kubelet may run, by path.
  returned: from a read
  type: dict
"""

import json
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._change.edit import Edit
from ..module_utils._change.state import read_host
from ..module_utils._change.store import Store
from ..module_utils._change.turn import Turn
from ..module_utils._host.detach import run_detached
from ..module_utils._host.errors import NpuopsError


def run(operation: str, request: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    manifest_dir, backup_dir = Path(request.pop("manifest_dir")), Path(request.pop("backup_dir"))
    for directory in filter(None, (backup_dir, request.get("snapshot_dir"))):
        if manifest_dir.resolve() in (Path(directory).resolve(), *Path(directory).resolve().parents):
            raise NpuopsError(
                f"{directory} is inside {manifest_dir}, where a copy can replace the pod", "Choose another."
            )
    store = Store(backup_dir)
    if operation == "read":
        return read_host(manifest_dir, store, request["names"], request["wait"], request.get("patches", ()))
    edits = [Edit.from_json(edit) for edit in request.pop("edits", ())]
    request.pop("by_role", None)  # each edit says so
    request.pop("is_checked", None)  # for the controller alone
    turn = Turn(manifest_dir, store, edits, request.pop("peers", None), **request)
    if operation == "change":
        turn.wait_for_other_runs()
    with turn.locked():
        if check_mode:
            return turn.check() if operation == "change" else {}
        return run_detached(turn.take if operation == "change" else turn.resume, turn.rescue)


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "operation": {"type": "str", "choices": ["read", "resume", "change"], "required": True},
            "request": {"type": "str", "required": True, "no_log": True},
        },
        supports_check_mode=True,
    )
    try:
        result = run(module.params["operation"], json.loads(module.params["request"]), module.check_mode)
    except NpuopsError as error:
        module.fail_json(msg=str(error))
    except PermissionError as error:
        module.fail_json(msg=f"Cannot open {error.filename}: {error.strerror}. Run with become.")
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
