"""The memory and the time of verify.yml on a very large cluster, with default settings.

python -m tests.benchmarks.verify [NODES]
"""

import json
import sys
from functools import partial

from plugins.module_utils._host.text import table
from plugins.module_utils._npu.host import result
from plugins.plugin_utils._inventory.inventory import Identity
from plugins.plugin_utils._labels.hardware_record import record_change
from plugins.plugin_utils._labels.hosts import route_of
from plugins.plugin_utils._labels.model import Host, Node
from tests.benchmarks.large_cluster import create, job_pod, measure, running_node
from tests.lab import npus, volcano
from tests.lab.apiserver import ApiServer, node
from tests.lab.labels import MASTER, worker

PRODUCT = "atlas_800t_a2"
PODS_ON_EACH = 4
MOST_MEGABYTES = 250


def labelled_node(name, options, probed):
    """Return a Node as a labelling run leaves it. One probe's result stands for every host's."""
    body = running_node(name, worker(PRODUCT) | {"nodeDEnable": "on"})
    result = {"npu": probed["npu"] | {"host_name": name}, "machine_ids": probed["machine_ids"]}
    host = Host(Identity(name), probed=True, route=route_of(name, {}, options), **result)
    known = Node.of({**body, "metadata": {**body["metadata"], "resourceVersion": "0"}})
    body["metadata"]["annotations"] = record_change(host, known)
    return body


def populate(server, names):
    """Return the inventory."""
    folder = server.directory
    npus.install(PRODUCT, folder / "sys", folder)
    options = {"npu_smi": str(folder / "npu-smi"), "sysfs_root": str(folder / "sys")}
    probed = result(**options, timeout=20, brief=True)
    create(server, "/api/v1/nodes", (partial(labelled_node, name, options, probed) for name in names))
    pods = (partial(job_pod, f"job{job}-{name}", name) for name in names for job in range(PODS_ON_EACH))
    create(server, "/api/v1/namespaces/default/pods", pods)
    server.add_nodes(node(f"master{number}", labels=MASTER) for number in range(3))
    volcano.install(server.api)
    variables = {
        "ansible_connection": "local",
        "ansible_become": False,
        "ansible_python_interpreter": sys.executable,
        "npuops_kubeconfig": str(server.kubeconfig),
        "verify_report_dir": str(folder),
        "verify_fail_on": "never",
        **{f"worker_labels_{option}": value for option, value in options.items()},
    }
    (folder / "inventory.yml").write_text(json.dumps({PRODUCT: {"vars": variables, "hosts": dict.fromkeys(names)}}))
    return folder / "inventory.yml"


def main(size):
    rows = []

    def verify(case, drifting, *arguments):
        seconds, megabytes, run = measure("verify.yml", "-i", inventory, *arguments)
        run.succeeded()
        workers = json.loads((server.directory / "verify.json").read_text())["workers"]
        found = sum(one["chips"] for one in workers), sum(one["level"] is not None for one in workers)
        if found != (8 * size, drifting):
            raise RuntimeError(run.output[-3000:])
        rows.append((case, f"{seconds:.1f} s", f"{megabytes} MB", "yes" if megabytes < MOST_MEGABYTES else "NO"))

    with ApiServer() as server:
        inventory = populate(server, [f"npu{number:05}" for number in range(size)])
        verify("Every label is right", 0)
        verify("Every Node has a label to lose, so all pods are read", size, "-e", "worker_labels_noded=false")
        for number in range(3):
            server.api.request("DELETE", f"/api/v1/nodes/master{number}")
        verify("No master admits Volcano, so all Nodes are tried", 0)
    heading = f"{size:,} Nodes, {PODS_ON_EACH * size:,} pods"
    print(table((heading, "Time", "Largest process", f"Under {MOST_MEGABYTES} MB"), rows))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 12_500)
