"""Form the cluster with kubeadm's own phases.

`kubeadm join` takes half a minute for each master, so all of them run `kubeadm init` with shared authorities. etcd
grows as it does under `kubeadm join`: the first member knows only itself, and each other knows those before it.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.lab import downloads, images
from tests.lab.host import Host
from tests.lab.node import CRI_SOCKET
from tests.lab.spec import Spec
from tests.lab.waiting import wait_for

AUTHORITIES = ("ca", "etcd/ca", "front-proxy-ca")
_PKI = "/etc/kubernetes/pki/etcd"
ETCDCTL = (
    "/opt/etcd/etcdctl",
    f"--cacert={_PKI}/ca.crt",
    f"--cert={_PKI}/healthcheck-client.crt",
    f"--key={_PKI}/healthcheck-client.key",
)
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "oomScoreAdj": 1,
    # The disk is the machine's, and no image can be pulled again.
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "imageGCHighThresholdPercent": 100,
}


class Kubeadm:
    def __init__(self, spec: Spec, masters: Sequence[Host], endpoint: str) -> None:
        self._spec, self._masters, self._endpoint = spec, masters, endpoint

    def create_authorities(self) -> None:
        first = self._masters[0]
        for authority in AUTHORITIES:
            self._init(first, "phase", "certs", authority.replace("/", "-"))
        first.run("kubeadm", "init", "phase", "certs", "sa")

    def start_master(self, master: Host) -> None:
        """Return once the master serves and its Node is registered."""
        if master != self._masters[0]:
            self._copy(
                master, *(f"{name}.{part}" for name in AUTHORITIES for part in ("crt", "key")), "sa.key", "sa.pub"
            )
        rank = self._masters.index(master)
        members = ",".join(f"{one.name}=https://{one.address}:2380" for one in self._masters[: rank + 1])
        joining = {"initial-cluster": members, "initial-cluster-state": "existing"} if rank else {}
        self._init(master, "phase", "etcd", "local", etcd_args=joining)
        # A learner does not hold up the first member's writes, but 3.4.3 never promotes a cluster's second member.
        as_learner = self._spec.etcd_version != "3.4.3"
        member_id = self._add(master, *["--learner"] * as_learner) if rank else None
        with ThreadPoolExecutor() as pool:
            promoted = pool.submit(self._promote, member_id) if member_id and as_learner else None
            self._init(master, "--skip-phases=preflight,etcd,addon")
            if promoted:
                promoted.result()

    def _add(self, master: Host, *options: str) -> str:
        """Return the new member's ID, once all the masters before it are voting members."""

        def added() -> str | None:
            voters = self._member("list").count(", false")
            if voters < self._masters.index(master):
                return None
            reply = self._member("add", master.name, *options, f"--peer-urls=https://{master.address}:2380")
            return reply.split()[1] if reply else None

        return wait_for(f"etcd to take {master.name}", added, interval=0.5)

    def _promote(self, member_id: str) -> None:
        wait_for("an etcd learner to catch up", lambda: self._member("promote", member_id), interval=0.5)

    def _member(self, *arguments: str) -> str:
        return self._masters[0].run(*ETCDCTL, "member", *arguments, check=False)

    def prepare_worker(self, worker: Host) -> None:
        """Issue the kubelet's certificate directly, which spares the polling of a TLS bootstrap."""
        self._copy(worker, "ca.crt", "ca.key")
        self._init(worker, "phase", "kubeconfig", "kubelet")
        worker.path("/etc/kubernetes/manifests").mkdir()

    def start_worker(self, worker: Host) -> None:
        self._init(worker, "phase", "kubelet-start")
        worker.path("/etc/kubernetes/pki/ca.key").unlink()

    def _copy(self, host: Host, *names: str) -> None:
        for name in names:
            path = f"/etc/kubernetes/pki/{name}"
            host.path(path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self._masters[0].path(path), host.path(path))

    def _init(self, host: Host, *arguments: str, etcd_args: Mapping[str, str] | None = None) -> None:
        documents = self._configuration(host, {**self._spec.etcd_args, **(etcd_args or {})})
        host.path("/root/kubeadm.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
        host.run("timeout", "--verbose", "120", "kubeadm", "init", *arguments, "--config=/root/kubeadm.yaml")

    def _configuration(self, host: Host, etcd_args: Mapping[str, str]) -> list[Mapping[str, Any]]:
        minor = self._spec.minor
        api_version = "kubeadm.k8s.io/" + ("v1beta4" if minor >= 31 else "v1beta3" if minor >= 22 else "v1beta2")
        etcd: dict[str, Any] = {"imageTag": images.etcd_tag(self._spec)}
        if etcd_args:
            as_list = [{"name": name, "value": value} for name, value in etcd_args.items()]
            etcd["extraArgs"] = as_list if minor >= 31 else etcd_args
        # From 1.33 `init` points a kubelet at this address rather than at the cluster's.
        api_address = host.address if host in self._masters else self._endpoint.partition(":")[0]
        init = {
            "apiVersion": api_version,
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": api_address},
            # No taints, since MindCluster runs Volcano on the masters.
            "nodeRegistration": {"criSocket": CRI_SOCKET, "taints": []},
        }
        cluster: dict[str, Any] = {
            "apiVersion": api_version,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": f"v{downloads.KUBERNETES[self._spec.version]}",
            "controlPlaneEndpoint": self._endpoint,
            "imageRepository": images.REPOSITORY,
            "networking": {"podSubnet": "10.244.0.0/16"},
            "etcd": {"local": etcd},
        }
        if self._spec.server_names:
            cluster["apiServer"] = {"certSANs": self._spec.server_names}
        return [init, cluster, KUBELET]
