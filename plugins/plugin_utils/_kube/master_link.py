"""A connection to a master from an action that runs on some other host, made as Ansible would make it."""

import os
import shlex
import socket
import subprocess
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import become_loader, connection_loader

from ...module_utils._host.errors import NpuopsError
from .._ansible.internals import unlogged
from .api import CONNECT_SECONDS

# Hardened distributions forbid SSH port forwarding, so the master's own Python carries the (TLS) bytes.
_RELAY = """
import os, select, socket, sys
api = socket.create_connection((sys.argv[1], int(sys.argv[2])), int(sys.argv[3]))
api.settimeout(None)
api.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
out = os.fdopen(1, "wb")
data = b"\\0"
while data:
    out.write(data)
    out.flush()
    while data and api not in select.select([0, api], [], [])[0]:
        data = os.read(0, 65536)
        api.sendall(data)
    data = data and api.recv(65536)
"""
_LOGIN_SECONDS = 30
SSH_SESSIONS = 8  # sshd allows 10 on one connection


class UnreadableError(NpuopsError):
    """The master was reached, and did not give the file."""


class _Commands(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        raise NotImplementedError  # only borrowed for the way it runs a command under become


class MasterLink:
    def __init__(self, action: ActionBase, host: str) -> None:
        self.host = host
        task = action._task.copy()
        task.become, task.delegate_to = True, None
        manager = action._task.get_variable_manager()
        self._variables = manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(host))
        self._templar = action._templar.copy_with_new_env(available_variables=self._variables)

        context = type(action._play_context)(task.get_play())
        context.password, context.become_pass = action._play_context.password, action._play_context.become_pass
        context = context.set_task_and_variable_override(task, self._variables, self._templar)
        context.post_validate(self._templar)
        context.remote_addr = self._variable("ansible_host", host)
        keywords = {**task.dump_attrs(), "timeout": context.timeout}
        keywords.update({key: getattr(context, key) for key in ("password", "become_pass") if getattr(context, key)})
        del keywords["retries"]  # the task's, not the connection's

        kind = self._variable("ansible_connection", task.connection)
        self._connection = connection_loader.get(kind, context, None, ansible_playbook_pid=str(os.getppid()))
        self._configure(self._connection, "connection", keywords)
        self._configure(self._connection._shell, "shell", keywords)
        if boolean(self._variable("ansible_become", True)):
            become = become_loader.get(self._variable("ansible_become_method", task.become_method))
            self._configure(become, "become", keywords)
            self._connection.set_become_plugin(become)
        self._commands: Any = _Commands(task, self._connection, context, action._loader, self._templar, None)
        self._relays: list[subprocess.Popen[bytes]] = []

    @property
    def can_relay(self) -> bool:
        return bool(self._connection.transport == "ssh")

    def read_secret(self, path: str) -> str:
        try:
            with unlogged(self._commands):
                reply = self._commands._low_level_execute_command(f"echo; echo ---; cat {shlex.quote(path)}")
        except AnsibleError as error:
            hint = "the connection failed" if "censored" in str(error) else str(error)
            raise NpuopsError(f"{self.host}: {hint}", f"Try `ansible {self.host} -b -m ping`.") from None
        # Login scripts may print before our command does.
        content = str(reply["stdout"]).replace("\r\n", "\n").partition("\n---\n")[2]
        if reply["rc"]:
            detail = (reply["stderr"] + (content or reply["stdout"])).strip().splitlines()[-1:]
            raise UnreadableError(f"{self.host}: cannot read {path}: {''.join(detail)}", "Check sudo and the file.")
        return content

    def dial(self, address: tuple[str, int]) -> socket.socket:
        """Return a stream to `address` as the master reaches it, over the SSH connection that is already open."""
        python = self._variable("ansible_python_interpreter", "auto")
        if python.startswith("auto"):
            python = '"$(command -v python3 || command -v python)"'
        relay = f"exec {python} " + shlex.join(["-c", _RELAY, *map(str, address), str(CONNECT_SECONDS)])
        self._connection.set_option("password", None)  # the shared connection is already authenticated
        self._connection._play_context.password = None
        command = self._connection._build_command(
            self._connection.get_option("ssh_executable"), "ssh", self._connection.host, f"sh -c {shlex.quote(relay)}"
        )
        ours, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            self._relays.append(subprocess.Popen(command, stdin=end, stdout=end, stderr=subprocess.DEVNULL))
        ours.settimeout(_LOGIN_SECONDS)
        while (byte := ours.recv(1)) != b"\0":
            if not byte:
                ours.close()
                raise ConnectionRefusedError(f"no connection through {self.host} either")
        return ours

    def close(self) -> None:
        for relay in self._relays:
            relay.terminate()
            relay.wait()

    def _variable(self, name: str, default: object) -> Any:
        return self._templar.template(self._variables.get(name, default))

    def _configure(self, plugin: Any, kind: str, keywords: dict[str, Any]) -> None:
        names = constants.config.get_plugin_vars(kind, plugin._load_name)
        options = {name: self._variable(name, None) for name in names if name in self._variables}
        plugin.set_options(task_keys=keywords, var_options=options)
