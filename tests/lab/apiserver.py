"""One real API server and its etcd on loopback, with no kubelet and no controllers. It needs no root.

with ApiServer() as server:
    server.add_nodes([node("worker1")])
    ansible.playbook("site.yml", variables={"npuops_kubeconfig": str(server.kubeconfig)}, ...)
"""

import base64
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tests.lab import downloads
from tests.lab.api import Api
from tests.lab.waiting import wait_for

# Test processes that run side by side each get their own range.
_SHARE = int(os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw") or 3 + os.getpid() % 6) % 9
# Each is handed out once. A port that the kernel picks may go to another socket before its server has started.
_PORTS = iter(range(12_000 + _SHARE * 2_000, 32_768))


class ApiServer:
    """Has `api` (the tests' client), `kubeconfig` (an administrator's) and `directory` (logs and keys) once entered."""

    def __init__(
        self,
        version: str = "1.34",
        flags: Iterable[str] = (),
        etcd_flags: Iterable[str] = ("--unsafe-no-fsync",),
    ) -> None:
        self._binary = downloads.kubernetes(version) / "kube-apiserver"
        self._flags = [*flags, *(["--insecure-port=0"] if version == "1.17" else [])]
        self._etcd_flags = list(etcd_flags)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> ApiServer:
        with ExitStack() as stack:
            self._stack = stack
            self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="npuops-apiserver-")))
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_failure: object) -> None:
        self._stack.close()

    def add_nodes(self, nodes: Iterable[Mapping[str, Any]]) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda body: self.api.request("POST", "/api/v1/nodes", body), nodes))

    def _start(self) -> None:
        port, client_url, peer_url = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        ca, _ca_key = self._certificate("ca", "/CN=lab", "-addext", "keyUsage=keyCertSign")
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        cert, key = self._certificate("server", "/CN=apiserver", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        self.api = Api(f"https://127.0.0.1:{port}", ca, *self._certificate("admin", "/O=system:masters/CN=a", *signed))
        self.kubeconfig = self.directory / "admin.conf"
        self.kubeconfig.write_text(_kubeconfig(self.api))
        self._spawn(
            downloads.etcd("3.5.16") / "etcd",
            "--data-dir=data",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            *self._etcd_flags,
        )
        self._spawn(
            self._binary,
            f"--etcd-servers={client_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            f"--client-ca-file={ca}",
            f"--tls-cert-file={cert}",
            f"--tls-private-key-file={key}",
            f"--service-account-key-file={cert}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/12",
            "--authorization-mode=RBAC",
            # No controller runs here to create a namespace's account.
            "--disable-admission-plugins=ServiceAccount",
            *self._flags,
        )
        wait_for("the API server", self._ready)

    def _ready(self) -> bool:
        self.check_processes()
        return self.api.ready()

    def check_processes(self) -> None:
        """Raise, with the end of its log, if one has exited."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{(self.directory / f'{name}.log').read_text()[-2000:]}")

    def _certificate(self, name: str, subject: str, *options: str) -> tuple[Path, Path]:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", subject, "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)
        return self.directory / f"{name}.crt", self.directory / f"{name}.key"

    def _spawn(self, binary: Path, *flags: str) -> None:
        log = self._stack.enter_context((self.directory / f"{binary.name}.log").open("w"))
        env = self._environment(binary.name)
        process = subprocess.Popen([binary, *flags], cwd=self.directory, env=env, stdout=log, stderr=log)
        self._processes[binary.name] = self._stack.enter_context(process)
        self._stack.callback(process.kill)

    def _environment(self, _program: str) -> Mapping[str, str]:
        return os.environ


def node(
    name: str,
    *,
    arch: str = "arm64",
    cpu: str = "192",
    memory: str = "1Ti",
    address: str | None = None,
    labels: Mapping[str, str] | None = None,
    boot_id: str = "",
) -> dict[str, Any]:
    """Return a ready Node, as a kubelet would register it."""
    size = {"cpu": cpu, "memory": memory, "pods": "110"}
    addresses = {"Hostname": name, "InternalIP": address}
    own = {"kubernetes.io/hostname": name, "kubernetes.io/arch": arch, "kubernetes.io/os": "linux"}
    return {
        "metadata": {"name": name, "labels": {**own, **(labels or {})}},
        "status": {
            "capacity": size,
            "allocatable": size,
            "addresses": [{"type": kind, "address": value} for kind, value in addresses.items() if value],
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"architecture": arch, "operatingSystem": "linux", "bootID": boot_id},
        },
    }


def free_port() -> int:
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError("no port is free")


def _kubeconfig(api: Api) -> str:
    def data(path: Path) -> str:
        return base64.b64encode(path.read_bytes()).decode()

    user = {"client-certificate-data": data(api.client_cert), "client-key-data": data(api.client_key)}
    cluster = {"server": api.url, "certificate-authority-data": data(api.ca_cert)}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "admin", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "lab",
        }
    )
