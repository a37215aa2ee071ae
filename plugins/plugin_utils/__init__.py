"""Stop a controller that is too old. Every action and lookup runs this before any code that needs newer features.

This file, and those in plugins/action and plugins/lookup, must therefore parse on an older Python.
"""

import sys

from ansible.errors import AnsibleError
from ansible.release import __version__ as _core

PYTHON = (3, 15)
ANSIBLE_CORE = (2, 22)

if sys.version_info[:2] < PYTHON or tuple(map(int, _core.split(".")[:2])) < ANSIBLE_CORE:
    _needs = "Python {}.{} and ansible-core {}.{}".format(*PYTHON, *ANSIBLE_CORE)
    raise AnsibleError(
        f"npuops.cluster needs {_needs}, or later, on the controller. This is Python {sys.version.split()[0]} with "
        f"ansible-core {_core}. Install ansible-core in a virtual environment of a newer Python, and run it from there."
    )
