"""Volcano's rollouts and verify.yml on one real cluster. Each test starts from where the one before it ended."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from tests.lab import browser, volcano
from tests.lab.volcano import CONTROLLERS, DEPLOYMENTS, SCHEDULER
from tests.lab.waiting import wait_for

VARIABLES = {"npuops_cards": 10_000, "volcano_sizing_stable_seconds": 6}
LIVES = f"{volcano.LOGS}/{SCHEDULER}/lives"
MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"


def site(lab, *arguments, playbook="site.yml", **variables):
    return lab.ansible.playbook(playbook, *arguments, variables=VARIABLES | variables)


def verify(lab, directory, *arguments, **variables):
    run = site(lab, *arguments, playbook="verify.yml", verify_report_dir=directory, **variables)
    assert run.changed == 0
    return run, json.loads((directory / "verify.json").read_text())


def install(lab, name=SCHEDULER, **behaviour):
    volcano.redeploy(lab.api, volcano.deployment(name, **behaviour))
    wait_for(name, lambda: volcano.serving(lab.api, name))
    return lab.api.get(f"{DEPLOYMENTS}/{name}")


def assert_serves_as(lab, before):
    after = lab.api.get(f"{DEPLOYMENTS}/{SCHEDULER}")
    assert after["spec"] == before["spec"]
    assert not [key for key in after["metadata"]["annotations"] if key.startswith("npuops")]
    assert volcano.resources_of(volcano.serving(lab.api, SCHEDULER)) == volcano.resources_of(before)


def assert_never_two_schedulers(lab):
    lives = lab.masters[0].path(LIVES).read_text().splitlines()
    events = [line.split()[1] for line in lives]
    assert len(events) > 2
    assert ("start", "start") not in pairwise(events), lives


@contextmanager
def kubelet_stopped(master):
    (pid,) = master.processes("kubelet")
    master.run("sh", "-c", f"kill -STOP {pid}")
    try:
        yield
    finally:
        master.run("sh", "-c", f"kill -CONT {pid}")


def throttled_periods(lab, name):
    """The kernel's own count, for that Deployment's container."""
    container = volcano.serving(lab.api, name)["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    command = f"find /sys/fs/cgroup/ -path '*{container}/cpu.stat' | xargs grep -h nr_throttled"
    return int(lab.masters[0].run("sh", "-c", command, check=False).split()[1])


def test_verify_passes_after_site(lab, tmp_path):
    site(lab).succeeded()
    run, report = verify(lab, tmp_path)

    assert "As planned" in run.succeeded().text
    (master,) = report["masters"]
    assert {usage["name"]: (usage["request"], usage["limit"]) for usage in master["components"]} == {
        "kube-apiserver": (35000, None),
        "etcd": (20000, None),
        "kube-controller-manager": (4000, None),
        "kube-scheduler": (2000, None),
        SCHEDULER: (20000, 20000),
        CONTROLLERS: (2500, 2500),
    }
    shares = {usage["name"]: usage["share"] for usage in master["components"]}
    assert shares["kube-apiserver"] == pytest.approx(35 / 83.5, abs=0.01)
    assert master["served"] > 0
    assert [member["quota"] for member in report["etcd"]] == [8 * 1024**3]
    assert all(worker["chips"] for worker in report["workers"])
    widths = "[...page.querySelector('.bar').children].map(part => part.offsetWidth / part.parentNode.offsetWidth)"
    drawn = browser.evaluate(tmp_path / "verify.html", widths)
    assert drawn[:6] == pytest.approx([usage["request"] / 96_000 for usage in master["components"]], abs=0.005)
    assert lab.api.get(f"{DEPLOYMENTS}/{SCHEDULER}")["spec"]["strategy"]["type"] == "RollingUpdate"


def test_verify_names_a_stale_process_a_hand_edit_a_removed_label_and_throttling(lab, tmp_path):
    master = lab.masters[0]
    little = {"requests": {"cpu": "100m"}, "limits": {"cpu": "100m"}}
    install(lab, CONTROLLERS, burn=True, resources=little)
    # A moment of throttling is no finding, and on a busy machine it is starved rather than throttled.
    wait_for("throttling", lambda: throttled_periods(lab, CONTROLLERS) > 40)
    lab.api.request("PATCH", "/api/v1/nodes/worker1", {"metadata": {"labels": {"accelerator-type": None}}})
    original = master.path(MANIFEST).read_text()
    edited = original.replace("inflight=20000", "inflight=30000").replace("watch-cache=true", "watch-cache=false")

    with kubelet_stopped(master):
        master.path(MANIFEST).write_text(edited.replace("cpu: 35000m", "cpu: 36"))
        run, report = verify(lab, tmp_path)
        master.path(MANIFEST).write_text(original)

    assert "--watch-cache is false, and should be true" in run.failed().text
    assert "--max-requests-inflight is 30000, but not in kubeadm's configuration" in run.text
    assert "--watch-cache is true in the process and false in the file" in run.text
    assert "which is not a request of 36000m" in run.text
    assert "on worker1: The label accelerator-type=module-910b-8 is missing" in run.text
    assert f"{CONTROLLERS} on master1: Throttled by its CPU limit of 0.1 cores" in run.text
    assert sum(usage["share"] for usage in report["masters"][0]["components"]) <= 1
    burner = report["masters"][0]["components"][-1]
    assert 40 < burner["throttled_periods"] <= min(throttled_periods(lab, CONTROLLERS), burner["periods"])

    # Where the pod's host is not read, its kubelet is asked.
    wait_for("the kubelet's figures", lambda: "Throttled by" in verify(lab, tmp_path, "--limit=worker2")[0].text, 60)
    install(lab, CONTROLLERS)
    lab.api.request("PATCH", "/api/v1/nodes/worker1", {"metadata": {"labels": {"accelerator-type": "module-910b-8"}}})


def list_an_evicted_pod(lab, name):
    """As after a full disk or a reboot. It is on no Node, where a kubelet would put its status back."""
    own = volcano.serving(lab.api, name)["metadata"]
    spec = {"schedulerName": "none", "containers": [{"name": name, "image": volcano.IMAGE}]}
    lab.api.request("POST", volcano.PODS, {"metadata": {"name": "evicted"}, "spec": spec})
    lab.api.request("PATCH", f"{volcano.PODS}/evicted/status", {"status": {"phase": "Failed", "reason": "Evicted"}})
    lab.api.request(
        "PATCH", f"{volcano.PODS}/evicted", {"metadata": {key: own[key] for key in ("labels", "ownerReferences")}}
    )


def test_a_volcano_that_crashes_after_starting_is_put_back_though_an_evicted_pod_is_listed(lab):
    before = install(lab, crash_above=6000)
    list_an_evicted_pod(lab, SCHEDULER)
    unwatched = site(lab, "--tags=volcano_sizing", volcano_sizing_wait=False).failed()
    assert "while its ended pods are listed" in unwatched.text
    lab.masters[0].path(LIVES).write_text("0 start\n")
    run = site(lab, "--tags=volcano_sizing", volcano_sizing_stable_seconds=8).failed()
    assert "crashed after starting (Error, exit code 2)" in run.text
    assert "the stand-in cannot run on 20000m" in run.text
    assert "The previous spec is back and serving" in run.text
    assert_serves_as(lab, before)
    lab.api.request("DELETE", f"{volcano.PODS}/evicted")


def test_a_volcano_that_cannot_be_placed_leaves_the_previous_spec_serving(lab):
    before = install(lab)
    pod = volcano.serving(lab.api, SCHEDULER)["metadata"]["uid"]
    too_much = {"requests": {"cpu": 60}}
    run = site(lab, "--tags=volcano_sizing", volcano_sizing_scheduler_resources=too_much).failed()
    assert "could not be placed without preempting" in run.text
    assert volcano.serving(lab.api, SCHEDULER)["metadata"]["uid"] == pod

    # The room is there when it is checked, and taken by the time the old pod has gone.
    container = {"name": "rival", "image": volcano.IMAGE, "command": ["sleep", "3600"]}
    spec = {
        "nodeName": "master1",
        "priorityClassName": "system-node-critical",
        "terminationGracePeriodSeconds": 0,
        "containers": [container | {"resources": {"requests": {"cpu": "24"}}}],
    }
    with ThreadPoolExecutor() as pool:
        running = pool.submit(site, lab, "--tags=volcano_sizing", volcano_sizing_stable_seconds=1)
        wait_for("the patch", lambda: lab.api.get(f"{DEPLOYMENTS}/{SCHEDULER}")["spec"] != before["spec"], 60, 0.05)
        lab.api.request("POST", volcano.PODS, {"metadata": {"name": "rival"}, "spec": spec})
    assert (
        "says the Kubernetes scheduler: 0/4 nodes are available: 1 Insufficient cpu" in running.result().failed().text
    )
    assert_serves_as(lab, before)
    assert lab.api.request("DELETE", f"{volcano.PODS}/rival")["status"]["phase"] == "Running"


def test_a_killed_run_is_finished_by_the_next_and_revert_undoes_it(lab):
    before = lab.api.get(f"{DEPLOYMENTS}/{SCHEDULER}")
    arguments = ("site.yml", "-i", str(lab.inventory_file), "--tags=volcano_sizing", "-e", json.dumps(VARIABLES))
    with lab.ansible.start("ansible-playbook", *arguments) as run:
        wait_for("the patch", lambda: lab.api.get(f"{DEPLOYMENTS}/{SCHEDULER}")["spec"] != before["spec"])
        # As in a power cut. Ansible's worker is in a session of its own.
        for worker in Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split():
            os.kill(int(worker), signal.SIGKILL)
        os.killpg(run.pid, signal.SIGKILL)

    quick = {"volcano_sizing_stable_seconds": 1}
    assert "finished the change of an earlier run" in site(lab, "--tags=volcano_sizing", **quick).succeeded().text
    assert volcano.resources_of(volcano.serving(lab.api, SCHEDULER))["requests"] == {"cpu": "20", "memory": "8Gi"}

    site(lab, "--tags=volcano_sizing", playbook="revert.yml", **quick).succeeded()
    assert_serves_as(lab, before)
    assert_never_two_schedulers(lab)
