"""A real kubeadm cluster on this machine.

with Lab(Spec(masters=masters(3))) as lab:
    lab.ansible.playbook("site.yml").succeeded()
    lab.nodes["master1"].processes("etcd")
"""

import base64
import fcntl
import os
import pickle
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import yaml

from tests.lab import cgroups, downloads, node, volcano
from tests.lab.ansible import BIN, QUIET, Controller
from tests.lab.api import Api
from tests.lab.host import Host
from tests.lab.kubeadm import ETCDCTL, Kubeadm
from tests.lab.spec import LabError, Spec
from tests.lab.waiting import wait_for

# Beside the image stores, since nodes hard-link them.
LABS = downloads.CACHE / "labs"
# The one that `python -m tests.lab up` leaves running.
DEFAULT = "default"
SUBNET = "10.77.0"
NEEDS = {"ip": "iproute2", "ssh": "openssh-client", "unshare": "util-linux", "apt-get": "apt"}
HAPROXY = """
global
    stats socket /run/haproxy.sock
defaults
    mode tcp
    timeout connect 2s
    timeout client 1h
    timeout server 1h
    retry-on conn-failure
    option redispatch 1
listen kube-apiserver
    bind :6443
"""
BALANCERS = {
    "readyz": "option httpchk GET /readyz\ndefault-server check check-ssl verify none\n",
    # No checks, as nginx has it: a refused connection goes to the next server.
    "tcp": "",
    # As Kubespray and KubeKey set haproxy up. A server is back 15 to 30 s after it is healthy.
    "slow": "option httpchk GET /healthz\n"
    "default-server check check-ssl verify none inter 15s downinter 15s rise 2 fall 2 slowstart 60s\n",
}


@dataclass(frozen=True)
class _LabApi(Api):
    switch: Host

    def text(self, method: str, path: str, body: object = None, timeout: float = 30) -> str:
        with self.switch.network():
            return super().text(method, path, body, timeout)


class Lab:
    """`nodes` are its hosts by name, `api` is the tests' client, and `ansible` runs on its controller."""

    def __init__(self, spec: Spec, name: str | None = None) -> None:
        self.spec = spec
        self.directory = LABS / (name or f"{os.getpid()}-{os.urandom(2).hex()}")
        self.inventory_file = self.directory / "inventory.yml"
        self.kubeconfig = self.directory / "admin.conf"
        # The switch holds the bridge, and haproxy where there are several masters. Of the controller, only the
        # network is used.
        self.switch = Host(self.directory / "switch", f"{SUBNET}.1")
        self.controller = Host(self.directory / "controller", f"{SUBNET}.2")
        self.nodes = {
            machine.name: Host(self.directory / machine.name, f"{SUBNET}.{number}")
            for number, machine in enumerate(spec.machines, 11)
        }
        self.masters = [self.nodes[machine.name] for machine in spec.masters]
        self.workers = [self.nodes[machine.name] for machine in spec.workers]
        self.endpoint = f"{(self.switch if len(self.masters) > 1 else self.masters[0]).address}:6443"
        self.api = self.api_at(self.endpoint)
        self._descriptors = ExitStack()

    @classmethod
    def running(cls, name: str) -> Lab | None:
        """Return the lab of this name if it is up."""
        _remove_crashed()
        record = LABS / name / "spec"
        return cls(pickle.loads(record.read_bytes()), name) if record.exists() else None

    def __enter__(self) -> Lab:
        self.up()
        return self

    def __exit__(self, *_failure: object) -> None:
        self.down()

    def up(self, lasting: bool = False) -> None:
        """Start the cluster. Unless `lasting`, it ends with this process, however that ends."""
        if cgroups.IS_V2 and self.spec.minor < 19:
            raise LabError(f"{self.spec.version} needs cgroup v1. Boot with systemd.unified_cgroup_hierarchy=0.")
        # The nodes' unprivileged user must be able to read their files.
        os.umask(0o022)
        lock = self._claim_directory()
        try:
            self._start_hosts(self._lifeline(lasting), lock)
            self._start_kubernetes()
            self.inventory_file.write_text(yaml.safe_dump(self.inventory(), sort_keys=False))
            (self.directory / "spec").write_bytes(pickle.dumps(self.spec))
            self._say("up")
        except BaseException:
            self._keep_logs()
            self.down()
            raise

    def down(self) -> None:
        with _locked(LABS), self._descriptors:
            _remove(self.directory)

    @property
    def ansible(self) -> Controller:
        return Controller(self.inventory_file, prefix=["nsenter", f"--net=/proc/{self.controller.pid}/ns/net"])

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point Ansible, molecule, kubectl and pytest's `lab` fixture at this lab."""
        return {
            **QUIET,
            "NPUOPS_LAB": self.directory.name,
            "ANSIBLE_INVENTORY": str(self.inventory_file),
            "NPUOPS_INVENTORY": str(self.inventory_file),
            "KUBECONFIG": str(self.kubeconfig),
            "PATH": os.pathsep.join([str(BIN), str(downloads.kubernetes(self.spec.version)), os.environ["PATH"]]),
        }

    def call(self, *command: str) -> int:
        """Run a command on the controller, with this process's input and output, and return its status."""
        return subprocess.call([*self.ansible.prefix, *command], env={**os.environ, **self.environment})

    def inventory(self) -> dict[str, Any]:
        """Return the inventory as a user would write it. Tests may change their copy."""
        groups: dict[str, Any] = {"master": {"hosts": {}}, "worker": {"hosts": {}}}
        for machine in self.spec.machines:
            member_of = ["master"] if machine in self.spec.masters else []
            if machine.product or not member_of:
                member_of.append(machine.product if machine.product and machine.declared else "worker")
            for group in member_of:
                hosts = groups.setdefault(group, {"hosts": {}})["hosts"]
                hosts[machine.name] = {"ansible_host": self.nodes[machine.name].address}
        variables = {
            "ansible_user": node.USER,
            "ansible_ssh_common_args": f"-F {self.directory}/ssh/config",
            "ansible_control_path_dir": str(self.directory / "ssh"),
            "ansible_python_interpreter": "/opt/python/bin/python",
            "npuops_settle_seconds": 1,
        }
        return {"all": {"vars": variables, "children": groups}}

    def api_at(self, endpoint: str) -> Api:
        """Return a client of one address, such as f"{master.address}:6443"."""
        files = (self.directory / name for name in ("ca.crt", "admin.crt", "admin.key"))
        return _LabApi(f"https://{endpoint}", next(files), next(files), next(files), self.switch)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return self.masters[0].run("kubectl", *arguments, stdin=stdin)

    def etcdctl(self, *arguments: str, master: Host | None = None, stdin: str = "") -> str:
        return (master or self.masters[0]).run(*ETCDCTL, *arguments, stdin=stdin)

    def network(self) -> AbstractContextManager[None]:
        """Let this thread, and what it starts meanwhile, reach every node."""
        return self.switch.network()

    @contextmanager
    def only_ssh(self) -> Iterator[None]:
        """Cut the controller off from every port but SSH's, as a bastion does."""
        rules = ["pref 1 ipproto 6 dport 22 lookup main", "pref 2 prohibit"]
        self.controller.run("ip", "-batch", "-", stdin="".join(f"rule add {rule}\n" for rule in rules))
        try:
            yield
        finally:
            self.controller.run("ip", "-batch", "-", stdin="".join(f"rule del {rule}\n" for rule in rules))

    def _claim_directory(self) -> int:
        """Return a lock that the hosts inherit: a directory whose lock is free is what a crash left."""
        _remove_crashed()
        with _locked(LABS):
            if self.directory.exists():
                raise LabError(f"the lab '{self.directory.name}' is already up. Run: python -m tests.lab down")
            self.directory.mkdir(mode=0o700)
            return self._descriptors.enter_context(_locked(self.directory))

    def _lifeline(self, lasting: bool) -> int:
        """Return what the hosts read until its last writer is gone: this process, or else they themselves."""
        fifo = self.directory / "lifeline"
        os.mkfifo(fifo)
        both_ends = self._descriptors.enter_context(fifo.open("r+b", buffering=0))
        return (both_ends if lasting else self._descriptors.enter_context(fifo.open("rb"))).fileno()

    def _start_hosts(self, lifeline: int, lock: int) -> None:
        keys = self._create_ssh_keys()
        mounts = {
            machine.name: node.equip(self.nodes[machine.name], machine, self.spec, keys)
            for machine in self.spec.machines
        }
        self._started = time.monotonic()
        self._say(f"starting {', '.join(self.nodes)} with Kubernetes {downloads.KUBERNETES[self.spec.version]}")
        servers = "".join(f"    server {master.name} {master.address}:6443\n" for master in self.masters)
        self.switch.install({"/etc/haproxy.cfg": HAPROXY + BALANCERS[self.spec.balancer] + servers})
        balancer = {"haproxy": "haproxy -db -n 4000 -f /etc/haproxy.cfg"} if len(self.masters) > 1 else {}
        self.switch.start({}, balancer, lifeline, lock)
        self.switch.run("ip", "link", "add", "eth0", "type", "bridge")
        _configure_address(self.switch)

        def start(host: Host) -> None:
            host.start(mounts.get(host.name, {}), node.SERVICES if host.name in mounts else {}, lifeline, lock)
            cable = ["link", "add", host.name, "up", "master", "eth0", "type", "veth", "peer", "eth0", "netns"]
            with self.network():
                subprocess.run(["ip", *cable, str(host.pid)], check=True)
            _configure_address(host)
            # Kubernetes expects a default route. The switch leads nowhere, and the rule says so at once.
            host.run("ip", "route", "add", "default", "via", self.switch.address)
            host.run("ip", "rule", "add", "pref", "100", "not", "to", "10.0.0.0/8", "unreachable")

        _each(start, [self.controller, *self.nodes.values()])

    def _create_ssh_keys(self) -> Path:
        keys = self.directory / "ssh"
        keys.mkdir()
        for name in ("client", "host"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", keys / name], check=True)
        (keys / "known_hosts").write_text(f"{SUBNET}.* {(keys / 'host.pub').read_text()}")
        (keys / "config").write_text(
            f"IdentityFile {keys}/client\nIdentitiesOnly yes\n"
            f"UserKnownHostsFile {keys}/known_hosts\nStrictHostKeyChecking yes\n"
        )
        return keys

    def _start_kubernetes(self) -> None:
        kubeadm = Kubeadm(self.spec, self.masters, self.endpoint)
        kubeadm.create_authorities()

        def start(host: Host) -> None:
            if host in self.masters:
                kubeadm.start_master(host)
                return
            kubeadm.prepare_worker(host)
            # A kubelet that finds no API server backs off for many seconds.
            wait_for("the first master", self.masters[0].path("/var/lib/kubelet/config.yaml").exists)
            probe = ["kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "get", "--raw=/readyz"]
            wait_for("the API server", lambda: host.run(*probe, check=False), interval=1)
            kubeadm.start_worker(host)

        _each(start, self.nodes.values())
        self._say("control plane started")
        self._export_credentials()
        wait_for("every Node to be ready", self._nodes_ready)
        self._say("nodes ready")
        if self.spec.minor < 32 and not self._mirror_pods_exist():
            # A kubelet that failed to create them, before the API was up, tries again only after a minute.
            for master in self.masters:
                master.run("kill", *map(str, master.processes("kubelet")))
        wait_for("the control plane's mirror pods", self._mirror_pods_exist)
        if self.spec.volcano:
            volcano.install(self.api)

    def _export_credentials(self) -> None:
        shutil.copy(self.masters[0].path("/etc/kubernetes/admin.conf"), self.kubeconfig)
        config = yaml.safe_load(self.kubeconfig.read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.api.ca_cert.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
        self.api.client_cert.write_bytes(base64.b64decode(user["client-certificate-data"]))
        self.api.client_key.write_bytes(base64.b64decode(user["client-key-data"]))

    def _nodes_ready(self) -> bool:
        nodes = self.api.get("/api/v1/nodes")["items"]
        # A Node is tainted from its registration until it has been seen to be ready.
        return {item["metadata"]["name"] for item in nodes if not item["spec"].get("taints")} == set(self.nodes)

    def _mirror_pods_exist(self) -> bool:
        pods = self.api.get("/api/v1/namespaces/kube-system/pods?labelSelector=tier=control-plane")["items"]
        return len(pods) == 4 * len(self.masters)

    def _keep_logs(self) -> None:
        kept = downloads.CACHE / "failed-start"
        shutil.rmtree(kept, ignore_errors=True)
        for logs in self.directory.glob("*/root/var/log"):
            shutil.copytree(logs, kept / logs.parents[2].name, symlinks=True)
        print(f"lab: did not start. Its hosts' logs are in {kept}", file=sys.stderr)

    def _say(self, news: str) -> None:
        print(f"lab: {time.monotonic() - self._started:3.0f} s  {news}", file=sys.stderr, flush=True)


def _configure_address(host: Host) -> None:
    host.run("ip", "-batch", "-", stdin=f"address add {host.address}/24 dev eth0\nlink set eth0 up\n")


def _each[T](action: Callable[[T], None], items: Iterable[T]) -> None:
    """Act on all at once. The first failure is raised without waiting for the rest, which end with their hosts."""
    with ThreadPool(32) as pool:
        list(pool.imap_unordered(action, items))


def _check_machine() -> None:
    if os.geteuid() != 0:
        raise LabError("the lab creates namespaces and control groups, which needs root. Run it with sudo.")
    if platform.machine() != "x86_64":
        raise LabError(f"the lab's programs are built for x86_64, and this machine is {platform.machine()}.")
    if missing := [package for program, package in NEEDS.items() if not shutil.which(program)]:
        raise LabError(f"the lab runs on Debian and lacks packages. Run: apt-get install {' '.join(missing)}")


@contextmanager
def _locked(directory: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield descriptor
    finally:
        os.close(descriptor)


def _remove_crashed() -> None:
    _check_machine()
    LABS.mkdir(parents=True, exist_ok=True)
    with _locked(LABS):
        for directory in LABS.iterdir():
            with suppress(BlockingIOError), _locked(directory, fcntl.LOCK_NB):
                _remove(directory)


def _remove(directory: Path) -> None:
    # The switch goes last, so that SSH connections are told of their end.
    for record in sorted(directory.glob("*/cgroups"), key=lambda path: path.parent.name == "switch"):
        Host(record.parent).stop()
    shutil.rmtree(directory)
