"""On three masters, Volcano's scheduler is never stopped unless its next pod can start."""

import json
import os
import signal
from dataclasses import replace

import pytest
import yaml

from tests.lab import volcano
from tests.lab.cluster import Lab
from tests.lab.relay import Relay
from tests.lab.spec import Spec, masters
from tests.lab.volcano import CONTROLLERS, DEPLOYMENTS, SCHEDULER
from tests.lab.waiting import wait_for

NAMESPACE = f"/api/v1/namespaces/{volcano.NAMESPACE}"
PATH = f"{DEPLOYMENTS}/{SCHEDULER}"
ENFORCE = "pod-security.kubernetes.io/enforce"


@pytest.fixture(scope="module")
def three():
    with Lab(Spec(masters=masters(3), volcano=True)) as lab:
        lab.api.request("DELETE", f"{DEPLOYMENTS}/{CONTROLLERS}")
        for name in lab.nodes:
            lab.kubectl("label", "node", name, "masterselector=dls-master-node")
        yield lab


@pytest.fixture
def cluster(three):
    yield three
    for kind in ("limitranges", "resourcequotas"):
        three.api.request("DELETE", f"{NAMESPACE}/{kind}")
    three.api.request("PATCH", NAMESPACE, {"metadata": {"labels": {ENFORCE: None}}})


def cordon(lab, names, cordoned):
    for name in names:
        lab.api.request("PATCH", f"/api/v1/nodes/{name}", {"spec": {"unschedulable": cordoned}})


def install(lab, image=volcano.IMAGE, **behaviour):
    """Start the scheduler on master1, and return all that a refusal must leave alone."""
    deployment = volcano.deployment(SCHEDULER, **behaviour)
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = image
    cordon(lab, ["master2", "master3"], True)
    volcano.redeploy(lab.api, deployment)
    wait_for(SCHEDULER, lambda: volcano.serving(lab.api, SCHEDULER))
    cordon(lab, ["master2", "master3"], False)
    wait_for(
        "the taints to go", lambda: not any(n["spec"].get("taints") for n in lab.api.get("/api/v1/nodes")["items"])
    )
    return state(lab)


def state(lab):
    return lab.api.get(PATH)["spec"], [pod["metadata"]["uid"] for pod in lab.api.get(volcano.PODS)["items"]]


def variables_for(lab, **variables):
    quick = {"volcano_sizing_stable_seconds": 1, "volcano_sizing_timeout": 40}
    return {"npuops_kubeconfig": str(lab.kubeconfig), "npuops_cards": 10_000, **quick, **variables}


def size(lab, *arguments, playbook="site.yml", **variables):
    arguments = ("--tags=volcano_sizing", *arguments)
    return lab.ansible.playbook(playbook, *arguments, variables=variables_for(lab, **variables))


def add(lab, kind, spec):
    lab.api.request("POST", f"{NAMESPACE}/{kind}", {"metadata": {"name": "site"}, "spec": spec})


def cores(lab):
    return volcano.resources_of(volcano.serving(lab.api, SCHEDULER))["requests"]["cpu"]


def test_a_limit_range_refuses_an_explicit_size_and_fits_a_computed_one(cluster):
    before = install(cluster)
    add(cluster, "limitranges", {"limits": [{"type": "Container", "max": {"cpu": "8"}}]})
    run = size(cluster, volcano_sizing_scheduler_resources={"requests": {"cpu": 12}}).failed()
    assert state(cluster) == before
    assert "maximum cpu usage per Container is 8" in run.text

    size(cluster).succeeded()
    assert cores(cluster) == "8"
    assert size(cluster).succeeded().changed == 0


def test_pod_security_that_came_after_the_pod_stops_nothing(cluster):
    before = install(cluster)
    cluster.api.request("PATCH", NAMESPACE, {"metadata": {"labels": {ENFORCE: "baseline"}}})
    run = size(cluster).failed()
    assert state(cluster) == before
    assert "violates PodSecurity" in run.text


def test_a_quota_gives_the_old_pods_share_to_the_new_one_and_probes_take_turns(cluster):
    install(cluster)
    add(cluster, "resourcequotas", {"hard": {"limits.cpu": "10", "pods": "2"}})
    wait_for("the quota", lambda: cluster.api.get(f"{NAMESPACE}/resourcequotas/site")["status"].get("used"))
    size(cluster).succeeded()
    assert cores(cluster) == "10"


def test_a_master_without_the_image_or_the_directory_is_found_first(cluster):
    image, logs = "lab.invalid/vc-scheduler:v1.7.0", "/var/log/made-by-hand"
    first, second, third = cluster.masters
    tag = ("ctr", "--namespace=k8s.io", "images", "tag", volcano.IMAGE, image)
    for master in (first, third):
        master.run(*tag)
    for master in (first, second):
        master.run("mkdir", logs)
    before = install(cluster, image, logs=logs)

    preview = size(cluster, "--check").text
    run = size(cluster)
    assert state(cluster) == before
    assert f"master2: its image {image} is absent and cannot be pulled" in run.failed().text
    assert f"master3: MountVolume.SetUp failed for volume logs : hostPath type check failed: {logs}" in (
        run.text.replace("\\", "").replace('"', "")
    )
    assert f"{image} is absent on" in preview
    assert not third.path(logs).exists()
    assert not list(second.path(logs).iterdir())

    second.run(*tag)
    cordon(cluster, ["master3"], True)
    size(cluster).succeeded()
    assert cores(cluster) == "20"


def test_a_change_whose_reply_is_lost_is_proven(cluster, tmp_path):
    before, master, lost = install(cluster), cluster.masters[0], []

    def lose_the_reply(_sent):
        if not lost and cluster.api.get(PATH)["spec"] != before[0]:
            lost.append(True)
            raise ConnectionResetError
        return False

    with master.network(), Relay("https://127.0.0.1:6443") as relay:
        relay.silence = lose_the_reply
        config = yaml.safe_load(cluster.kubeconfig.read_text())
        config["clusters"][0]["cluster"].update({"server": relay.url, "tls-server-name": "kubernetes"})
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        controller = replace(cluster.ansible, prefix=["nsenter", f"--net=/proc/{master.pid}/ns/net"])
        variables = variables_for(cluster, npuops_kubeconfig=tmp_path / "kubeconfig")
        controller.playbook("site.yml", "--tags=volcano_sizing", variables=variables).succeeded()
    assert lost
    assert cores(cluster) == "20"
    assert "npuops.cluster/unproven" not in cluster.api.get(PATH)["metadata"]["annotations"]


@pytest.mark.parametrize("moment", ["probe", "rollout"])
def test_ctrl_c_leaves_the_previous_spec_serving_and_no_probe(cluster, moment):
    spec, pods = install(cluster, crash_above=6000)
    variables = json.dumps(variables_for(cluster, volcano_sizing_stable_seconds=30))
    arguments = ("site.yml", "-i", str(cluster.inventory_file), "--tags=volcano_sizing", "-e", variables)

    def has_come():
        now, listed = state(cluster)
        return listed != pods and bool(listed) and (moment == "probe" or now != spec)

    with cluster.ansible.start("ansible-playbook", *arguments) as run:
        wait_for(f"the {moment}", has_come, 90, 0.05)
        os.killpg(run.pid, signal.SIGINT)
        print(run.communicate()[0])
    assert run.returncode
    assert state(cluster)[0] == spec
    assert len(state(cluster)[1]) == 1
    assert moment == "rollout" or state(cluster)[1] == pods
    assert cores(cluster) == "5500m"
    assert not [key for key in cluster.api.get(PATH)["metadata"]["annotations"] if key.startswith("npuops")]
