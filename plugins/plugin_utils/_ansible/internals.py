"""What this collection needs from Ansible and no public API gives. Integration tests fail if a part breaks."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ansible import constants
from ansible import context as ansible_context
from ansible.inventory.host import Host
from ansible.plugins.action import ActionBase
from ansible.template import Templar
from ansible.utils.display import Display
from ansible.vars.plugins import get_vars_from_path


class VariableSources:
    """Where the action's task gets its variables from, for any host.

    Ansible's full merge is slow on thousands of hosts. A plain value needs none: either it is the same for all hosts
    in the same groups, or it is set for the host and nothing in the play competes with it.
    """

    def __init__(self, action: ActionBase) -> None:
        self.templar = action._templar
        self._task, self._manager = action._task, action._task.get_variable_manager()
        self._play = self._task.get_play()
        self._by_groups: dict[tuple[str, ...], dict[str, Any]] = {}
        # These can give a host variables that `own` does not see.
        self._is_irregular = bool(self._play.get_vars_files()) or vars(constants)["PLAYBOOK_VARS_ROOT"] != "top"

    def host(self, name: str) -> Any:
        return self._manager._inventory.get_host(name)

    def merged(self, host: Host | None) -> dict[str, Any]:
        # Without the last two, each call lists every host of the play again.
        names = [host.name if host else "localhost"]
        return dict(self._manager.get_vars(play=self._play, host=host, task=self._task, _hosts=names, _hosts_all=names))

    @cached_property
    def of_play(self) -> dict[str, Any]:
        """The variables of the play, its roles, the task and the command line."""
        return self.merged(None)

    def of_groups(self, host: Host) -> dict[str, Any]:
        """Return the variables of a host that is in the same groups and has none of its own."""
        key = tuple(group.name for group in host.groups)
        if key not in self._by_groups:
            stand_in = Host("npuops stand-in")
            stand_in.groups = host.groups
            self._by_groups[key] = self.merged(stand_in)
        return self._by_groups[key]

    def own(self, host: Host) -> dict[str, Any] | None:
        """Return the variables that are set for this one host, or None if only a full merge can tell."""
        manager = self._manager
        if self._is_irregular or manager._fact_cache.contains(host.name):
            return None
        own: dict[str, Any] = dict(host.get_vars())
        for folder in self._folders:
            own |= get_vars_from_path(manager._loader, folder, [host], "task")
        return {**own, **manager._vars_cache.get(host.name, {}), **manager._nonpersistent_fact_cache.get(host.name, {})}

    def names(self, hosts: Iterable[str]) -> dict[str, list[str]]:
        """Return the hosts that have each variable. One host stands for all that are in the same groups."""
        owners: dict[str, list[str]] = {}
        seen = set()
        for host in map(self.host, hosts):
            own, groups = self.own(host), tuple(group.name for group in host.groups)
            shared = () if groups in seen or own is None else self.of_groups(host)
            seen.add(groups if own is not None else ())
            for name in {*shared, *(self.merged(host) if own is None else own)}:
                owners.setdefault(str(name), []).append(host.name)
        return owners

    @cached_property
    def _folders(self) -> list[str]:
        """Where host_vars/ may be: beside each inventory source, then beside the play."""
        sources = [one for one in self._manager._inventory._sources if "," not in one or os.path.exists(one)]
        beside = [one if os.path.isdir(one) else os.path.dirname(one) for one in sources]
        return [*beside, self._manager._loader.get_basedir()]


class TaskVariables(Mapping[str, Any]):
    """The variables that the action's task would have on another host, in Ansible's order of precedence.

    `hostvars` is not enough: it lacks the variables of the play, the role and the task.
    """

    def __init__(self, sources: VariableSources, host: str) -> None:
        self._sources, self._host = sources, sources.host(host)
        self._own = sources.own(self._host)
        self._shared = self._raw if self._own is None else sources.of_groups(self._host)

    @cached_property
    def _raw(self) -> dict[str, Any]:
        return self._sources.merged(self._host)

    @cached_property
    def _templar(self) -> Templar:
        return self._sources.templar.copy_with_new_env(available_variables=self._raw)

    def __getitem__(self, name: str) -> Any:
        if self._own is None or name not in self._own:
            value = self._shared[name]
        else:
            value = (self._raw if name in self._sources.of_play else self._own)[name]
        is_plain = isinstance(value, bool | int) or (isinstance(value, str) and "{" not in value)
        return value if is_plain else self._templar.template(self._raw[name])

    def __contains__(self, name: object) -> bool:
        return name in self._shared or name in (self._own or ())

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)


def command_line_playbooks() -> list[str]:
    """Return the playbooks that ansible-playbook was started with, as the user typed them."""
    return list(ansible_context.CLIARGS["args"])


def play_id(action: ActionBase) -> str:
    """Return a name that all batches of the action's play share, and no other play has."""
    return str(action._task.get_play()._uuid)


def is_conditional(action: ActionBase) -> bool:
    """Return whether the action's task, or an include or block around it, has a `when`."""
    step: Any = action._task
    while step is not None and not step.when:
        step = step._parent
    return step is not None


@contextmanager
def unlogged(action: ActionBase) -> Iterator[None]:
    """Keep a command's raw output out of -vvv and ANSIBLE_DEBUG.

    Ansible's masking cannot do this, as a secret can be registered only after it has been read.
    """
    context, display = action._connection._play_context, Display()
    no_log, context.no_log = context.no_log, True
    vars(display)["debug"] = lambda *args, **kwargs: None
    try:
        yield
    finally:
        context.no_log = no_log
        del vars(display)["debug"]
