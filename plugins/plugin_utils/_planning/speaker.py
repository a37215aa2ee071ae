"""Choose the host whose variables apply to cluster-wide settings, such as a Deployment's."""

from typing import Any

from .._ansible.settings import role_settings
from .._inventory.inventory import masters
from .._task.action import HostAction


def speaker(action: HostAction) -> str | None:
    """Return the play's first master, as in site.yml, or else its first host. None stands for the task's own host."""
    variables = action.task_vars
    hosts = list(variables.get("ansible_play_hosts_all", ()))
    in_play = set(hosts)
    chosen = next((host for host in (*masters(variables["groups"]), *hosts) if host in in_play), None)
    return None if chosen == variables["inventory_hostname"] else chosen


def cluster_settings(action: HostAction, role: str) -> dict[str, Any]:
    """Return the same settings in every batch of a play, whichever host the task runs on."""
    if host := speaker(action):
        return role_settings(role, action.variables_of(host), lambda value: value)
    return action.settings(role)
