"""Clusters in the shape that Kubespray, KubeKey, sealos and kubeasz leave. None of those tools runs here.

kubeadm forms the cluster. Its masters then get the installer's units, files and addresses.

with Kubespray(Spec(masters=masters(3))) as lab:
    lab.ansible.playbook("site.yml")    # with an inventory in Kubespray's style
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import yaml

from tests.lab.host import Host
from tests.lab.images import CONTROL_PLANE
from tests.lab.spec import Spec
from tests.lab.systemd import SystemdHost, SystemdLab
from tests.lab.waiting import wait_for

MANIFESTS = "/etc/kubernetes/manifests"
CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
# The lab's systemd has none of Debian's own units to depend on.
_UNIT = """[Unit]
DefaultDependencies=no

[Service]
{service}
Restart=always
RestartSec=10
StandardOutput=append:/var/log/{name}.log

[Install]
WantedBy=default.target
"""


class Installed(SystemdLab):
    balancer = "tcp"
    # What admin.conf names in place of the load balancer's address.
    server_name = "127.0.0.1"
    groups = ("master", "worker")

    def __init__(self, spec: Spec) -> None:
        super().__init__(replace(spec, balancer=self.balancer, server_names=(self.server_name,)))

    def reshape(self, master: SystemdHost) -> None:
        raise NotImplementedError

    def host_entry(self, host: Host) -> tuple[str, dict[str, str]]:
        return host.name, {"ansible_host": host.address}

    def inventory(self) -> dict[str, Any]:
        members = {self.groups[0]: self.masters, "etcd": self.masters, self.groups[1]: self.workers}
        groups = {name: {"hosts": dict(map(self.host_entry, hosts))} for name, hosts in members.items()}
        return {"all": {"vars": super().inventory()["all"]["vars"], "children": groups}}

    def _start_kubernetes(self) -> None:
        super()._start_kubernetes()
        self.edit_cluster()
        for master in self.units:
            admin = master.path("/etc/kubernetes/admin.conf")
            admin.write_text(admin.read_text().replace(self.endpoint, f"{self.server_name}:6443"))
            with master.path("/etc/hosts").open("a") as hosts:
                hosts.write(f"{master.address} {self.server_name}\n")
            self.reshape(master)
        for master in self.units:
            wait_for(f"{master.name} to serve", self.api_at(f"{master.address}:6443").ready)
            for name in ("etcd", *CONTROL_PLANE):
                wait_for(name, lambda: master.processes(name))  # noqa: B023

    def edit_cluster(self) -> None:
        """Change the objects in which the installer differs from kubeadm."""


class Sealos(Installed):
    server_name = "apiserver.cluster.local"

    def reshape(self, master: SystemdHost) -> None:
        master.path("/var/lib/sealos/data/default").mkdir(parents=True)


class KubeKey(Installed):
    balancer = "slow"
    server_name = "lb.kubesphere.local"
    groups = ("kube_control_plane", "kube_worker")

    def edit_cluster(self) -> None:
        config = yaml.safe_load(self.api.get(CONFIG_MAP)["data"]["ClusterConfiguration"])
        config["etcd"] = {"external": {"endpoints": _etcd_servers(self).split(",")}}
        self.api.request("PATCH", CONFIG_MAP, {"data": {"ClusterConfiguration": yaml.safe_dump(config)}})

    def reshape(self, master: SystemdHost) -> None:
        master.path("/usr/local/bin/kube-scripts").mkdir()
        self.move_etcd(master)

    def move_etcd(self, master: SystemdHost) -> None:
        """etcd gets every setting from a file, and the API server knows every member."""
        server = _take_out(master, "kube-apiserver")
        settings = _flags(_take_out(master, "etcd")) | {"auto-compaction-retention": "8"}
        lines = (f"ETCD_{name.upper().replace('-', '_')}={value}\n" for name, value in settings.items())
        master.path("/etc/etcd.env").write_text("# Environment file for etcd\n" + "".join(lines))
        _start_unit(master, "etcd", "Type=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/opt/etcd/etcd")
        _put_in(master, server, lambda flags: flags | {"etcd-servers": _etcd_servers(self)})


class Kubespray(KubeKey):
    balancer = "tcp"
    server_name = "127.0.0.1"
    groups = ("kube_control_plane", "kube_node")

    def host_entry(self, host: Host) -> tuple[str, dict[str, str]]:
        return host.name, {"ansible_host": host.address, "ip": "{{ ansible_default_ipv4.address }}"}

    def inventory(self) -> dict[str, Any]:
        """Its sample inventory lists masters as nodes too."""
        inventory = super().inventory()
        inventory["all"]["children"]["kube_node"]["hosts"][self.masters[-1].name] = {}
        return inventory

    def reshape(self, master: SystemdHost) -> None:
        file, pod = "/etc/kubernetes/kubescheduler-config.yaml", _take_out(master, "kube-scheduler")
        config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        connection = {"clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"}}
        master.path(file).write_text(json.dumps({**config, **connection}))
        pod["spec"]["volumes"].append({"name": "config", "hostPath": {"path": file}})
        pod["spec"]["containers"][0]["volumeMounts"].append({"name": "config", "mountPath": file})
        self.move_etcd(master)
        _put_in(master, pod, lambda flags: flags | {"config": file})


class Kubeasz(Installed):
    """No kubeadm, no static pods and no admin.conf. Hosts are listed by address."""

    groups = ("kube_master", "kube_node")

    def host_entry(self, host: Host) -> tuple[str, dict[str, str]]:
        return host.address, {"k8s_nodename": host.name}

    def edit_cluster(self) -> None:
        self.api.request("DELETE", CONFIG_MAP)
        labels = {"node-role.kubernetes.io/control-plane": None, "kubernetes.io/role": "master"}
        for master in self.masters:
            patch = {"metadata": {"labels": labels}, "spec": {"unschedulable": True}}
            self.api.request("PATCH", f"/api/v1/nodes/{master.name}", patch)

    def reshape(self, master: SystemdHost) -> None:
        programs = "/opt/kube/bin"
        flags = {name: _flags(_take_out(master, name)) for name in (*reversed(CONTROL_PLANE), "etcd")}
        flags["etcd"] |= {"wal-dir": "", "auto-compaction-retention": "1", "auto-compaction-mode": "periodic"}
        flags["etcd"] |= {"quota-backend-bytes": str(8 << 30)}
        flags["kube-apiserver"] |= {"anonymous-auth": "false", "bind-address": master.address}
        flags["kube-apiserver"] |= {"etcd-servers": _etcd_servers(self), "requestheader-allowed-names": '"a,b"'}
        master.run("mkdir", "-p", programs, "/root/.kube", "/etc/kubernetes/ssl")
        master.run("ln", "-s", "/opt/etcd/etcd", *(f"/opt/kubernetes/{name}" for name in CONTROL_PLANE), programs)
        master.run("cp", "/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/ssl/ca.pem")
        shutil.copy(self.kubeconfig, master.path("/root/.kube/config"))
        master.run("rm", "-r", MANIFESTS, "/etc/kubernetes/admin.conf")
        for name, given in reversed(flags.items()):
            command = " \\\n  ".join([f"{programs}/{name}", *(f"--{flag}={value}" for flag, value in given.items())])
            kind = "notify" if name in ("etcd", "kube-apiserver") else "simple"
            _start_unit(master, name, f"ExecStart={command}\nType={kind}")


def _etcd_servers(lab: Installed) -> str:
    return ",".join(f"https://{master.address}:2379" for master in lab.masters)


def _take_out(master: Host, name: str) -> Any:
    manifest = master.path(f"{MANIFESTS}/{name}.yaml")
    pod = yaml.safe_load(manifest.read_text())
    manifest.unlink()

    def has_ended() -> bool:
        # No need to wait out the API server's grace period.
        for pid in master.processes(name) if name == "kube-apiserver" else ():
            master.run("kill", "-KILL", str(pid), check=False)
        return not master.processes(name)

    wait_for(f"{name} to end", has_ended, interval=1)
    return pod


def _flags(pod: Any) -> dict[str, str]:
    return dict(word[2:].partition("=")[::2] for word in pod["spec"]["containers"][0]["command"][1:])


def _put_in(master: Host, pod: Any, change: Callable[[dict[str, str]], dict[str, str]]) -> None:
    pod["spec"]["containers"][0]["command"][1:] = [f"--{name}={value}" for name, value in change(_flags(pod)).items()]
    master.path(f"{MANIFESTS}/{pod['metadata']['name']}.yaml").write_text(yaml.safe_dump(pod))


def _start_unit(master: Host, name: str, service: str) -> None:
    master.path(f"/etc/systemd/system/{name}.service").write_text(_UNIT.format(service=service, name=name))
    master.run("systemctl", "enable", name)
    master.run("systemctl", "start", "--no-block", name)
