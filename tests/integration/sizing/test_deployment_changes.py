"""The checks before a Deployment is changed, its patch, and its revert."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.sizing.bare import JOB, TUNED, spec_of
from tests.lab import volcano
from tests.lab.volcano import CONTROLLERS, DEPLOYMENTS, SCHEDULER
from tests.lab.waiting import wait_for


def test_check_then_one_patch_then_nothing_then_revert(bare):
    bare.master()
    bare.deploy()
    before = bare.get()

    check = bare.run("--check", "--diff").succeeded()
    assert check.changed
    assert "+ cpu: 20000m" in check.text
    assert "scheduling pauses" in check.text
    assert bare.get() == before

    bare.run().succeeded()
    after = bare.get()
    assert volcano.resources_of(after) == TUNED
    assert after["spec"]["strategy"] == {"type": "Recreate"}
    assert after["metadata"]["generation"] == before["metadata"]["generation"] + 1
    assert bare.run().succeeded().changed == 0

    bare.run(volcano_sizing_scheduler_resources={"requests": {"cpu": 24}}).succeeded()
    bare.run(tasks="revert").succeeded()
    assert bare.get()["spec"]["template"] == before["spec"]["template"]
    assert bare.run(tasks="revert").succeeded().changed == 0


def test_a_revert_reads_the_first_format_and_keeps_what_others_changed(bare):
    bare.master()
    deployment = volcano.deployment(SCHEDULER, resources={**TUNED, "requests": {"cpu": "12", "memory": "8Gi"}})
    values = {
        "requests.cpu": {"original": "5500m", "applied": "20000m"},
        "limits.cpu": {"original": "5500m", "applied": "20000m"},
        "requests.memory": {"original": "4Gi", "applied": "8Gi"},
    }
    deployment["metadata"]["annotations"] = {"npuops.cluster/original": json.dumps({"format": 1, "values": values})}
    bare.deploy(deployment)
    bare.run(tasks="revert").succeeded()
    assert bare.resources() == {**TUNED, "requests": {"cpu": "12", "memory": "4Gi"}}


def test_nothing_changes_where_a_pod_would_be_preempted(bare):
    bare.master()
    bare.deploy()
    bare.pod("training", "m1", "80", ownerReferences=[JOB])
    before = bare.get(), bare.get(CONTROLLERS)
    assert "m1: it needs 20 cores of cpu, and other pods leave 15.65 cores" in bare.run().failed().text
    assert (bare.get(), bare.get(CONTROLLERS)) == before


def test_an_image_that_may_not_be_pulled_has_to_be_on_every_master(bare):
    bare.master("m1", images=[{"names": [volcano.IMAGE]}])
    bare.master("m2", images=[{"names": ["another:1"]}])
    deployment = volcano.deployment(SCHEDULER)
    deployment["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Never"
    bare.deploy(deployment)
    assert "may land on m2, where its image" in bare.run().failed().text


def test_replicas_need_an_election_and_then_roll(bare):
    bare.master()
    deployment = volcano.deployment(SCHEDULER)
    deployment["spec"]["replicas"] = 2
    bare.deploy(deployment)
    assert "2 replicas and no leader election" in bare.run().failed().text

    volcano.redeploy(bare.api, json.loads(json.dumps(deployment).replace("elect=false", "elect=true")))
    run = bare.run().succeeded()
    assert "volcano-controllers is not deployed in volcano-system: skipped" in run.text
    assert "scheduling pauses" not in run.text
    assert bare.get()["spec"]["strategy"]["type"] == "RollingUpdate"


def test_a_pod_that_waits_for_the_old_pods_room_is_counted(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.pod("waiting", None, "80")
    assert "other pods leave 15.65 cores" in bare.run().failed().text


def test_a_rollout_that_never_starts_is_taken_back_whole(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    before = bare.get()
    assert "did not finish within 1 s" in bare.run(volcano_sizing_wait=True, volcano_sizing_timeout=1).failed().text
    assert (bare.get()["spec"], bare.get()["metadata"].get("annotations")) == (before["spec"], None)


def test_a_size_that_something_else_puts_back_is_not_reported_as_done(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    template = bare.get()["spec"]["template"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bare.run, volcano_sizing_wait=True)
        wait_for("the patch", lambda: bare.resources() == TUNED)
        bare.api.request("PATCH", f"{DEPLOYMENTS}/{SCHEDULER}", {"spec": {"template": template}})
    assert "given other flags or resources by something else" in running.result().failed().text


def test_a_quota_with_room_for_one_pod_stops_the_old_one_first_despite_an_election(bare):
    bare.master()
    bare.deploy(json.loads(json.dumps(volcano.deployment(SCHEDULER)).replace("elect=false", "elect=true")))
    bare.start()
    bare.quota({"requests.cpu": "21"}, {"requests.cpu": "5500m"})
    assert "20000m, requests.memory 4Gi -> 8Gi, limits.cpu 5500m -> 20000m; its old pod stops first" in (
        bare.run("--check", volcano_sizing_scheduler_resources={"requests": {"cpu": 20}}).succeeded().text
    )
    run = bare.run("--check", volcano_sizing_scheduler_resources={"requests": {"cpu": 22}}).failed()
    assert "it needs 22 cores of requests.cpu, and the ResourceQuota site leaves 21 cores" in run.text


def test_no_pod_is_stopped_if_it_could_not_be_created_again(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.start()
    bare.limit_range({"type": "Container", "min": {"cpu": "6"}})
    before = bare.get()
    assert "would refuse to create the present one again" in bare.run().failed().text
    assert bare.get() == before


def test_a_revert_asks_the_api_first(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.run().succeeded()
    bare.limit_range({"type": "Container", "min": {"cpu": "6"}})
    assert "minimum cpu usage per Container is 6" in bare.run(tasks="revert").failed().text
    assert bare.resources() == TUNED


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("priorityClassName", "gone", "no PriorityClass with name gone"),
        ("initContainers", [{"name": "i", "image": "x", "envFrom": [{"secretRef": {"name": "s"}}]}], "the Secret s,"),
    ],
)
def test_check_mode_finds_what_the_new_pod_would_miss(bare, field, value, message):
    bare.master()
    deployment = volcano.deployment(SCHEDULER)
    spec_of(deployment)[field] = value
    bare.deploy(deployment)
    assert message in bare.run("--check").failed().text


def test_a_node_that_no_probe_can_reach_stops_the_change(bare):
    bare.master("m1")
    bare.master("m2")
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.start()
    before = bare.get()
    assert "m2: a probe pod did not start within 1 s" in bare.run(volcano_sizing_timeout=1).failed().text
    assert [pod["metadata"]["name"] for pod in bare.api.get(volcano.PODS)["items"]] == [SCHEDULER]
    bare.quota({"pods": "1"}, {"pods": "1"})
    for mode in (["--check"], []):
        assert "may land on m2, where no probe pod could check" in bare.run(*mode).failed().text
    assert bare.get() == before


def test_a_revert_that_misses_a_sized_volcano_fails(bare):
    bare.master()
    bare.deploy(volcano.deployment(SCHEDULER))
    bare.run().succeeded()
    run = bare.run(tasks="revert", volcano_sizing_namespace="default").failed()
    assert "Run again with volcano_sizing_namespace: volcano-system" in run.text


def test_controllers_under_a_helm_name_are_found_and_elect_by_default_from_1_8(bare):
    bare.master()
    deployment = volcano.deployment(CONTROLLERS)
    deployment["metadata"]["name"] = "batch-controllers"
    bare.deploy(deployment, {**deployment, "metadata": {"name": "other"}})
    spec_of(deployment)["containers"][0]["image"] = "volcanosh/vc-controller-manager:v1.9.0-v26.0.0"
    bare.api.request("PATCH", f"{DEPLOYMENTS}/batch-controllers", {"spec": deployment["spec"]})
    bare.run().succeeded()
    assert bare.resources("batch-controllers")["requests"]["cpu"] == "2500m"
    assert bare.get("batch-controllers")["spec"]["strategy"]["type"] == "RollingUpdate"


def test_an_absent_flag_is_an_election_from_1_8(bare):
    bare.master()
    deployment = volcano.deployment(CONTROLLERS)
    deployment["spec"]["replicas"] = 2
    spec_of(deployment)["containers"][0]["image"] = "volcanosh/vc-controller-manager:v1.9.0"
    bare.deploy(deployment)
    assert "its new pod starts before the old one stops" in bare.run().succeeded().text
