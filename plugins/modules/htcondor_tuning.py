#!/usr/bin/python
# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: htcondor_tuning
short_description: (Private) Say what limits an HTCondor pool, and tune its negotiator and schedds
version_added: 1.0.0
author: npuops.cluster contributors (@npuops)
description:
  - Tunes whichever of the negotiator and the schedd are in the host's C(DAEMON_LIST), through
    C(99-npuops-negotiator.conf) in HTCondor's C(config.d). It reconfigures them and reads the values back.
  - On the negotiator's host it reads the pool's statistics first.
  - A setting that the site has made itself is left alone.
options:
  state:
    description: V(absent) removes the file.
    type: str
    choices: [present, absent]
    default: present
  round_memory_mb:
    description: Round the memory request of new jobs up to a multiple of this. V(0) leaves requests alone.
    type: int
    default: 0
  max_idle:
    description: The idle jobs that a submission has at a time, unless it sets C(max_idle). V(0) sets no limit.
    type: int
    default: 0
  leave:
    description: Settings not to write.
    type: list
    elements: str
    choices:
      - NEGOTIATOR_INTERVAL
      - NEGOTIATOR_CYCLE_DELAY
      - NEGOTIATOR_CONSIDER_PREEMPTION
      - MAX_CONCURRENT_UPLOADS_PER_USER
    default: []
attributes:
  check_mode:
    description: Can run in check mode, the diagnosis included.
    support: full
  diff_mode:
    description: Shows the changes to the file.
    support: full
"""

EXAMPLES = r"""
- name: Tune, and round memory requests up to 512 MB
  npuops.cluster.htcondor_tuning:
    round_memory_mb: 512
"""

RETURN = r"""
outcome:
  description: C(changed), C(lines) and C(problems), for the closing summary of C(site.yml).
  returned: success
  type: dict
limits:
  description:
    - What limited the pool before this run, each with a C(kind) and a C(text).
    - The kinds are V(distinct_requests), V(per_user_cap), V(claim_reuse), V(cycle_timers) and V(busy_schedd).
  returned: success
  type: list
  elements: dict
plan:
  description: The statistics, the limits, and each setting with its reason and cost, line by line.
  returned: success
  type: list
  elements: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.errors import NpuopsError
from ..module_utils._htcondor.settings import SET_BY_DEFAULT
from ..module_utils._htcondor.tuning import tune, untune


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "round_memory_mb": {"type": "int", "default": 0},
            "max_idle": {"type": "int", "default": 0},
            "leave": {"type": "list", "elements": "str", "choices": list(SET_BY_DEFAULT), "default": []},
        },
        supports_check_mode=True,
    )
    params = module.params
    try:
        if params["state"] == "present":
            result = tune(params["round_memory_mb"], params["max_idle"], params["leave"], module.check_mode)
        else:
            result = untune(module.check_mode)
    except (NpuopsError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
