"""All five Deployments on one real master. Each test starts from where the one before it ended."""

import json
import os
import signal

import pytest

from tests.lab import volcano
from tests.lab.cluster import Lab
from tests.lab.spec import Machine, Spec
from tests.lab.volcano import ADMISSION, CLUSTERD, CONTROLLERS, OPERATOR, SCHEDULER
from tests.lab.waiting import wait_for

ALL = (SCHEDULER, CONTROLLERS, ADMISSION, OPERATOR, CLUSTERD)
BOTH = "--tags=volcano_sizing,mindcluster_sizing"


@pytest.fixture(scope="module")
def cluster():
    with Lab(Spec(workers=(Machine("worker1", "atlas_800_full"),))) as lab:
        lab.kubectl("label", "node", "master1", "masterselector=dls-master-node")
        for namespace in (volcano.NAMESPACE, volcano.MINDCLUSTER):
            volcano.add_namespace(lab.api, namespace)
        volcano.add_admission_objects(lab.api)
        for name in ALL:
            deployment = volcano.deployment(name, "upstream" if name == CONTROLLERS else "vendor", crash_above=25_000)
            deployment["spec"]["template"]["spec"]["nodeSelector"] = {"masterselector": "dls-master-node"}
            if name == ADMISSION:
                deployment = json.loads(json.dumps(deployment).replace("25000", "2600"))
            lab.api.request("POST", volcano.deployments_beside(name), deployment)
        wait_for("the pods", lambda: all(volcano.serving(lab.api, name) for name in ALL))
        yield lab


@pytest.fixture(scope="module")
def shipped(cluster):
    return specs(cluster)


def specs(lab):
    return {name: lab.api.get(f"{volcano.deployments_beside(name)}/{name}")["spec"] for name in ALL}


def variables_for(seconds, **variables):
    stable = dict.fromkeys(("volcano_sizing_stable_seconds", "mindcluster_sizing_stable_seconds"), seconds)
    return {"npuops_cards": 10_000, **stable, **variables}


def words(lab, name):
    return lab.masters[0].path(f"{volcano.LOGS}/{name}/words").read_text().splitlines()


def test_site_proves_all_five_at_once_and_verify_agrees(cluster, shipped, tmp_path):
    odd = """it's "$(LOGS)"; $HOME"""
    variables = variables_for(30, mindcluster_sizing_clusterd_flags={"note": odd}, verify_report_dir=tmp_path)
    run = cluster.ansible.playbook("site.yml", variables=variables).succeeded()
    (together,) = (line for line in run.output.splitlines() if "Ctrl-C now puts" in line)
    assert all(name in together for name in ALL)
    assert "waiting for each new pod to start and stay up for 30 s" in run.text
    assert words(cluster, CLUSTERD)[-1] == f"--note={odd}"
    assert "--kubeApiQps=800" in words(cluster, OPERATOR)
    for name, spec in specs(cluster).items():
        assert {**spec, "template": None} == {**shipped[name], "template": None}
    assert "--kube-api-qps=500" in words(cluster, CONTROLLERS)

    cluster.ansible.playbook("verify.yml", variables=variables).succeeded()
    (master,) = json.loads((tmp_path / "verify.json").read_text())["masters"]
    assert {usage["name"] for usage in master["components"]} >= set(ALL)


def test_an_admission_pod_that_crashes_never_replaces_the_old_one(cluster):
    before, pod = specs(cluster), volcano.serving(cluster.api, ADMISSION)["metadata"]["uid"]
    variables = variables_for(8, volcano_sizing_admission_resources={"requests": {"cpu": "2700m"}})
    run = cluster.ansible.playbook("site.yml", "--tags=volcano_sizing", variables=variables).failed()
    assert "the stand-in cannot run on 2700m" in run.text
    assert wait_for("the new pod to go", lambda: volcano.serving(cluster.api, ADMISSION))["metadata"]["uid"] == pod
    assert specs(cluster)[ADMISSION] == before[ADMISSION]


def test_ctrl_c_undoes_every_rollout_that_is_under_way(cluster):
    before, louder = specs(cluster), {"volcano_sizing_scheduler_flags": {"v": 5}}
    variables = variables_for(60, mindcluster_sizing_operator_flags={"logLevel": 1}, **louder)
    arguments = ("site.yml", "-i", str(cluster.inventory_file), BOTH, "-e", json.dumps(variables))
    with cluster.ansible.start("ansible-playbook", *arguments) as run:
        wait_for("both", lambda: "-v=5" in words(cluster, SCHEDULER) and "--logLevel=1" in words(cluster, OPERATOR))
        os.killpg(run.pid, signal.SIGINT)
        print(run.communicate()[0])
    assert specs(cluster) == before
    assert "-v=3" in words(cluster, SCHEDULER)


def test_revert_gives_each_its_spec_back_exactly(cluster, shipped):
    cluster.ansible.playbook("revert.yml", BOTH, variables=variables_for(1)).succeeded()
    assert specs(cluster) == shipped
