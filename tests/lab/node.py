"""What makes a host a Kubernetes node that Ansible can reach: its size, NPUs, accounts and services."""

import itertools
import json
import os
import shutil
import uuid
from pathlib import Path

from tests.lab import downloads, images, npus
from tests.lab.host import PATH, Host
from tests.lab.spec import Machine, Spec

USER = "ansible"
# The oldest Python that managed hosts may have.
PYTHON = "3.9"
TOO_OLD = downloads.before((3, 9))
CRI_SOCKET = "unix:///run/containerd/containerd.sock"
# The kubelet sets these, which are the whole machine's, unless it finds them set.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni.bin_dir = "/usr/lib/cni"
"""
SSHD = """
HostKey /etc/ssh/ssh_host_ed25519_key
AuthorizedKeysFile /etc/ssh/authorized_keys
PermitRootLogin prohibit-password
PasswordAuthentication no
Subsystem sftp internal-sftp
"""
SERVICES = {
    "sshd": "/usr/sbin/sshd -D -e",
    "containerd": "containerd",
    "kubelet": """
        until [ -f /var/lib/kubelet/config.yaml -a -f /etc/kubernetes/kubelet.conf ]; do sleep 0.1; done
        export AWS_EC2_METADATA_DISABLED=true  # Old kubelets spend 20 s looking for a cloud.
        . /var/lib/kubelet/kubeadm-flags.env
        kubelet $KUBELET_KUBEADM_ARGS \
            --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf""",
}


def equip(host: Host, machine: Machine, spec: Spec, keys: Path) -> dict[str, Path]:
    """Write a node's files before it starts, and return its bind mounts."""
    _accounts(host, keys)
    _runtime(host, spec)
    programs = host.directory / "local/bin"
    programs.mkdir(parents=True)
    for name in ("kubeadm", "kubectl", "kubelet"):
        (programs / name).symlink_to(f"/opt/kubernetes/{name}")
    (programs / "iptables").symlink_to("/usr/sbin/iptables-legacy")
    mounts = {
        "/opt/kubernetes": downloads.kubernetes(spec.version),
        "/opt/python": downloads.python(PYTHON).parents[1],
        "/opt/etcd": downloads.etcd(spec.etcd_version),
        **_size(host, machine),
        **_stand_ins(host, {f"/proc/sys/{name}": f"{value}\n" for name, value in KERNEL_SETTINGS.items()}),
        **_stand_ins(host, {"/proc/sys/kernel/random/boot_id": f"{uuid.uuid4()}\n"}),
    }
    sysfs = host.directory / "stand-ins/sys"
    (sysfs / "bus/pci/devices").mkdir(parents=True)
    (sysfs / "bus/cpu").mkdir()
    (sysfs / "bus/cpu/devices").symlink_to("../../devices/system/cpu")
    mounts["/sys/bus"] = sysfs / "bus"
    if machine.product:
        npus.install(machine.product, sysfs, programs)
    if machine.architecture == "arm64":
        mounts["/opt/kubernetes/kubelet"] = _arm_kubelet(spec.version)
    return mounts


def _accounts(host: Host, keys: Path) -> None:
    home = host.directory / f"root/home/{USER}"
    home.mkdir(parents=True)
    shutil.chown(home, 1000, 1000)
    host.install(
        {
            "/etc/passwd": (
                "root:*:0:0::/root:/bin/bash\nsshd:*:100:100::/run/sshd:/bin/false\n"
                f"{USER}:*:1000:1000::/home/{USER}:/bin/bash\n"
            ),
            "/etc/group": f"root:x:0:\nsshd:x:100:\n{USER}:x:1000:\n",
            "/etc/sudoers": f"Defaults !fqdn, secure_path={PATH}\nroot,{USER} ALL=(ALL) NOPASSWD: ALL\n",
            "/etc/pam.d/sudo": "".join(f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session")),
            "/etc/ssh/sshd_config": SSHD,
            "/etc/ssh/authorized_keys": (keys / "client.pub").read_text(),
            "/etc/hosts": f"127.0.0.1 localhost\n{host.address} {host.name}\n",
            "/etc/hostname": f"{host.name}\n",
            "/etc/machine-id": f"{uuid.uuid4().hex}\n",
            "/etc/os-release": Path("/etc/os-release").read_text(),
            "/etc/nsswitch.conf": "hosts: files\n",
            "/etc/resolv.conf": "",
        }
    )
    host.install({"/etc/ssh/ssh_host_ed25519_key": (keys / "host").read_text()}, mode=0o600)


def _runtime(host: Host, spec: Spec) -> None:
    addresses = {"type": "host-local", "subnet": f"10.244.{host.address.rpartition('.')[2]}.0/24"}
    network = {"cniVersion": "0.4.0", "name": "pods", "type": "bridge", "isGateway": True, "ipam": addresses}
    host.install({"/etc/containerd/config.toml": CONTAINERD, "/etc/cni/net.d/10-pods.conf": json.dumps(network)})
    images.preload(spec, host.directory / "root/var/lib/containerd")


def _size(host: Host, machine: Machine) -> dict[str, Path]:
    """Return the mounts that make the kubelet report the machine's cores and memory."""
    cores, every_core, kib = range(machine.cores), f"0-{machine.cores - 1}\n", machine.memory_gib * 2**20
    cpu, numa = "/sys/devices/system/cpu", "/sys/devices/system/node"
    files = {f"{cpu}/{name}": every_core for name in ("online", "possible", "present")}
    for core in cores:
        files[f"{cpu}/cpu{core}/online"] = "1\n"  # without it, 1.20 counts cpu0 alone
        files[f"{cpu}/cpu{core}/topology/core_id"] = f"{core}\n"
        files[f"{cpu}/cpu{core}/topology/physical_package_id"] = "0\n"
    files[f"{numa}/node0/cpulist"] = every_core
    files[f"{numa}/node0/meminfo"] = f"Node 0 MemTotal: {kib} kB\n"
    files[f"{numa}/node0/distance"] = "10\n"
    files["/proc/cpuinfo"] = "".join(
        f"processor\t: {n}\ncpu MHz\t\t: 2600.000\nphysical id\t: 0\ncore id\t\t: {n}\n\n" for n in cores
    )
    memory = {"MemTotal": kib, "MemFree": kib // 2, "MemAvailable": kib // 2, "SwapTotal": 0, "SwapFree": 0}
    files["/proc/meminfo"] = "".join(f"{name}: {value} kB\n" for name, value in memory.items())
    _stand_ins(host, files)
    stand_ins = host.directory / "stand-ins"
    # The kubelet counts these links, and from 1.32 confines pods to the numbers after "cpu", which must exist.
    real = sorted(os.sched_getaffinity(0).intersection(cores))
    for core, number in zip(cores, itertools.cycle(real)):
        (stand_ins / f"{numa[1:]}/node0/cpu{number}-{core}").symlink_to(f"../../cpu/cpu{core}")
    return {target: stand_ins / target[1:] for target in (cpu, numa, "/proc/cpuinfo", "/proc/meminfo")}


def _stand_ins(host: Host, files: dict[str, str]) -> dict[str, Path]:
    paths = {name: host.directory / f"stand-ins{name}" for name in files}
    for name, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(files[name])
    return paths


def _arm_kubelet(version: str) -> Path:
    """Return a kubelet that reports arm64. It reports the name compiled into it, which has the same length."""

    def rename(directory: Path) -> None:
        original = (downloads.kubernetes(version) / "kubelet").read_bytes()
        (directory / "kubelet").write_bytes(original.replace(b"amd64", b"arm64"))
        (directory / "kubelet").chmod(0o755)

    return downloads.cached(("arm64-kubelet", downloads.KUBERNETES[version]), rename) / "kubelet"
