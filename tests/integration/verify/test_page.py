"""verify.yml against a real API server with no hosts behind it, and its page in a real browser."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.catalogue import Backup

from tests.lab import ansible, browser, labels
from tests.lab.apiserver import ApiServer, free_port, node

MARKUP = "<img src=x onerror=document.title='run'></td><script>document.title='run'</script>{{ 7 * 7 }}\x1b[2J"
PRODUCTS = ("atlas_800t_a2", "atlas_800t_a2", "atlas_800i_a2", "atlas_900_a3_superpod")
LOOK = """({
  title: page.title,
  text: page.body.innerText,
  foreign: page.querySelectorAll('script, img, link, iframe, a, [src]').length,
  fetched: page.defaultView.performance.getEntriesByType('resource').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  height: page.body.offsetHeight,
  squares: [...page.querySelectorAll('.squares i')].filter(square => square.offsetWidth).length,
  first: page.querySelector('h2').innerText,
})"""


@pytest.fixture(scope="module")
def server():
    with ApiServer() as server:
        yield server


def fleet(server, count):
    """Return the inventory of this many labelled workers."""
    present = {item["metadata"]["name"] for item in server.api.get("/api/v1/nodes")["items"]}
    groups, nodes = {}, []
    for number in range(count):
        name, product = f"w{number}", PRODUCTS[number % len(PRODUCTS)]
        groups.setdefault(product, {"hosts": {}})["hosts"][name] = {}
        body = node(name, labels=labels.worker(product, "arm64"))
        chips = {"huawei.com/Ascend910": "16" if "a3" in product else "8"}
        body["status"]["capacity"] = body["status"]["allocatable"] = body["status"]["capacity"] | chips
        body["status"]["nodeInfo"]["kubeletVersion"] = "v1.34.3"
        nodes += [body] * (name not in present)
    server.add_nodes(nodes)
    return groups


def verify(server, inventory, directory, **variables):
    settings = {"npuops_kubeconfig": server.kubeconfig, "worker_labels_detect": False, "verify_report_dir": directory}
    run = ansible.playbook("verify.yml", inventory=inventory, variables=settings | variables)
    assert run.changed == 0
    return run, json.loads((directory / "verify.json").read_text())


def test_a_cluster_as_planned_passes(server, tmp_path):
    run, report = verify(server, fleet(server, 4), tmp_path)
    assert "As planned: nothing needs attention" in run.succeeded().text
    assert str(tmp_path / "verify.html") in run.output
    assert [worker["chips"] for worker in report["workers"]] == [8, 8, 8, 16]
    assert report["backup"] is None
    assert "backup" not in (tmp_path / "verify.prom").read_text()


def test_the_newest_backups_age_is_shown_and_none_is_a_warning(server, tmp_path):
    inventory, folder = fleet(server, 4), tmp_path / "backups"
    run, report = verify(server, inventory, tmp_path, etcd_backup_dir=folder)
    assert f"WARNING backups: {folder} has no backup of etcd" in run.succeeded().text
    assert report["backup"] == {"directory": str(folder), "path": None, "taken": None, "age_seconds": None}
    # As a collector that has the file open while the next run replaces it.
    (tmp_path / "being-read").hardlink_to(tmp_path / "verify.prom")

    folder.mkdir()
    old, newest = (Backup.named(folder, "ab", datetime.now(UTC) - timedelta(hours=hours)) for hours in (90, 30.1))
    for path in (old.path, old.record, newest.path, newest.record):
        path.touch()
    run, report = verify(server, inventory, tmp_path, etcd_backup_dir=folder)
    said = f"The newest backup of etcd is 30 hours old: {newest.path}"
    assert said in run.succeeded().text
    assert said in browser.evaluate(tmp_path / "verify.html", "page.body.innerText")
    assert (report["findings"], report["backup"]["age_seconds"] // 3600) == ([], 30)
    assert "npuops_etcd_backup_found 0.0" in (tmp_path / "being-read").read_text()
    taken = float(int(newest.taken.timestamp()))
    assert f"npuops_etcd_backup_timestamp_seconds {taken}" in (tmp_path / "verify.prom").read_text()


@pytest.mark.parametrize("count", [4, 1250])
def test_the_page_shows_trouble_first_and_markup_as_text(server, tmp_path, count):
    inventory = fleet(server, count)
    server.api.request("PATCH", "/api/v1/nodes/w1", {"metadata": {"labels": {"accelerator-type": None}}})
    status = {"nodeInfo": {"kubeletVersion": MARKUP}, "allocatable": {"huawei.com/Ascend910": "7"}}
    server.api.request("PATCH", "/api/v1/nodes/w2/status", {"status": status})
    inventory["atlas_800t_a2"]["hosts"]["<b>w0"] = {"npuops_node_name": "<i>absent"}

    run, report = verify(server, inventory, tmp_path)

    assert "on w1: The label accelerator-type=module-910b-8 is missing" in run.failed().text
    assert "on w2: The device plugin reports 1 of 8 chips unhealthy" in run.text
    assert report["counts"] == {"fault": 0, "drift": 2, "warning": 1}
    for width in (1200, 400):
        seen = browser.evaluate(tmp_path / "verify.html", LOOK, width)
        assert seen["title"].startswith("Not as planned")
        assert seen["first"] == "Needs attention"
        assert all(text in seen["text"] for text in (MARKUP[:-4], "<b>w0", "<i>absent"))
        assert (seen["foreign"], seen["fetched"], seen["overflow"], seen["squares"]) == (0, 0, 0, count + 1)
        assert seen["height"] < 2500


def test_an_api_that_does_not_answer_replaces_the_last_report(server, tmp_path):
    inventory = fleet(server, 4)
    verify(server, inventory, tmp_path, verify_fail_on="never")[0].succeeded()
    run, report = verify(server, inventory, tmp_path, npuops_kubeconfig=tmp_path / "absent.conf")
    assert "Not healthy: 1 fault" in run.failed().text
    assert "absent.conf" in report["findings"][0]["text"]


def test_an_unreachable_master_is_a_fault_and_the_rest_is_still_reported(server, tmp_path):
    server.add_nodes([node("m1", labels=labels.MASTER)])
    master = {"m1": {"ansible_host": "127.0.0.1", "ansible_port": free_port()}}
    run, report = verify(server, fleet(server, 4) | {"master": {"hosts": master}}, tmp_path)
    assert "FAULT host on m1: It could not be read" in run.failed().text
    assert len(report["workers"]) == 4


def test_the_verdict_follows_the_fleet_and_says_what_was_not_read(tmp_path):
    def set_ready(names, status):
        for name in names:
            conditions = {"status": {"conditions": [{"type": "Ready", "status": status}]}}
            server.api.request("PATCH", f"/api/v1/nodes/{name}/status", conditions)

    with ApiServer() as server:
        inventory = fleet(server, 20)
        silent = {"capacity": {"huawei.com/Ascend910": None}, "allocatable": {"huawei.com/Ascend910": None}}
        server.api.request("PATCH", "/api/v1/nodes/w4/status", {"status": silent})
        set_ready(["w0"], "Unknown")
        run, report = verify(server, inventory, tmp_path)
        assert "As planned, with warnings: 1 warning" in run.succeeded().text
        assert "the chips of 1 of 20 workers (w4)" in report["not_read"]
        seen = browser.evaluate(
            tmp_path / "verify.html", "[page.querySelector('header').className, page.body.innerText]"
        )
        assert seen[0] == "warning"
        assert "chips: 72 on the 9 that were read" in seen[1]
        assert "Not read: the API server and etcd" in seen[1]

        set_ready([f"w{number}" for number in range(20)], "False")
        run, report = verify(server, inventory, tmp_path)
        assert "FAULT fleet: 20 of 20 workers are not Ready" in run.failed().text
        assert report["verdict"] == "Not healthy"
        assert 'npuops_workers_not_ready{product="atlas_800t_a2"} 10.0' in (tmp_path / "verify.prom").read_text()
        assert sorted(path.name for path in tmp_path.iterdir()) == ["verify.html", "verify.json", "verify.prom"]


@pytest.mark.parametrize(("flag", "levels"), [("false", ["fault"]), ("true", [])])
def test_two_schedulers_need_an_election(server, tmp_path, flag, levels):
    inventory = fleet(server, 4)
    for namespace in ("default", "kube-system"):
        container = {"name": "scheduler", "image": "vc-scheduler:v1.9.0", "args": [f"--leader-elect={flag}"]}
        pod = {"metadata": {"name": flag, "labels": {"app": "volcano-scheduler"}}, "spec": {"containers": [container]}}
        server.api.request("POST", f"/api/v1/namespaces/{namespace}/pods", pod)
        server.api.request(
            "PATCH", f"/api/v1/namespaces/{namespace}/pods/{flag}/status", {"status": {"phase": "Running"}}
        )
    findings = verify(server, inventory, tmp_path)[1]["findings"]
    for namespace in ("default", "kube-system"):
        server.api.request("DELETE", f"/api/v1/namespaces/{namespace}/pods/{flag}")
    assert [finding["level"] for finding in findings if "leader election" in finding["text"]] == levels
