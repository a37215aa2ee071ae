"""Read a master's files, and reach the API server through it."""

import shlex
import socket
import subprocess

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils._host.errors import NpuopsError
from .._ansible.internals import HostConnection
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


class MasterLink:
    def __init__(self, action: ActionBase, host: str) -> None:
        self.host = host
        self._connection = HostConnection(action, host)
        self.can_relay = self._connection.is_ssh
        self._relays: list[subprocess.Popen[bytes]] = []

    def read_secret(self, path: str) -> str:
        try:
            reply = self._connection.run_unlogged(f"echo; echo ---; cat {shlex.quote(path)}")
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
        python = self._connection.variable("ansible_python_interpreter", "auto")
        if python.startswith("auto"):
            python = '"$(command -v python3 || command -v python)"'
        relay = f"exec {python} " + shlex.join(["-c", _RELAY, *map(str, address), str(CONNECT_SECONDS)])
        command = self._connection.ssh_command(f"sh -c {shlex.quote(relay)}")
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
