#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_report
short_description: (Private) Compare the running cluster with the plan, and write a report
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - The last step of the playbook C(npuops.cluster.verify), whose earlier plays read the hosts.
  - Prints a table, and writes C(verify.json), C(verify.html) and C(verify.prom) on the controller.
  - It changes nothing in the cluster.
options:
  directory:
    description: Where the files go. A relative path starts where Ansible was started.
    type: path
    default: reports
  fail_on:
    description: The mildest kind of finding that fails the task.
    type: str
    choices: [fault, drift, warning, never]
    default: drift
  backup_dir:
    description: The controller's directory of etcd backups. The report shows the age of the newest.
    type: path
extends_documentation_fragment:
  - npuops.cluster.attributes.cluster
attributes:
  check_mode:
    description: It prints the table, and writes no file.
    support: full
  diff_mode:
    description: It changes nothing.
    support: N/A
"""

EXAMPLES = r"""
- name: Report on what the earlier plays have read
  npuops.cluster.cluster_report:
    directory: /var/www/html/npu
    fail_on: never
"""

RETURN = r"""
counts:
  description: How many findings there are of each kind.
  returned: always
  type: dict
  sample: {fault: 0, drift: 1, warning: 2}
json:
  description: The path of the JSON file.
  returned: when it was written
  type: str
prom:
  description: The path of the file for Prometheus' textfile collector.
  returned: when it was written
  type: str
html:
  description: The path of the page.
  returned: when it was written
  type: str
"""
