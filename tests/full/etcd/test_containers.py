"""A stopped pod's containers are removed from a real containerd, and no others."""

import time

from ansible_collections.npuops.cluster.plugins.module_utils._host import grpc
from ansible_collections.npuops.cluster.plugins.module_utils._host.cri import remove_containers

from tests.lab import images, node
from tests.lab.systemd import EtcdHosts
from tests.lab.waiting import wait_for


class WithContainerd(EtcdHosts):
    def _start_hosts(self, lifeline, lock):
        self._started = time.monotonic()
        node._accounts(self.masters[0], self._create_ssh_keys())
        node._runtime(self.masters[0], self.spec)
        self.masters[0].start({}, {"containerd": "containerd"}, lifeline, lock)

    def _start_kubernetes(self):
        pass


def message(**fields):
    return b"".join(grpc.field(int(name[1:]), v.encode() if isinstance(v, str) else v) for name, v in fields.items())


def test_only_the_pods_own_containers_go():
    with WithContainerd(count=1) as hosts:
        socket = str(hosts.masters[0].path("/run/containerd/containerd.sock"))

        def call(method, request=b""):
            return grpc.call(socket, f"/runtime.v1.RuntimeService/{method}", request)

        def create(namespace, pod):
            host_network = message(_2=message(_1=b"\x08\x02"))
            sandbox = message(_1=message(_1=pod, _2=namespace, _3=namespace), _8=host_network)
            sandbox_id = wait_for(
                "a sandbox", lambda: next(grpc.fields(call("RunPodSandbox", message(_1=sandbox)), 1), b""), 30
            )
            labels = message(_9=message(_1="io.kubernetes.pod.namespace", _2=namespace))
            labels += message(_9=message(_1="io.kubernetes.pod.name", _2=pod))
            config = message(_1=message(_1="etcd"), _2=message(_1=images.BUSYBOX)) + labels
            return next(grpc.fields(call("CreateContainer", message(_1=sandbox_id, _2=config, _3=sandbox)), 1))

        name = "etcd-" + "m" * 150
        _ours, *others = create("kube-system", name), create("tenant", name), create("kube-system", "etcd-events")
        remove_containers(socket, "kube-system", name)
        assert {next(grpc.fields(one, 1)) for one in grpc.fields(call("ListContainers"), 1)} == set(others)
