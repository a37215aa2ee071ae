#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: etcd_disk_info
short_description: (Private) Read the free space under this host's etcd members
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Finds the etcd members on the host, static pods or services, and reads the disk of each one's database.
  - M(npuops.cluster.etcd_maintenance) runs on one host, and takes these figures for the others.
options:
  manifest_dir:
    description: Where C(etcd.yaml) is read, to find a static pod that is not running at the moment.
    type: path
    default: /etc/kubernetes/manifests
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
attributes:
  platform:
    description: Target operating systems.
    support: N/A
    platforms: linux
"""

EXAMPLES = r"""
- name: Read the disk of each member
  become: true
  npuops.cluster.etcd_disk_info:
  register: etcd_disk

- name: Maintain the cluster from its first host
  become: true
  npuops.cluster.etcd_maintenance:
    disks: "{{ ansible_play_hosts | map('extract', hostvars, ['etcd_disk', 'disks']) | flatten }}"
  when: inventory_hostname == ansible_play_hosts[0]
"""

RETURN = r"""
disks:
  description: One entry for each member on the host.
  returned: success
  type: list
  elements: dict
  contains:
    client_urls: {description: The URLs that the member advertises., type: list, elements: str}
    data_dir: {description: Its data directory., type: str}
    free: {description: Free bytes on that disk., type: int}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._etcd.disk import data_disk
from ..module_utils._etcd.local import MANIFEST_DIR, local_members
from ..module_utils._host.errors import NpuopsError


def main() -> None:
    module = AnsibleModule({"manifest_dir": {"type": "path", "default": MANIFEST_DIR}}, supports_check_mode=True)
    try:
        found = [(member, data_disk(member.data_dir)) for member in local_members(module.params["manifest_dir"])]
    except NpuopsError as error:
        module.fail_json(msg=str(error))
    disks = [
        {"client_urls": list(member.client_urls), "data_dir": member.data_dir, "free": disk.free}
        for member, disk in found
        if disk
    ]
    module.exit_json(changed=False, disks=disks)


if __name__ == "__main__":
    main()
