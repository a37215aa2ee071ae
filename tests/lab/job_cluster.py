"""A whole control plane on loopback, around Nodes that have no kubelet. It needs no root.

with JobCluster(settings, nodes=1250, volcano=Path("/opt/volcano")) as cluster:
    cluster.api.request("POST", ...)
"""

import json
import os
import re
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

import yaml

from tests.lab import downloads
from tests.lab.apiserver import ApiServer, node
from tests.lab.job_settings import PROGRAMS, Options, Settings
from tests.lab.volcano import NAMESPACE
from tests.lab.waiting import wait_for

VERSION = "1.34"
NPU = "huawei.com/Ascend910"
CARDS_PER_NODE = 8
_SENDERS = 8
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class JobCluster(ApiServer):
    """`volcano` is a directory with Volcano's two programs and its CRDs as YAML files.

    No component is in system:masters, whose requests the API server never limits.
    """

    def __init__(self, settings: Settings, nodes: int, volcano: Path | None = None) -> None:
        self._settings, self._nodes, self._volcano = settings, nodes, volcano
        # The taint of a new Node would stay, as no controller here takes it off.
        flags = ["--disable-admission-plugins=TaintNodesByCondition", *self._options("kube-apiserver").flags]
        super().__init__(VERSION, flags, self._options("etcd").flags)

    def __enter__(self) -> JobCluster:
        super().__enter__()
        return self

    def connect(self) -> HTTPSConnection:
        """Return a connection as the administrator. `api` makes one for each request, which is slow for thousands."""
        context = ssl.create_default_context(cafile=self.api.ca_cert)
        context.load_cert_chain(self.api.client_cert, self.api.client_key)
        return HTTPSConnection(self.api.url.removeprefix("https://"), context=context, timeout=120)

    def send_all(self, method: str, requests: Sequence[tuple[str, object]]) -> None:
        """Send each path its body. PATCH is a merge patch."""
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}

        def send(share: Sequence[tuple[str, object]]) -> None:
            with closing(self.connect()) as connection:
                for path, body in share:
                    connection.request(method, path, json.dumps(body).encode(), headers)
                    response = connection.getresponse()
                    answer = response.read()
                    if response.status >= 300:
                        raise RuntimeError(f"{method} {path} failed: {answer.decode()}")

        with ThreadPoolExecutor(_SENDERS) as pool:
            list(pool.map(send, [requests[first::_SENDERS] for first in range(_SENDERS)]))

    def rejected(self) -> int:
        """Return how many requests the API server has answered with 429."""
        return count_rejected(self.api.text("GET", "/metrics"))

    def cpu_seconds(self) -> dict[str, float]:
        """Return what each program has used so far."""
        stats = {name: text.rpartition(")")[2].split() for name, text in self._proc("stat").items()}
        return {name: (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK") for name, stat in stats.items()}

    def peak_mebibytes(self) -> dict[str, int]:
        return {name: int(text.partition("VmHWM:")[2].split()[0]) >> 10 for name, text in self._proc("status").items()}

    def _proc(self, file: str) -> dict[str, str]:
        self.check_processes()
        return {name: Path(f"/proc/{process.pid}/{file}").read_text() for name, process in self._processes.items()}

    def _options(self, program: str) -> Options:
        return self._settings.get(program, Options())

    def _environment(self, program: str) -> Mapping[str, str]:
        return self._options(program).env

    def _start(self) -> None:
        super()._start()
        self.send_all("POST", [("/api/v1/nodes", _worker(number)) for number in range(self._nodes)])
        if self._volcano:
            # First, because the garbage collector looks for new kinds only every 30 s.
            self._install_crds(self._volcano)
            self.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
            for name, program in PROGRAMS.items():
                self._run(self._volcano / program, self._service_account(name))
        binaries = downloads.kubernetes(VERSION)
        self._run(binaries / "kube-scheduler", self._user("kube-scheduler"), "--secure-port=0")
        self._run(
            binaries / "kube-controller-manager",
            self._user("kube-controller-manager"),
            "--secure-port=0",
            "--use-service-account-credentials",
            # The first would evict every pod from a Node that sends no heartbeat. The second writes to each Node.
            "--controllers=*,-nodelifecycle,-ttl",
        )
        self._wait_for("/api/v1/namespaces/default/serviceaccounts/default")
        if self._volcano:
            self._wait_for("/apis/scheduling.volcano.sh/v1beta1/queues/default")

    def _wait_for(self, path: str) -> None:
        def exists() -> Any:
            self.check_processes()
            return self.api.get(path)

        wait_for(path, exists)

    def _install_crds(self, directory: Path) -> None:
        specs = [
            self.api.request("POST", _CRDS, yaml.load(file.read_text(), yaml.CSafeLoader))["spec"]
            for file in directory.glob("*.yaml")
        ]
        for spec in specs:
            self._wait_for(f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}")

    def _run(self, binary: Path, user: Mapping[str, str], *flags: str) -> None:
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"] = user
        kubeconfig = self.directory / f"{binary.name}.conf"
        kubeconfig.write_text(json.dumps(config))
        self._spawn(binary, f"--kubeconfig={kubeconfig}", *flags, *self._options(binary.name).flags)

    def _user(self, name: str) -> dict[str, str]:
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        cert, key = self._certificate(name, f"/CN=system:{name}", *signed)
        return {"client-certificate": str(cert), "client-key": str(key)}

    def _service_account(self, name: str) -> dict[str, str]:
        """The account decides the share of the API server's seats. Its role does not."""
        accounts = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts"
        self.api.request("POST", accounts, {"metadata": {"name": name}})
        binding = {
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}],
        }
        self.api.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
        issued = self.api.request("POST", f"{accounts}/{name}/token", {"spec": {"expirationSeconds": 86400}})
        return {"token": issued["status"]["token"]}


def count_rejected(metrics: str) -> int:
    counts = re.findall(r'^apiserver_request_total\{code="429",.*\} (\S+)$', metrics, re.MULTILINE)
    return round(sum(map(float, counts)))


def _worker(number: int) -> dict[str, Any]:
    worker = node(f"npu{number:04}")
    for size in ("capacity", "allocatable"):
        worker["status"][size][NPU] = str(CARDS_PER_NODE)
    return worker
