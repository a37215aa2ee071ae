"""The steps of "Add a component" in docs/contributing.md, followed in a copy of the collection."""

import json

import yaml

from tests.lab import ansible, packaging, volcano

ROW = """
ROWS += (
    DeploymentRow(
        name="queue",
        role="mindcluster_sizing",
        prefix="mindcluster_sizing_queue",
        apps=("queue",),
        programs=("queue",),
        pause="jobs wait",
        optional=True,
        millicores=(100, 200, 300, 4500, 5000),
        memory=(GI, GI, GI, 2 * GI, 4 * GI),
        rate=Rate("queue", default=(5, 10), by_tier=_RATES),
    ),
)
"""
INVENTORY = {"atlas_310p": {"hosts": {"m1": {"worker_labels_detect": False}}}}
VARIABLES = ("mindcluster_sizing_queue_flags", "mindcluster_sizing_queue_resources")


def with_a_new_row(folder):
    clone = packaging.clone(folder, leave_out=("tests/",))
    table, role = clone / "plugins/plugin_utils/_components/deployments.py", clone / "roles/mindcluster_sizing"
    table.write_text(table.read_text() + ROW)
    with (role / "defaults/main.yml").open("a") as defaults:
        defaults.writelines(f"{name}: {{}}\n" for name in VARIABLES)
    specs = yaml.safe_load((role / "meta/argument_specs.yml").read_text())
    specs["argument_specs"]["main"]["options"] |= {name: {"type": "dict", "default": {}} for name in VARIABLES}
    (role / "meta/argument_specs.yml").write_text(json.dumps(specs))
    return ansible.Controller(cwd=clone)


def test_a_row_and_its_variables_are_enough_to_plan_apply_verify_and_revert(bare, tmp_path):
    controller, path = with_a_new_row(tmp_path / "clone"), volcano.deployments_beside(volcano.CLUSTERD)
    bare.master()
    text = json.dumps(volcano.deployment(volcano.CLUSTERD)).replace("clusterd", "queue")
    bare.api.request("POST", path, json.loads(text))
    before = bare.api.get(f"{path}/queue")["spec"]
    variables = {
        "npuops_kubeconfig": bare.server.kubeconfig,
        "npuops_cards": 10_000,
        "npuops_plan": tmp_path / "plan.json",
        "verify_report_dir": tmp_path,
        "mindcluster_sizing_wait": False,
        "mindcluster_sizing_queue_flags": {"logLevel": 2},
    }

    def run(playbook, *arguments):
        return controller.playbook(playbook, *arguments, inventory=INVENTORY, variables=variables)

    assert "requests.cpu is 1000m, and should be 4500m" in run("verify.yml").failed().text
    run("plan.yml", "--tags=mindcluster_sizing").succeeded()
    assert {change["component"] for change in json.loads((tmp_path / "plan.json").read_text())["changes"]} == {"queue"}
    run("site.yml", "--tags=mindcluster_sizing").succeeded()
    tuned = bare.api.get(f"{path}/queue")
    assert volcano.resources_of(tuned)["requests"] == {"cpu": "4500m", "memory": "2Gi"}
    # The untuned API server's seats hold the rate to 100.
    assert all(flag in json.dumps(tuned["spec"]) for flag in ("kube-api-qps=100", "logLevel=2"))
    run("revert.yml", "--tags=mindcluster_sizing").succeeded()
    assert bare.api.get(f"{path}/queue")["spec"]["template"] == before["template"]
