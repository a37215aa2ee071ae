# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: targets
short_description: Choose the hosts of a play
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Gives the value of a play's C(hosts), within C(--limit).
  - With nobody to run on, it gives a pattern that matches no host and raises no warning.
options:
  _terms:
    description:
      - Whom to run on. Several terms give all their hosts.
      - V(coordinator) is the one host on which work for the whole cluster runs, without a connection to it.
        It is the first master, else the first worker, else the first etcd host, else C(localhost).
        An inventory of HTCondor hosts alone has none, unless C(npuops_kubeconfig) is set.
      - V(anyone) is one host, whatever the inventory holds, for a check that must always run.
      - V(reporter) is the coordinator, or else the first HTCondor host.
      - V(control_plane) is the masters and the etcd hosts.
      - V(etcd) is the group C(etcd), or else the masters.
      - V(volcano) is the coordinator. It is nobody if C(--limit) leaves out every master of the inventory,
        or if the tags leave out the roles that size Deployments.
      - V(workers) is the group C(worker) and the product groups.
      - V(detection) is the hosts that the collection's playbooks have chosen to probe, in an earlier play.
      - V(pending_labels) is the coordinator, if a preview has found labels to change.
      - V(pending_negotiator) and V(pending_slots) are the HTCondor hosts on which a preview has found work.
      - V(survey) is the workers, or in an inventory with none, all hosts but the control plane.
      - Any other term is the name of a group, which may be absent.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Work on the whole cluster at once
  hosts: "{{ query('npuops.cluster.targets', 'coordinator') }}"
  gather_facts: false
  tasks:
    - name: Name the coordinator
      ansible.builtin.debug:
        var: inventory_hostname
"""

RETURN = r"""
_raw:
  description: Host patterns.
  type: list
  elements: str
"""

import gc
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._inventory.targets import patterns

# The inventory and the playbooks are loaded by now, and live until the run ends. Without this the collector walks
# them again in each task's process, and at the exit.
gc.freeze()


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: Mapping[str, Any] | None = None, **kwargs: Any) -> list[str]:
        try:
            return patterns(list(terms), variables or {})
        except NpuopsError as error:
            raise AnsibleLookupError(str(error)) from error
