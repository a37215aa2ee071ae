"""A Deployment is one for the cluster, so a play with `serial` sizes it in its first batch only."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from .._task.action import HostAction

Result = dict[str, Any]


def once_for_the_play(action: HostAction, request: object, work: Callable[[], Result]) -> Result:
    """Do the work, unless another batch has done it. If that batch failed, this one tries again."""
    variables = action.task_vars
    hosts, batch = list(variables.get("ansible_play_hosts_all", ())), set(variables.get("ansible_play_batch", ()))
    identity = json.dumps([str(variables.get("ansible_play_name")), sorted(hosts), action.check_mode, request])
    key = f"deployments_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    # A playbook may ask for the same thing again later, so each host counts its turns.
    turns: int = action.kept(key) or 0
    is_done = any((action.kept(key, host) or 0) > turns for host in hosts if host not in batch)
    result = {"msg": "An earlier batch of this play has dealt with the Deployments"} if is_done else work()
    action.keep(key, turns + 1)
    return result
