#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: master_load_info
short_description: (Private) Read a master's CPU throttling and its API server's rejected requests
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Reads each container's cgroup, v1 or v2, and the metrics of the API server on this host. It needs root.
extends_documentation_fragment:
  - npuops.cluster.attributes.read_only
attributes:
  platform:
    description: Target operating systems.
    support: N/A
    platforms: linux
"""

EXAMPLES = r"""
- name: Read the load
  become: true
  npuops.cluster.master_load_info:
  register: load
"""

RETURN = r"""
containers:
  description:
    - By container ID, its C(cpu_shares) or C(cpu_weight), C(cpu_limit_millicores) and C(memory_limit).
    - Also C(periods) and C(throttled_periods), since it started.
  returned: always
  type: dict
api_server:
  description:
    - The requests C(served) and C(rejected) since it started, or a C(problem) that says why they are not known.
    - Null on a host that runs no API server.
  returned: always
  type: dict
"""

from collections.abc import Mapping
from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import NpuopsError
from ..module_utils._host.process import find_processes
from ..module_utils._load.containers import container_cgroups
from ..module_utils._load.rejections import read_rejections


def api_server() -> Mapping[str, object] | None:
    processes = find_processes("kube-apiserver")
    try:
        return read_rejections(processes[-1]) if processes else None
    except NpuopsError as error:
        return {"problem": str(error)}


def main() -> None:
    module = AnsibleModule({}, supports_check_mode=True)
    containers = {container: asdict(cgroup) for container, cgroup in container_cgroups().items()}
    module.exit_json(changed=False, containers=containers, api_server=api_server())


if __name__ == "__main__":
    main()
