"""site.yml with no sizing variable, on masters of every size."""

import json

import pytest

from tests.lab import volcano
from tests.lab.cluster import Lab
from tests.lab.spec import Machine, Spec
from tests.lab.waiting import wait_for

MEMORY_GIB = {2: 4, 32: 64, 96: 256}
PODS = "/api/v1/namespaces/default/pods"


def bystander(node):
    container = {"name": "main", "image": volcano.IMAGE, "command": ["sleep", "3600"]}
    spec = {"nodeName": node, "containers": [container | {"resources": {"requests": {"cpu": "200m"}}}]}
    return {"metadata": {"name": f"bystander-{node}"}, "spec": spec}


def containers(lab):
    statuses = [pod["status"].get("containerStatuses", [{}])[0] for pod in lab.api.get(PODS)["items"]]
    return all(status.get("ready") for status in statuses) and [status["containerID"] for status in statuses]


@pytest.mark.parametrize("cores", [(2,), (32,), (96,), (2, 32, 96)], ids=lambda cores: "-".join(map(str, cores)))
def test_site_succeeds_evicts_nothing_and_verifies(cores, tmp_path):
    masters = tuple(Machine(f"master{count}", cores=count, memory_gib=MEMORY_GIB[count]) for count in cores)
    with Lab(Spec(masters=masters, volcano=True)) as lab:
        # The size follows the inventory's workers whatever --limit says, so these need not exist.
        inventory = lab.inventory()
        inventory["all"]["children"]["atlas_800t_a2"] = {"hosts": {"worker[0001:1250]": {}}}
        variables = {"volcano_sizing_stable_seconds": 3, "verify_report_dir": tmp_path}

        def run(playbook):
            return lab.ansible.playbook(
                playbook, "--limit=master", inventory=inventory, variables=variables
            ).succeeded()

        wait_for("the default account", lambda: lab.api.get("/api/v1/namespaces/default/serviceaccounts/default"))
        for master in masters:
            lab.api.request("POST", PODS, bystander(master.name))
        before = wait_for("the bystanders", lambda: containers(lab))

        assert "Plan for 10,000 cards" in run("site.yml").text
        assert run("site.yml").changed == 0
        run("verify.yml")

        assert wait_for("the bystanders", lambda: containers(lab)) == before
        reasons = {event["reason"] for event in lab.api.get("/api/v1/events")["items"]}
        assert not reasons & {"Evicted", "Preempted", "Preempting", "OutOfcpu", "UnexpectedAdmissionError"}
        assert bool(volcano.serving(lab.api, volcano.SCHEDULER)) == (cores != (2,))
        report = json.loads((tmp_path / "verify.json").read_text())
        parts = [part for master in report["masters"] for part in master["components"]]
        requests = [part["request"] for part in parts if part["name"] == "kube-apiserver"]
        assert requests == [{2: requests[0], 32: 11_000, 96: 35_000}[count] for count in cores]
        flags = {((one["component"], one["name"]), one["planned"]) for one in report["plan"] if one["name"][0] == "-"}
        assert len(flags) == len(dict(flags))
