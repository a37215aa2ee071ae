"""What this collection needs from Ansible and no public API gives. Each part is tested in test_internals.py."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ansible import constants
from ansible import context as ansible_context
from ansible.inventory.host import Host
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase, normal
from ansible.plugins.loader import become_loader, connection_loader
from ansible.template import Templar
from ansible.utils.display import Display
from ansible.vars.plugins import get_vars_from_path

_LOCAL = ("local", "ansible.builtin.local", "ansible.legacy.local")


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


class HostConnection:
    """A connection with become to any host, made as Ansible makes it. Ansible gives an action only its own host's."""

    def __init__(self, action: ActionBase, host: str) -> None:
        task: Any = action._task.copy()
        if host != (task.delegate_to or action._templar.available_variables["inventory_hostname"]):
            # The task has the connection of its own host. A local one would take the controller for this host.
            inherited = action._templar.template(task._parent.connection)
            task.connection = ansible_context.CLIARGS["connection"] if inherited in _LOCAL else inherited
        task.become, task.delegate_to = True, None
        manager = action._task.get_variable_manager()
        self._variables = manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(host))
        self._templar = action._templar.copy_with_new_env(available_variables=self._variables)

        context = type(action._play_context)(task.get_play())
        context.password, context.become_pass = action._play_context.password, action._play_context.become_pass
        context = context.set_task_and_variable_override(task, self._variables, self._templar)
        context.post_validate(self._templar)
        context.remote_addr = self.variable("ansible_host", host)
        keywords = {**task.dump_attrs(), "timeout": context.timeout}
        keywords.update({key: getattr(context, key) for key in ("password", "become_pass") if getattr(context, key)})
        del keywords["retries"]  # the task's, not the connection's

        kind = self.variable("ansible_connection", task.connection)
        self._connection = connection_loader.get(kind, context, None, ansible_playbook_pid=str(os.getppid()))
        self._configure(self._connection, "connection", keywords)
        self._configure(self._connection._shell, "shell", keywords)
        if boolean(self.variable("ansible_become", True)):
            become = become_loader.get(self.variable("ansible_become_method", task.become_method))
            self._configure(become, "become", keywords)
            self._connection.set_become_plugin(become)
        self._action = normal.ActionModule(task, self._connection, context, action._loader, self._templar, None)
        self.is_ssh = bool(self._connection.transport == "ssh")

    def variable(self, name: str, default: object) -> Any:
        return self._templar.template(self._variables.get(name, default))

    def run_unlogged(self, command: str) -> dict[str, Any]:
        with unlogged(self._action):
            return run_command(self._action, command)

    def ssh_command(self, command: str) -> list[bytes]:
        """Return the command line that runs `command` without become, over the SSH connection that is open."""
        ssh = self._connection
        ssh.set_option("password", None)  # the shared connection is already authenticated
        ssh._play_context.password = None
        return list(ssh._build_command(ssh.get_option("ssh_executable"), "ssh", ssh.host, command))

    def _configure(self, plugin: Any, kind: str, keywords: dict[str, Any]) -> None:
        names = constants.config.get_plugin_vars(kind, plugin._load_name)
        options = {name: self.variable(name, None) for name in names if name in self._variables}
        plugin.set_options(task_keys=keywords, var_options=options)


def run_command(action: ActionBase, command: str, become: bool = True) -> dict[str, Any]:
    """Run a shell command on the action's host. The result has `rc`, `stdout` and `stderr`."""
    return dict(action._low_level_execute_command(command, sudoable=become))


def remote_tmp(action: ActionBase) -> str:
    """Return the login user's directory for temporary files on the action's host."""
    return str(action._remote_expand_user(action.get_shell_option("remote_tmp"), False))


def used_python(action: ActionBase) -> str:
    """Return the interpreter that ran the action's last module, or "" if none has run."""
    return str(action._used_interpreter or "").removeprefix("#!")


def within_limit(variables: Mapping[str, Any]) -> set[str]:
    """Return the hosts within --limit. No variable lists them once a play has begun."""
    return {host.name for host in variables["hostvars"]._inventory.get_hosts("all", ignore_restrictions=True)}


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
