"""Nodes and pods as large as a running cluster's, and a command's time and memory."""

import hashlib
import os
import subprocess
import tempfile
import time
import uuid
from itertools import batched
from typing import NamedTuple

from plugins.plugin_utils._kube.api import KubeApi
from plugins.plugin_utils._kube.kubeconfig import read_kubeconfig
from tests.lab import ansible
from tests.lab.apiserver import node
from tests.lab.labels import THIS_BOOT

CHIPS = {"huawei.com/Ascend910": "8"}
# A kubelet lists up to 50.
IMAGES = [
    {"names": [f"{name}@sha256:{hashlib.sha256(name.encode()).hexdigest()}", f"{name}:v1.2.3"], "sizeBytes": 2**31}
    for name in (f"registry.example:5000/training/image-{number}" for number in range(50))
]


class Measured(NamedTuple):
    seconds: float
    # The peak resident size of the largest process.
    megabytes: int
    run: ansible.Run


def measure(*arguments):
    """Run ansible-playbook."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        process = subprocess.Popen(
            [ansible.BIN / "ansible-playbook", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=ansible.REPOSITORY,
            env=os.environ | ansible.QUIET,
        )
        _pid, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Measured(seconds, usage.ru_maxrss // 1024, ansible.Run(process.returncode, output.read()))


def create(server, path, bodies):
    """Create what each function in `bodies` returns, over kept-open connections, which the tests' own client lacks."""
    api = KubeApi(read_kubeconfig(str(server.kubeconfig)))
    # In batches, because a command's peak memory starts at the size of the process that starts it.
    for batch in batched(bodies, 1000, strict=False):
        api.map(lambda body: bool(api.create(path, body())), batch)
    api.close()


def running_node(name, labels=None):
    """Its boot ID is this machine's, so a probe here is a probe of that Node."""
    body = node(name, labels=labels, boot_id=THIS_BOOT)
    status, times = body["status"], dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), "2026-01-01T00:00:00Z")
    status["capacity"] = status["allocatable"] = status["capacity"] | CHIPS | {"ephemeral-storage": "900Gi"}
    status["conditions"] += [
        {"type": kind, "status": "False", "reason": f"KubeletHasNo{kind}", "message": "the kubelet is well", **times}
        for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable")
    ]
    identity = uuid.uuid5(uuid.NAMESPACE_DNS, name)
    status["nodeInfo"] |= {"machineID": identity.hex, "systemUUID": str(identity), "kubeletVersion": "v1.34.3"}
    status["images"] = IMAGES
    return body


def job_pod(name, node_name):
    container = {
        "name": "train",
        "image": IMAGES[0]["names"][1],
        "env": [{"name": f"SETTING_{number}", "value": f"{name}-{number}"} for number in range(10)],
        "resources": {"limits": {"huawei.com/Ascend910": "2"}, "requests": {"cpu": "40", "memory": "200Gi"}},
    }
    tolerations = [{"key": "pool", "operator": "Exists", "effect": "NoSchedule"}]
    selector = {"accelerator-type": "module-910b-8", "host-arch": "huawei-arm"}
    spec = {"nodeName": node_name, "containers": [container], "nodeSelector": selector, "tolerations": tolerations}
    return {"metadata": {"name": name, "labels": {"job": name.rpartition("-")[0]}}, "spec": spec}
