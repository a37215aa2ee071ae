"""Masters, pods and Deployments on a real API server that has no kubelet and no controllers."""

from tests.lab import ansible, volcano
from tests.lab.apiserver import node
from tests.lab.volcano import CONTROLLERS, SCHEDULER

MASTER = {"node-role.kubernetes.io/control-plane": "", "masterselector": "dls-master-node"}
PODS = "/api/v1/namespaces/kube-system/pods"
DAEMON_SETS = "/apis/apps/v1/namespaces/kube-system/daemonsets"
NAMESPACE = f"/api/v1/namespaces/{volcano.NAMESPACE}"
JOB = {"apiVersion": "batch/v1", "kind": "Job", "name": "training", "uid": "1"}
TUNED = {"requests": {"cpu": "20", "memory": "8Gi"}, "limits": {"cpu": "20", "memory": "8Gi"}}


class Bare:
    def __init__(self, server):
        self.server, self.api = server, server.api

    def master(self, name="m1", cores=96, labels=None, **status):
        body = node(name, cpu=str(cores), memory="256Gi", labels=MASTER if labels is None else labels)
        body["status"].update(status)
        self.server.add_nodes([body])
        for component, cpu in (("kube-apiserver", "250m"), ("etcd", "100m")):
            self.pod(f"{component}-{name}", name, cpu, component, annotations={"kubernetes.io/config.mirror": "x"})

    def pod(self, name, on, cpu, container="main", **metadata):
        containers = [{"name": container, "image": "k8s/x:v1.34.3", "resources": {"requests": {"cpu": cpu}}}]
        body = {"metadata": {"name": name, **metadata}, "spec": {"nodeName": on, "containers": containers}}
        self.api.request("POST", PODS, body)

    def deploy(self, *deployments, beside=None):
        for deployment in deployments or (volcano.deployment(SCHEDULER), volcano.deployment(CONTROLLERS)):
            self.api.request("POST", volcano.deployments_beside(beside or deployment["metadata"]["name"]), deployment)

    def start(self, name=SCHEDULER):
        """List a running pod of that Deployment on m1."""
        template = self.get(name)["spec"]["template"]
        pod = {"metadata": {**template["metadata"], "name": name}, "spec": {**template["spec"], "nodeName": "m1"}}
        self.api.request("POST", volcano.PODS, pod)
        self.api.request("PATCH", f"{volcano.PODS}/{name}/status", {"status": {"phase": "Running"}})

    def limit_range(self, *limits):
        self.api.request("POST", f"{NAMESPACE}/limitranges", {"metadata": {"name": "site"}, "spec": {"limits": limits}})

    def quota(self, hard, used, **spec):
        body = {"metadata": {"name": "site"}, "spec": {"hard": hard, **spec}}
        self.api.request("POST", f"{NAMESPACE}/resourcequotas", body)
        self.api.request("PATCH", f"{NAMESPACE}/resourcequotas/site/status", {"status": {"hard": hard, "used": used}})

    def get(self, name=SCHEDULER):
        return self.api.get(f"{volcano.deployments_beside(name)}/{name}")

    def resources(self, name=SCHEDULER):
        return volcano.resources_of(self.get(name))

    def args(self, name):
        return spec_of(self.get(name))["containers"][0]["args"]

    def playbook(self, playbook, *arguments, inventory=None, **variables):
        unwatched = {"volcano_sizing_wait": False, "mindcluster_sizing_wait": False}
        defaults = {"npuops_kubeconfig": self.server.kubeconfig, "npuops_cards": 10_000, **unwatched}
        return ansible.playbook(playbook, *arguments, inventory=inventory, variables=defaults | variables)

    def run(self, *arguments, tasks="main", inventory=None, **variables):
        role = {"ansible.builtin.import_role": {"name": "npuops.cluster.volcano_sizing", "tasks_from": tasks}}
        play = {"hosts": "localhost", "gather_facts": False, "tasks": [role]}
        return self.playbook([play], *arguments, inventory=inventory, **variables)


def spec_of(deployment):
    return deployment["spec"]["template"]["spec"]
