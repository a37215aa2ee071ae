#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: kubeadm_patches
short_description: (Private) Write or remove this collection's patches for kubeadm
version_added: 2.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The roles keep the requests in these files, for C(kubeadm upgrade). One call takes all the files of a host.
options:
  write:
    description: The files to write. Only its owner can read a file, or write to its directory.
    type: list
    elements: dict
    default: []
    suboptions:
      path: {description: The file., type: path, required: true}
      text: {description: Its content., type: str, required: true}
  remove:
    description: The paths of the files to remove.
    type: list
    elements: path
    default: []
attributes:
  check_mode:
    description: It writes nothing.
    support: full
  diff_mode:
    description: It shows each file before and after.
    support: full
"""

EXAMPLES = r"""
- name: Remove the patch for etcd
  become: true
  npuops.cluster.kubeadm_patches:
    remove: [/etc/kubernetes/patches/etcd-zz-npuops+strategic.yaml]
"""

RETURN = r"""
paths:
  description: The files that were written or removed.
  returned: success
  type: list
  elements: str
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.files import remove, write_durably


def put(path: Path, text: str | None) -> None:
    if text is None:
        remove(path)
        return
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    # kubeadm applies every patch in this directory to the control plane.
    path.parent.chmod(path.parent.stat().st_mode & ~0o022)
    write_durably(path, text)


def main() -> None:
    file = {"path": {"type": "path", "required": True}, "text": {"type": "str", "required": True}}
    module = AnsibleModule(
        argument_spec={
            "write": {"type": "list", "elements": "dict", "options": file, "default": []},
            "remove": {"type": "list", "elements": "path", "default": []},
        },
        supports_check_mode=True,
    )
    written = {one["path"]: one["text"] for one in module.params["write"]}
    diffs: list[dict[str, str]] = []
    for name, text in {**dict.fromkeys(module.params["remove"]), **written}.items():
        path = Path(name)
        try:
            before = path.read_text("utf-8", "replace") if path.exists() else None
            if before == text:
                continue
            if not module.check_mode:
                put(path, text)
        except OSError as error:
            message = f"Cannot change {path}: {error.strerror}. Correct that, or set npuops_kubeadm_patches_dir."
            module.fail_json(msg=message, changed=bool(diffs))
        diffs.append({"before_header": name, "after_header": name, "before": before or "", "after": text or ""})
    module.exit_json(changed=bool(diffs), paths=[diff["after_header"] for diff in diffs], diff=diffs)


if __name__ == "__main__":
    main()
