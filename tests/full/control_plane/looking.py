"""What a lab's masters really run, read without the collection's code."""

import json

import yaml

MANIFESTS = "/etc/kubernetes/manifests"
COMPONENTS = ("etcd", "kube-apiserver")
CLIENTS = ("kube-controller-manager", "kube-scheduler")


def flags(master, component):
    (argv,) = master.processes(component).values()
    return dict(word[2:].partition("=")[::2] for word in argv[1:])


def cpu_request(master, component):
    """From the kernel, on cgroup v1, and otherwise from the manifest."""
    (pid,) = master.processes(component)
    for line in master.run("cat", f"/proc/{pid}/cgroup").splitlines():
        controllers, path = line.split(":")[1:]
        if "cpu" in controllers.split(","):
            return f"{round(int(master.run('cat', f'/sys/fs/cgroup/cpu{path}/cpu.shares')) / 1.024, -1):.0f}m"
    pod = yaml.safe_load(master.path(f"{MANIFESTS}/{component}.yaml").read_text())
    return pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]


def settings(lab):
    return {(m.name, name): (flags(m, name), cpu_request(m, name)) for m in lab.masters for name in COMPONENTS}


def files(lab):
    return {(m.name, path.name): path.read_text() for m in lab.masters for path in m.path(MANIFESTS).iterdir()}


def pids(lab):
    return {m.name: [list(m.processes(name)) for name in COMPONENTS] for m in lab.masters}


def serving(lab, masters=None):
    return all(lab.api_at(f"{master.address}:6443").ready() for master in masters or lab.masters)


def leader(lab):
    for master in lab.masters:
        status = json.loads(lab.etcdctl("endpoint", "status", "-w", "json", master=master))[0]["Status"]
        if status["leader"] == status["header"]["member_id"]:
            return master
    raise AssertionError("etcd has no leader")


def kubeadm_configuration(lab):
    config_map = lab.api.get("/api/v1/namespaces/kube-system/configmaps/kubeadm-config")
    return yaml.safe_load(config_map["data"]["ClusterConfiguration"])
