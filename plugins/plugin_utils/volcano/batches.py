"""Volcano is one for the cluster, so a play with `serial` sizes it in its first batch only."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from ..action import HostAction

Result = dict[str, Any]


def once_for_the_play(action: HostAction, request: object, work: Callable[[], Result]) -> Result:
    """Do the work, unless another batch has. If it failed there, it fails here too and is not tried again."""
    variables = action.task_vars
    hosts, batch = list(variables.get("ansible_play_hosts_all", ())), set(variables.get("ansible_play_batch", ()))
    identity = json.dumps([str(variables.get("ansible_play_name")), sorted(hosts), action.check_mode, request])
    key = f"volcano_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    # A playbook may ask for the same thing again later, so each host counts its turns.
    turns: list[Result] = action.kept(key) or []
    others = (action.kept(key, host) or [] for host in hosts if host not in batch)
    if ahead := next((other for other in others if len(other) > len(turns)), None):
        result = {"changed": False, **ahead[len(turns)]}
    else:
        result = work()
    action.keep(key, [*turns, {"failed": result["failed"], "msg": result["msg"]}])
    return result
