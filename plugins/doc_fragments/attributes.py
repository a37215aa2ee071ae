# Copyright the npuops.cluster contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    CLUSTER = r"""
options: {}
attributes:
  action:
    description: It runs on the controller.
    support: full
  bypass_host_loop:
    description: It runs once for all hosts of the play, and its result is registered on the first.
    support: full
"""

    READ_ONLY = r"""
options: {}
attributes:
  check_mode:
    description: It changes nothing.
    support: full
  diff_mode:
    description: It changes nothing.
    support: N/A
"""

    RECOVERY_STEP = r"""
options: {}
attributes:
  action:
    description: It runs on the controller, and calls the host from there.
    support: full
  check_mode:
    description: It makes the checks, and says what it would do.
    support: full
  diff_mode:
    description: It shows no diff.
    support: none
"""
