"""Make group_vars/ and host_vars/ beside a clone's playbooks count.

Ansible looks for them beside the file that holds a play, and our plays are in playbooks/. It loads this plugin
because it lies beside the playbook that was started. The installed collection does not have it.
"""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

from ansible.plugins.loader import vars_loader
from ansible.plugins.vars import BaseVarsPlugin

_CLONE = Path(__file__).resolve().parents[1]


class VarsModule(BaseVarsPlugin):
    is_stateless = True

    def get_vars(self, loader: Any, path: str, entities: Any) -> Any:
        if not _holds_our_plays(path):
            return {}
        return _host_group_vars().get_vars(loader, str(_CLONE), entities)


@cache
def _host_group_vars() -> Any:
    return vars_loader.get("ansible.builtin.host_group_vars")


@cache
def _holds_our_plays(path: str) -> bool:
    return os.path.realpath(path) == str(_CLONE / "playbooks")
