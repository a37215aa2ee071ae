import json
import sys

import pytest

from tests.lab import ansible, npus
from tests.lab.apiserver import ApiServer, free_port, node
from tests.lab.labels import node_writes


class Fleet:
    """Hosts with stand-in NPUs on this machine, and their Nodes on a real API server."""

    def __init__(self, server, folder):
        self.server = server
        self.folder = folder
        self.groups = {}
        self.variables = {"npuops_kubeconfig": str(server.kubeconfig)}

    def add(self, name, *groups, hardware=None, labels=None, arch=None, registered=True, boot_id="", **variables):
        """A host without hardware is unreachable."""
        hardware = npus.HARDWARE.get(hardware, hardware)
        if hardware:
            home = self.folder / name
            npus.install(hardware, home / "sys", home / "bin")
            reach = {
                "ansible_connection": "local",
                "ansible_python_interpreter": sys.executable,
                "worker_labels_sysfs_root": str(home / "sys"),
                "worker_labels_npu_smi": str(home / "bin/npu-smi"),
            }
        else:
            reach = {"ansible_host": "127.0.0.1", "ansible_port": free_port()}
        for group in groups or ["worker"]:
            self.groups.setdefault(group, {"hosts": {}})["hosts"][name] = {**reach, **variables}
        if registered:
            arch = arch or (hardware.architecture if hardware else "arm64")
            self.server.add_nodes([node(name, arch=arch, labels=labels, boot_id=boot_id)])

    @property
    def inventory(self):
        return {"all": {"vars": {"ansible_become": False, **self.variables}, "children": self.groups}}

    def run(self, *arguments, playbook="worker_labels.yml", inventory=None, **variables):
        return ansible.playbook(playbook, *arguments, inventory=inventory or self.inventory, variables=variables)

    def verify(self, **variables):
        """The findings of verify.yml, as (level, hosts, text)."""
        self.run(playbook="verify.yml", verify_report_dir=str(self.folder), **variables)
        findings = json.loads((self.folder / "verify.json").read_text())["findings"]
        return [(finding["level"], finding["where"], finding["text"]) for finding in findings]

    def nodes(self):
        return {item["metadata"]["name"]: item for item in self.server.api.get("/api/v1/nodes")["items"]}

    def labels(self):
        """Each Node's labels, less the kubelet's."""
        return {
            name: {
                key: value for key, value in item["metadata"]["labels"].items() if not key.startswith("kubernetes.io")
            }
            for name, item in self.nodes().items()
        }

    def add_pod(self, name, node_name, image="job:1", phase=None, **spec):
        spec = {"nodeName": node_name, "containers": [{"name": "main", "image": image}], **spec}
        self.server.api.request("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": name}, "spec": spec})
        if phase:
            path = f"/api/v1/namespaces/default/pods/{name}/status"
            self.server.api.request("PATCH", path, {"status": {"phase": phase}})

    def add_daemon_set(self, name, image):
        template = {"metadata": {"labels": {"name": name}}, "spec": {"containers": [{"name": "main", "image": image}]}}
        body = {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"name": name}}, "template": template}}
        self.server.api.request("POST", "/apis/apps/v1/namespaces/default/daemonsets", body)

    def writes(self):
        return node_writes(self.server.api)


@pytest.fixture(scope="module")
def server():
    with ApiServer() as server:
        yield server


@pytest.fixture
def fleet(server, tmp_path):
    for path in ("/api/v1/namespaces/default/pods", "/apis/apps/v1/namespaces/default/daemonsets", "/api/v1/nodes"):
        server.api.request("DELETE", path, {"gracePeriodSeconds": 0})
    return Fleet(server, tmp_path)
