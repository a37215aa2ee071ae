"""One host with sshd and sudo and no cluster, which answers on every loopback address. It needs root."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.lab import downloads, node, npus
from tests.lab.host import Host

# Ansible's forks all log in at once.
_SSHD = "/usr/sbin/sshd -D -e -o MaxStartups=200"


@contextmanager
def ssh_host(product: str) -> Iterator[dict[str, str]]:
    """Put this thread on the host's own network, and return the variables that reach it. Each login is a new one."""
    os.umask(0o022)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ssh-", dir=downloads.CACHE)))
        for name in ("client", "host"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        (folder / "known_hosts").write_text(f"127.* {(folder / 'host.pub').read_text()}")
        host = Host(folder / "server", "127.0.0.1")
        node._accounts(host, folder)
        npus.install(product, host.directory / "root/srv/sys", host.directory / "local/bin")
        (host.directory / "local/bin/npu-smi").chmod(0o700)  # the real one does not answer every user either
        lifeline, ours = os.pipe()
        for end in (lifeline, ours):
            stack.callback(os.close, end)
        stack.callback(host.stop)
        host.start({"/opt/python": downloads.python(node.PYTHON).parents[1]}, {"sshd": _SSHD}, lifeline, lifeline)
        stack.enter_context(host.network())
        yield {
            "ansible_user": node.USER,
            "ansible_ssh_args": f"-F none -i {folder}/client -o UserKnownHostsFile={folder}/known_hosts",
            "ansible_python_interpreter": "/opt/python/bin/python",
            "worker_labels_sysfs_root": "/srv/sys",
        }
