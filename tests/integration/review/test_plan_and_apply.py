"""plan.yml and site.yml on a real API server, for the roles that need no master."""

import json
import random

import pytest

from tests.lab import ansible, settings, volcano
from tests.lab.apiserver import ApiServer, node

PRODUCTS = ("atlas_800t_a2", "atlas_310p", "atlas_800_full")
WORKERS = ("w1", "w2", "w3")


@pytest.fixture(scope="module")
def server():
    with ApiServer() as server:
        server.add_nodes(map(node, WORKERS))
        volcano.install(server.api, "upstream")
        yield server


@pytest.fixture
def run(server, tmp_path):
    def run(playbook, *arguments, groups=None, **variables):
        children = {name: {"hosts": dict.fromkeys(hosts)} for name, hosts in (groups or {PRODUCTS[0]: WORKERS}).items()}
        usual = {"npuops_kubeconfig": server.kubeconfig, "worker_labels_detect": False, "volcano_sizing_wait": False}
        inventory = {"all": {"vars": {**usual, "npuops_plan": run.plan, **variables}, "children": children}}
        return ansible.playbook(playbook, "--tags=worker_labels,volcano_sizing", *arguments, inventory=inventory)

    run.plan = tmp_path / "plan.json"
    return run


@pytest.mark.parametrize("seed", range(3))
def test_what_is_previewed_is_what_happens(server, run, seed):
    draw = random.Random(seed)
    groups = {}
    for name in WORKERS:
        groups.setdefault(draw.choice(PRODUCTS), []).append(name)
        server.api.request(
            "PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": {"rack": draw.choice(["a", None])}}}
        )
    variables = {
        "groups": groups,
        "npuops_cards": draw.choice([8, 1000, 10000]),
        "npuops_allow_restart": seed != 1,
        "worker_labels_extra": draw.choice([{}, {"pool": "x"}, {"pool": "y"}]),
        "volcano_sizing_scheduler_resources": {"requests": {"cpu": 500}} if seed == 2 else {},
        "volcano_sizing_controllers_flags": draw.choice([{}, {"worker-threads": 5}]),
    }
    before = settings.of_api(server.api)
    planned = run("plan.yml", **variables)
    assert settings.of_api(server.api) == before

    applied = run("site.yml", **variables)
    is_refused = bool(json.loads(run.plan.read_text())["refusals"])
    assert is_refused == (seed == 2) == (planned.returncode != 0) == (applied.returncode != 0)
    assert settings.promised(run.plan)
    assert settings.changed(before, settings.of_api(server.api)) == ({} if is_refused else settings.promised(run.plan))


def test_an_interrupted_run_goes_on_and_another_difference_is_named(server, run):
    variables = {"worker_labels_extra": {"row": "7"}, "volcano_sizing_controllers_flags": {"token": "open-sesame"}}
    run("plan.yml", **variables).succeeded()
    assert "sesame" not in run.plan.read_text() + run.plan.with_suffix(".md").read_text()
    server.api.request("PATCH", "/api/v1/nodes/w1", {"metadata": {"labels": {"row": "7"}}})
    before = settings.of_api(server.api)

    text = run("site.yml", volcano_sizing_controllers_flags={"token": "open-barley"}).failed().text
    assert "Node on w2, w3: label row would stay unset, and the plan makes it 7" in text
    assert "volcano-controllers: --token would become" in text
    assert "barley" not in text
    assert settings.of_api(server.api) == before

    assert "Next: ansible-playbook verify.yml -i" in run("site.yml", **variables).succeeded().text
    assert settings.of_api(server.api)["Node", "w3", "label row"] == "7"

    with ApiServer() as other:
        text = run("site.yml", npuops_kubeconfig=other.kubeconfig).failed().text
    assert f"The plan {run.plan} is for another cluster" in text


def test_a_misspelt_variable_stops_the_run(run):
    text = run("plan.yml", etcd_tunning_resources={}, etcd_data_dir="/data").failed().text
    assert "etcd_tunning_resources (set for w1) is not a variable" in text
    assert "the nearest is etcd_tuning_resources." in text
    assert not run.plan.exists()
