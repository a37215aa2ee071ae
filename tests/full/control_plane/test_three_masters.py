"""One cluster of three masters through its life: tuned under load, mistreated, upgraded and reverted.

The tests run in order, and each leaves the cluster serving.
"""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from tests.full.control_plane import looking
from tests.full.control_plane.looking import MANIFESTS
from tests.lab import traffic
from tests.lab.apiserver import node
from tests.lab.cluster import Lab
from tests.lab.spec import Spec, masters
from tests.lab.waiting import wait_for

CARDS = {"npuops_cards": 10000}
API_SERVER = f"{MANIFESTS}/kube-apiserver.yaml"
JOURNAL = "/var/lib/npuops/backups/journal.json"
OVERRIDE = {"max-requests-inflight": 20001}
WORKERS = [f"npu{number:04}" for number in range(1250)]
FAILS_AT_START = {"audit-policy-file": "/no/such/policy.yaml"}


@pytest.fixture(scope="module")
def lab():
    with Lab(Spec(masters=masters(3))) as lab:
        lab.original = looking.files(lab), looking.settings(lab), looking.kubeadm_configuration(lab)
        yield lab


@pytest.fixture(autouse=True)
def ends_serving(lab):
    yield
    wait_for("every API server", lambda: looking.serving(lab), timeout=90)
    assert sorted(looking.files(lab)) == sorted(lab.original[0])
    assert not any(master.path(JOURNAL).exists() for master in lab.masters)


def site(lab, *arguments, **variables):
    return lab.ansible.playbook("site.yml", *arguments, variables={**CARDS, **variables})


@contextmanager
def nothing_changes(lab):
    before = looking.files(lab), looking.pids(lab)
    yield
    assert (looking.files(lab), looking.pids(lab)) == before


@contextmanager
def stopped(master, component):
    manifest, aside = master.path(f"{MANIFESTS}/{component}.yaml"), master.path(f"/etc/kubernetes/{component}")
    manifest.rename(aside)
    wait_for(f"{component} to stop", lambda: not master.processes(component))
    try:
        yield
    finally:
        aside.rename(manifest)


@contextmanager
def caught_mid_change(lab, master, flags):
    """Yield the controller's process at the moment when the master's manifest is out."""
    variables = json.dumps({**CARDS, "master_tuning_flags": flags})
    options = ("-i", str(lab.inventory_file), "--tags", "master_tuning", "--limit", master.name, "-e", variables)
    with lab.ansible.start("ansible-playbook", "site.yml", *options) as run:
        wait_for("the change to begin", lambda: not master.path(API_SERVER).exists(), interval=0.05)
        yield run


def wait_until_settled(master):
    wait_for("the host to finish by itself", lambda: not master.path(JOURNAL).exists())


def module_processes(master):
    """Oldest first: the module, the parent that guards the change, and the child that makes it."""
    return sorted(pid for pid, argv in master.processes("python").items())


@pytest.fixture(scope="module")
def with_workers(lab, tmp_path_factory):
    """Runs a playbook with a saved plan, on an inventory with 1,250 workers. They are Nodes without a kubelet."""
    each_worker(lambda name: lab.api.request("POST", "/api/v1/nodes", node(name)))
    inventory, folder = lab.inventory(), tmp_path_factory.mktemp("reports")
    inventory["all"]["children"]["atlas_800t_a2"] = {"hosts": dict.fromkeys(WORKERS)}
    usual = {"worker_labels_detect": False, "npuops_plan": folder / "plan.json", "verify_report_dir": folder}

    def run(playbook, **variables):
        return lab.ansible.playbook(playbook, "--forks=50", inventory=inventory, variables={**usual, **variables})

    run.ticket = folder / "plan.md"
    return run


def each_worker(request):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(request, WORKERS))


def test_a_run_that_differs_from_its_plan_changes_nothing(lab, with_workers):
    with nothing_changes(lab):
        assert with_workers("plan.yml", master_tuning_flags={"event-ttl": "2h"}).succeeded().changed == 0
        text = with_workers("site.yml", master_tuning_flags={"event-ttl": "3h"}).failed().text
    assert "on master1, master2, master3: --event-ttl would become 3h (set in master_tuning_flags), and not 2h" in text
    assert "accelerator" not in lab.api.get(f"/api/v1/nodes/{WORKERS[0]}")["metadata"]["labels"]
    assert "| etcd, kube-apiserver, kube-controller-manager, kube-scheduler | 45 s |" in with_workers.ticket.read_text()


def test_no_request_fails_while_every_master_is_tuned(lab, with_workers):
    with_workers("plan.yml").succeeded()
    leader = looking.leader(lab)
    with traffic.watchers(lab), traffic.reading_and_writing(lab) as requests:
        run = with_workers("site.yml").succeeded()
    assert re.search(r"Out of service: master1 [\d.]+ s, master2 [\d.]+ s, master3 [\d.]+ s Next: \S+ verify", run.text)
    assert re.search(
        r"master1: waiting for etcd, .* to restart and then to stay up for \d+ s: \d+ s so far", run.output
    )
    assert requests.failed == []
    assert requests.succeeded > 500
    order = re.findall(r"^(master\d): restarted etcd, kube-apiserver", run.output, re.MULTILINE)
    assert len(order) == 3
    assert order[-1] == leader.name
    assert sum(len(list(m.path("/var/lib/npuops").glob("snapshots/*"))) for m in lab.masters) == 1
    for master in lab.masters:
        assert looking.flags(master, "kube-apiserver")["max-requests-inflight"] == "20000"
        assert looking.flags(master, "etcd")["quota-backend-bytes"] == "8589934592"
        assert [looking.cpu_request(master, name) for name in looking.COMPONENTS] == ["20000m", "35000m"]
        assert [looking.cpu_request(master, name) for name in looking.CLIENTS] == ["4000m", "2000m"]
        assert [looking.flags(master, name)["kube-api-qps"] for name in looking.CLIENTS] == ["500", "500"]


def test_verify_then_passes_and_the_same_plan_has_nothing_left_to_do(lab, with_workers):
    try:
        with nothing_changes(lab):
            assert with_workers("site.yml").succeeded().changed == 0
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": datetime.now(UTC).strftime("%FT%TZ")}
        status = {"status": {"conditions": [ready]}}
        each_worker(lambda name: lab.api.request("PATCH", f"/api/v1/nodes/{name}/status", status))
        with_workers("verify.yml").succeeded()
    finally:
        each_worker(lambda name: lab.api.request("DELETE", f"/api/v1/nodes/{name}"))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"master_tuning_flags": {"max-request-inflight": 20000}}, "Did you mean --max-requests-inflight?"),
        ({"master_tuning_flags": {"request-timout": "1m"}}, "Did you mean --request-timeout?"),
        ({"master_tuning_flags": {"event-ttl": "an hour"}}, 'invalid argument "an hour"'),
        ({"etcd_tuning_flags": {"snapshot-cont": 5000}}, "Did you mean --snapshot-count?"),
        ({"etcd_tuning_flags": {"quota-backend-bytes": 65536}}, "leaves too little room above a member's file"),
        ({"master_tuning_resources": {"requests": {"cpu": 40}, "limits": {"cpu": 36}}}, "limit"),
        ({"master_tuning_resources": {"requests": {"cpu": 97}}}, "does not fit"),
    ],
)
def test_bad_values_are_refused_before_any_master_changes(lab, variables, message):
    with nothing_changes(lab):
        assert message in site(lab, **variables).failed().text


def test_a_request_that_would_evict_a_pod_is_refused(lab):
    container = {"name": "job", "image": "lab.invalid/busybox:1", "command": ["sleep", "600"]}
    spec = {"nodeName": "master3", "containers": [{**container, "resources": {"requests": {"cpu": "30"}}}]}
    pods = "/api/v1/namespaces/default/pods"
    lab.api.request("POST", pods, {"metadata": {"name": "job"}, "spec": spec})
    with nothing_changes(lab):
        text = site(lab, master_tuning_resources={"requests": {"cpu": 50}}).failed().text
    assert "master3: kube-apiserver does not fit, so the kubelet would evict a pod" in text
    assert lab.api.get(f"{pods}/job")["status"]["phase"] == "Running"
    lab.api.request("DELETE", f"{pods}/job?gracePeriodSeconds=0")


def test_a_copy_beside_the_manifest_is_refused(lab):
    master = lab.masters[2]
    copy = master.path(f"{API_SERVER}.bak")

    @contextmanager
    def kubelet_replaces_the_pod():
        """It takes the pod from another file for another pod."""
        old = master.processes("kube-apiserver").keys()
        yield
        wait_for("a new pod", lambda: master.processes("kube-apiserver").keys() - old and looking.serving(lab))

    with kubelet_replaces_the_pod():
        copy.write_text(master.path(API_SERVER).read_text())
    try:
        with nothing_changes(lab):
            text = site(lab, master_tuning_flags={"v": 1}).failed().text
    finally:
        with kubelet_replaces_the_pod():
            copy.unlink()
            # The kubelet takes the removal of the copy for that of the pod, until it next reads the manifest.
            master.path(API_SERVER).touch()
    assert f"master3: {API_SERVER}.bak defines the same pod" in text


def test_a_full_disk_changes_nothing(lab):
    master, folder = lab.masters[0], "/var/lib/npuops/backups"
    master.run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=4k", "full", folder)
    try:
        with nothing_changes(lab):
            text = site(lab, "--limit", "master1", master_tuning_flags={"v": 1}).failed().text
    finally:
        master.run("umount", folder)
    assert "No space left" in text
    assert folder in text


@pytest.mark.parametrize(
    ("variables", "log"),
    [
        (
            {"master_tuning_flags": FAILS_AT_START, "etcd_tuning_flags": {"snapshot-count": 9000}},
            "/no/such/policy.yaml",
        ),
        ({"etcd_tuning_flags": {"heartbeat-interval": 5000}}, "election-timeout"),
    ],
)
def test_a_value_that_fails_at_start_is_rolled_back_and_goes_no_further(lab, variables, log):
    files, settings, pids = looking.files(lab), looking.settings(lab), looking.pids(lab)
    with traffic.reading_and_writing(lab) as requests:
        text = site(lab, **variables).failed().text
    assert "exited. The old manifests are restored, and serving again" in text
    assert log in text.partition("Last lines of its log")[2]
    assert looking.serving(lab)
    assert (looking.files(lab), looking.settings(lab)) == (files, settings)
    assert sum(pids[name] != now for name, now in looking.pids(lab).items()) == 1
    assert requests.failed == []


def test_the_host_rolls_back_when_ssh_is_cut(lab):
    master, before = lab.masters[1], looking.files(lab)
    with caught_mid_change(lab, master, FAILS_AT_START) as run:
        master.run("ip", "route", "add", "blackhole", lab.controller.address)
        sessions = master.run("pgrep", "--full", "^sshd.*: ansible").split()
        master.run("kill", "-KILL", *sessions, str(module_processes(master)[0]), check=False)
        wait_until_settled(master)
        assert looking.serving(lab)
        master.run("ip", "route", "del", "blackhole", lab.controller.address)
        assert "UNREACHABLE" in run.communicate()[0]
    assert looking.files(lab) == before


def test_a_killed_change_is_undone_by_its_parent(lab):
    master, before = lab.masters[1], looking.files(lab)
    with caught_mid_change(lab, master, {"v": 1}) as run:
        master.run("kill", "-KILL", str(module_processes(master)[-1]))
        assert "its parent undid an interrupted change" in " ".join(run.communicate()[0].split())
    assert looking.serving(lab)
    assert looking.files(lab) == before


def test_a_change_killed_whole_is_undone_by_the_next_run(lab):
    master, before = lab.masters[1], looking.files(lab)
    with caught_mid_change(lab, master, {"v": 1}) as run:
        master.run("kill", "-KILL", *map(str, module_processes(master)))
        run.communicate()
    wait_for("the API server to stop", lambda: not master.processes("kube-apiserver"))
    assert "was interrupted there" in site(lab, "--check").failed().text
    assert "master2: undid an interrupted change" in site(lab, "--tags", "master_tuning").succeeded().text
    assert looking.serving(lab)
    assert looking.files(lab) == before


def test_the_host_finishes_when_the_controller_is_killed(lab):
    master, flags = lab.masters[0], {"event-ttl": "2h"}
    with caught_mid_change(lab, master, flags) as run:
        os.killpg(run.pid, signal.SIGKILL)
    # Started at once, the next run waits for the host and then finds the manifest right.
    again = site(lab, "--tags", "master_tuning", "--limit", master.name, master_tuning_flags=flags).succeeded()
    assert "The control plane needs no restart" in again.text
    assert looking.flags(master, "kube-apiserver")["event-ttl"] == "2h"


def test_a_second_run_cannot_interleave(lab):
    first, second = OVERRIDE, {"max-requests-inflight": 20002}
    with ThreadPoolExecutor() as pool, traffic.reading_and_writing(lab) as requests:
        rolling = pool.submit(site, lab, "--tags", "master_tuning", master_tuning_flags=first)
        wait_for("the roll to begin", lambda: any(master.path(JOURNAL).exists() for master in lab.masters))
        waiting = next(master for master in reversed(lab.masters) if not master.path(JOURNAL).exists())
        intruder = site(lab, "--tags", "master_tuning", "--limit", waiting.name, master_tuning_flags=second)
        rolling.result().succeeded()
    assert "another run" in intruder.failed().text.lower()
    values = {looking.flags(master, "kube-apiserver")["max-requests-inflight"] for master in lab.masters}
    assert values == {str(first["max-requests-inflight"])}
    # The override of the test before is gone from the variables, and so from the master.
    assert "event-ttl" not in looking.flags(lab.masters[0], "kube-apiserver")
    assert requests.failed == []


def test_with_a_member_down_no_other_is_restarted(lab):
    with stopped(lab.masters[2], "kube-apiserver"):
        with stopped(lab.masters[2], "etcd"), nothing_changes(lab):
            text = site(lab, etcd_tuning_flags={"snapshot-count": 9000}).failed().text
        assert "would cost etcd its quorum: master3 is down" in text
        with stopped(lab.masters[1], "kube-apiserver"), nothing_changes(lab):
            text = site(lab, "--tags", "master_tuning", master_tuning_flags={"v": 1}).failed().text
        assert "master1: This is the last healthy API server of 3" in text


def test_the_tuning_survives_kubeadm_upgrade(lab):
    master = lab.masters[0]
    settings, text = looking.settings(lab), master.path(API_SERVER).read_text()
    master.run("kubeadm", "upgrade", "node", "phase", "control-plane", "--patches", "/etc/kubernetes/patches")
    master.run("kubeadm", "init", "phase", "upload-config", "kubeadm", "--config=/dev/stdin", stdin=_stored(lab))
    assert master.path(API_SERVER).read_text() != text
    wait_for("the upgraded master", lambda: looking.serving(lab))
    for (name, component), (flags, cpu) in looking.settings(lab).items():
        assert flags == settings[name, component][0]
        assert cpu == settings[name, component][1]
    for name in looking.CLIENTS:
        assert "--kube-api-qps=500" in master.path(f"{MANIFESTS}/{name}.yaml").read_text()
    with nothing_changes(lab):
        assert site(lab, master_tuning_flags=OVERRIDE).succeeded().changed == 0


def _stored(lab):
    """Uploading the configuration again is the step of `kubeadm upgrade apply` that rewrites the ConfigMap."""
    return json.dumps(looking.kubeadm_configuration(lab))


def test_revert_brings_the_originals_back(lab):
    files, settings, configuration = lab.original
    with traffic.reading_and_writing(lab) as requests:
        lab.ansible.playbook("revert.yml").succeeded()
    assert requests.failed == []
    assert looking.settings(lab) == settings
    never_upgraded = {key: text for key, text in files.items() if key[0] != "master1"}
    assert never_upgraded.items() <= looking.files(lab).items()
    assert looking.kubeadm_configuration(lab) == configuration
    assert not any(list(master.path("/etc/kubernetes/patches").iterdir()) for master in lab.masters)
    with nothing_changes(lab):
        assert lab.ansible.playbook("revert.yml").succeeded().changed == 0
