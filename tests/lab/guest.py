"""A whole machine under QEMU: Debian's kernel and systemd, cgroup v2, and two NUMA nodes.

It is one master, with etcd as a unit and the rest in static pods. Its CPU is emulated, so it is slow, and runs alone.

with Guest(directory) as guest:
    guest.ansible.playbook("site.yml")
"""

import json
import os
import shlex
import shutil
import subprocess
import uuid
from pathlib import Path

from tests.lab import downloads, images, node
from tests.lab.ansible import Controller
from tests.lab.kubeadm import KUBELET
from tests.lab.spec import LabError, Spec
from tests.lab.waiting import wait_for

NAME = "guest"
_ADDRESS, _SSH_PORT = "10.0.2.15", 2222
_PACKAGES = (
    *("linux-image-cloud-amd64", "systemd", "udev", "kmod", "mount", "util-linux", "iproute2", "libc-bin"),
    *("bash", "dash", "coreutils", "grep", "sed", "openssh-server", "python3", "containerd", "runc"),
)
_PKI = "/etc/kubernetes/pki/etcd"
_ETCD = f"""ETCD_NAME={NAME}
ETCD_DATA_DIR=/var/lib/etcd
ETCD_LISTEN_CLIENT_URLS=https://127.0.0.1:2379
ETCD_ADVERTISE_CLIENT_URLS=https://127.0.0.1:2379
ETCD_CLIENT_CERT_AUTH=true
ETCD_TRUSTED_CA_FILE={_PKI}/ca.crt
ETCD_CERT_FILE={_PKI}/peer.crt
ETCD_KEY_FILE={_PKI}/peer.key
"""
_SERVICES = {
    "network": "Type=oneshot\nExecStart=/bin/sh -c 'modprobe -a virtio_pci virtio_net; "
    f"ip address add {_ADDRESS}/24 dev eth0; ip link set eth0 up; ip route add default via 10.0.2.2'",
    "sshd": "RuntimeDirectory=sshd\nExecStart=/usr/sbin/sshd -D",
    "containerd": "Delegate=yes\nKillMode=process\nExecStart=/usr/bin/containerd",
    "etcd": "Type=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\nRestart=always\nRestartSec=10",
    "kubelet": "Restart=always\nRestartSec=10\nExecStart=/usr/local/bin/kubelet "
    "--config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf",
}
_SYSTEMD_CGROUPS = """
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
"""


class Guest:
    def __init__(self, directory: Path) -> None:
        self._directory, self._spec = directory, Spec()
        self._system = downloads.debian(downloads.machine_suite(), *_PACKAGES, dependencies="all")
        self._ssh = ["-F", str(directory / "ssh_config")]

    def __enter__(self) -> Guest:
        self._make_disk()
        # QEMU and the controller share a network that leads nowhere else.
        script = "ip link set lo up && echo && exec cat"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._network = subprocess.Popen(["unshare", "--net", "sh", "-c", script], **pipes)  # type: ignore[call-overload]
        self._network.stdout.readline()
        self._prefix = ["nsenter", f"--net=/proc/{self._network.pid}/ns/net"]
        try:
            self.power_on()
            self.run("kubeadm", "init", "phase", "certs", "all", "--config=/root/kubeadm.yaml")
            self.run("systemctl", "restart", "etcd")
            self.run("kubeadm", "init", "--config=/root/kubeadm.yaml", "--skip-phases=preflight,certs,etcd,addon")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_failure: object) -> None:
        self.cut_power()
        self._network.communicate()
        (self._directory / "disk").unlink()

    @property
    def ansible(self) -> Controller:
        variables = {"ansible_ssh_common_args": shlex.join(self._ssh), "ansible_python_interpreter": "/usr/bin/python3"}
        inventory = self._directory / "inventory.yml"
        inventory.write_text(json.dumps({"master": {"hosts": {NAME: {**variables, "ansible_user": "root"}}}}))
        return Controller(inventory, prefix=self._prefix, env={"ANSIBLE_TIMEOUT": "60"})

    def run(self, *argv: str, stdin: str = "", check: bool = True) -> str:
        command = [*self._prefix, "ssh", *self._ssh, NAME, shlex.join(argv)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise LabError(f"{NAME}: {shlex.join(argv)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def power_on(self) -> None:
        qemu = downloads.debian(downloads.machine_suite(), "qemu-system-x86", dependencies="missing")
        options = f"""
            -machine q35 -accel tcg,thread=multi -cpu Nehalem -smp 2,sockets=2 -m 6G -nodefaults -display none
            -object memory-backend-ram,id=m0,size=3G -numa node,cpus=0,memdev=m0
            -object memory-backend-ram,id=m1,size=3G -numa node,cpus=1,memdev=m1
            -L {qemu}/usr/share/qemu -L {qemu}/usr/share/seabios -L /usr/share/qemu -L /usr/share/seabios
            -kernel {next(self._system.glob("boot/vmlinuz-*"))} -serial file:console.log
            -append 'root=/dev/nvme0n1 rootwait rw init=/lib/systemd/systemd console=ttyS0 net.ifnames=0 quiet'
            -drive file=disk,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=1
            -netdev user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{_SSH_PORT}-:22
            -device virtio-net-pci,netdev=net,romfile=
        """
        libraries = qemu / "usr/lib/x86_64-linux-gnu"
        self._qemu = subprocess.Popen(
            [*self._prefix, "setpriv", "--pdeathsig=KILL", qemu / "usr/bin/qemu-system-x86_64", *shlex.split(options)],
            cwd=self._directory,
            env={**os.environ, "LD_LIBRARY_PATH": str(libraries), "QEMU_MODULE_DIR": str(libraries / "qemu")},
        )
        wait_for("the guest's sshd", lambda: self.run("echo", "up", check=False), timeout=300, interval=2)

    def cut_power(self) -> None:
        """What the guest has not written to its disk is lost."""
        self._qemu.kill()
        self._qemu.wait()

    def _make_disk(self) -> None:
        root, key = self._directory / "root", self._directory / "key"
        subprocess.run(["cp", "--archive", self._system, root], check=True)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        public = key.with_suffix(".pub").read_text()
        (self._directory / "known_hosts").write_text(f"* {public}")
        (self._directory / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {_SSH_PORT}\nUser root\nIdentityFile {key}\nIdentitiesOnly yes\n"
            f"UserKnownHostsFile {self._directory}/known_hosts\nConnectTimeout 30\n"
        )
        files = {
            "etc/passwd": "root:*:0:0::/root:/bin/bash\nsshd:*:100:100::/run/sshd:/bin/false\n",
            "etc/group": "root:x:0:\nsshd:x:100:\n",
            "etc/hostname": NAME,
            "etc/hosts": f"127.0.0.1 localhost\n{_ADDRESS} {NAME}\n",
            "etc/resolv.conf": "",
            "etc/machine-id": f"{uuid.uuid4().hex}\n",
            "etc/ssh/sshd_config": node.SSHD,
            "etc/ssh/ssh_host_ed25519_key": key.read_text(),
            "etc/ssh/authorized_keys": public,
            "etc/containerd/config.toml": node.CONTAINERD + _SYSTEMD_CGROUPS,
            "etc/etcd.env": _ETCD,
            "root/kubeadm.yaml": "\n---\n".join(map(json.dumps, self._kubeadm_configuration())),
        }
        for name, service in _SERVICES.items():
            files[f"etc/systemd/system/{name}.service"] = (
                f"[Service]\n{service}\n[Install]\nWantedBy=multi-user.target\n"
            )
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "etc/ssh/ssh_host_ed25519_key").chmod(0o600)
        for name in ("dev", "proc", "sys", "run", "tmp", "var/log", "var/tmp", "usr/local/bin", "etc/tmpfiles.d"):
            (root / name).mkdir(parents=True, exist_ok=True)
        (root / "var/run").rmdir()  # the script of base-files makes it a link
        (root / "var/run").symlink_to("/run")
        programs = [downloads.kubernetes(self._spec.version) / name for name in ("kubeadm", "kubelet", "kubectl")]
        for program in (*programs, downloads.etcd(self._spec.etcd_version) / "etcd"):
            shutil.copy(program, root / "usr/local/bin")
        images.preload(self._spec, root / "var/lib/containerd")
        # What the packages' own scripts would have done.
        setup = "ldconfig; depmod $(ls /lib/modules); python3 -m compileall -q /usr/lib/python3.*; systemctl enable "
        subprocess.run(["chroot", root, "sh", "-ec", setup + " ".join(_SERVICES)], check=True)
        subprocess.run(["mkfs.ext4", "-q", "-d", root, self._directory / "disk", "8G"], check=True)
        shutil.rmtree(root)

    def _kubeadm_configuration(self) -> list[object]:
        version = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
        timeouts = dict.fromkeys(("kubeletHealthCheck", "controlPlaneComponentHealthCheck", "kubernetesAPICall"), "10m")
        init = {"kind": "InitConfiguration", "timeouts": timeouts, "localAPIEndpoint": {"advertiseAddress": _ADDRESS}}
        cluster = {
            "kind": "ClusterConfiguration",
            "kubernetesVersion": f"v{downloads.KUBERNETES[self._spec.version]}",
            "imageRepository": images.REPOSITORY,
            "encryptionAlgorithm": "ECDSA-P256",
        }
        return [version | init, version | cluster, {**KUBELET, "cgroupDriver": "systemd"}]
