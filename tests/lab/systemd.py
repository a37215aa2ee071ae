"""Hosts whose first process is Debian's systemd, and etcd as its unit.

with EtcdHosts("3.5.16", count=3) as hosts:    # sshd and etcd alone
    hosts.ansible.playbook("backup_etcd.yml", variables={"etcd_backup_dir": directory})
"""

import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tests.lab import cluster, downloads, node
from tests.lab.api import Api
from tests.lab.etcd import Store
from tests.lab.host import Host
from tests.lab.spec import Spec, masters
from tests.lab.waiting import wait_for

DATA_DIR = "/var/lib/etcd"
PKI = "/etc/etcd/pki"
UNIT = """
[Unit]
DefaultDependencies=no
[Service]
Type=notify
User={user}
EnvironmentFile=-/etc/etcd.env
ExecStart=/opt/etcd/etcd {flags}
Restart=on-failure
RestartSec=2
StandardOutput=append:/var/log/etcd.log
[Install]
WantedBy=default.target
"""
# systemd gets a /dev of its own, none of Debian's units, and no way to change the machine's settings or mount more
# control group trees. It ends when the lifeline does.
_BOOT = """
    set -e
    mount --bind -o ro /proc/sys/fs /proc/sys/fs
    mount -o remount,bind,ro /sys
    mount -o remount,bind,ro /sys/fs/cgroup || true
    mount --make-rprivate /
    mkdir /run/dev
    mount -t tmpfs -o mode=755 tmpfs /run/dev
    cp -a /dev/{null,zero,full,random,urandom,tty,kmsg} /run/dev
    mkdir /run/dev/{pts,shm}
    mount -t devpts -o newinstance,ptmxmode=666 devpts /run/dev/pts
    ln -s pts/ptmx /run/dev/ptmx
    mount --move /run/dev /dev
    mount --make-rshared /
    set +e
"""
_SYSTEMD = """
    { cat; systemctl --force exit; } <&0 &
    export container=lab SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/nonexistent
    exec setpriv --bounding-set=-sys_boot,-sys_module,-sys_time /lib/systemd/systemd --log-target=null --show-status=no
"""


class SystemdHost(Host):
    def _init(self, mounts: Mapping[str, Path], services: Mapping[str, str]) -> str:
        self.install({"/etc/systemd/system/default.target": "[Unit]\nAllowIsolate=yes\n"})
        script = super()._init(mounts, services).replace("trap - ERR", f"{_BOOT}\ntrap - ERR")
        return script.rstrip().removesuffix("cat") + _SYSTEMD

    def run_etcd(self, user: str = "root", flags: str = "") -> None:
        self.path("/etc/systemd/system/etcd.service").write_text(UNIT.format(user=user, flags=flags))
        wait_for("systemd", lambda: self.run("systemctl", "is-system-running", check=False).strip() == "running")
        self.run("systemctl", "enable", "etcd")
        self.run("systemctl", "start", "--no-block", "etcd")


class SystemdLab(cluster.Lab):
    """A kubeadm cluster whose masters have systemd."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.units = [SystemdHost(master.directory, master.address) for master in self.masters]
        self.masters = list(self.units)
        self.nodes.update({master.name: master for master in self.masters})

    def move_etcd_to_units(self) -> None:
        """That is how Kubespray has it."""
        for master in self.units:
            manifest = master.path("/etc/kubernetes/manifests/etcd.yaml")
            command = yaml.safe_load(manifest.read_text())["spec"]["containers"][0]["command"]
            manifest.unlink()
            wait_for("etcd's pod to end", lambda: not master.processes("etcd"))  # noqa: B023
            master.run_etcd(flags=" ".join(command[1:]))
        wait_for("the API server", self.api.ready)


class EtcdHosts(SystemdLab):
    """Masters with no Kubernetes. etcd has TLS, runs as its own user, and is set up by an environment file."""

    def __init__(self, version: str = "3.5.16", count: int = 3, settings: Mapping[str, str] | None = None) -> None:
        super().__init__(Spec(masters=masters(count)))
        self.bin = downloads.etcd(version)
        self._settings = settings or {}

    def store(self, host: Host | None = None) -> Store:
        """For use within `network()`."""
        files = (self.directory / name for name in ("ca.crt", "member.crt", "member.key"))
        return Store(Api(f"https://{(host or self.masters[0]).address}:2379", *files))

    def wait_until_serving(self) -> None:
        with self.network():
            for host in self.masters:
                wait_for(f"etcd on {host.name}", lambda: self.store(host).revision)  # noqa: B023

    def inventory(self) -> dict[str, Any]:
        inventory = super().inventory()
        del inventory["all"]["vars"]["npuops_settle_seconds"]
        return inventory

    def _start_hosts(self, lifeline: int, lock: int) -> None:
        self._started = time.monotonic()
        keys = self._create_ssh_keys()
        self.switch.start({}, {}, lifeline, lock)
        self.switch.run("ip", "link", "add", "eth0", "type", "bridge")
        cluster._configure_address(self.switch)
        self.controller.start({}, {}, lifeline, lock)
        mounts = {"/opt/python": downloads.python(node.PYTHON).parents[1], "/opt/etcd": self.bin}
        for host in self.masters:
            node._accounts(host, keys)
            host.start(mounts, {"sshd": node.SERVICES["sshd"]}, lifeline, lock)
        for host in (self.controller, *self.masters):
            cable = ["link", "add", host.name, "up", "master", "eth0", "type", "veth", "peer", "eth0", "netns"]
            with self.network():
                subprocess.run(["ip", *cable, str(host.pid)], check=True)
            cluster._configure_address(host)

    def _start_kubernetes(self) -> None:
        self.issue_certificates()
        for host in self.units:
            url = f"https://{host.address}"
            files = {"CERT_FILE": "member.crt", "KEY_FILE": "member.key", "TRUSTED_CA_FILE": "ca.crt"}
            settings = {
                "NAME": host.name,
                "DATA_DIR": DATA_DIR,
                **dict.fromkeys(("LISTEN_CLIENT_URLS", "ADVERTISE_CLIENT_URLS"), f"{url}:2379"),
                **dict.fromkeys(("LISTEN_PEER_URLS", "INITIAL_ADVERTISE_PEER_URLS"), f"{url}:2380"),
                "INITIAL_CLUSTER": ",".join(f"{one.name}=https://{one.address}:2380" for one in self.masters),
                "CLIENT_CERT_AUTH": "true",
                **{side + name: f"{PKI}/{file}" for side in ("", "PEER_") for name, file in files.items()},
                **self._settings,
            }
            host.path("/etc/etcd.env").write_text("".join(f'ETCD_{key}="{value}"\n' for key, value in settings.items()))
            host.run("sh", "-ec", "echo etcd:*:200:200::/:/bin/false >> /etc/passwd; echo etcd:x:200: >> /etc/group")
            host.run("install", "-d", "-m700", "-oetcd", "-getcd", DATA_DIR)
            host.run_etcd("etcd")
        self.wait_until_serving()

    def issue_certificates(self) -> None:
        """Make a new authority, and give every host one certificate of it."""
        request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        addresses = ",".join(f"IP:{host.address}" for host in self.masters)
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        for name, options in (("ca", []), ("member", [*signed, "-addext", f"subjectAltName={addresses}"])):
            command = [*request, "-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}", *options]
            subprocess.run(command, cwd=self.directory, check=True, capture_output=True)
        for host in self.masters:
            for file in (*self.directory.glob("*.crt"), *self.directory.glob("*.key")):
                install = ("install", "-D", "-m600", "-o200", "/dev/stdin", f"{PKI}/{file.name}")
                host.run(*install, stdin=file.read_text())
