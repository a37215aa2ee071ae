"""Variables count as they do everywhere in Ansible, and no run reads another run's state."""

import json
import shutil

import pytest

from tests.lab import ansible
from tests.lab.labels import worker

ROLE = "npuops.cluster.worker_labels"
NODED = {"nodeDEnable": "on"}


def own_play(hosts="all", **keywords):
    return [{"hosts": hosts, "gather_facts": False, "roles": [ROLE], **keywords}]


def test_a_fact_cache_hides_no_problem_from_a_later_run(fleet):
    cache = {"ANSIBLE_CACHE_PLUGIN": "jsonfile", "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(fleet.folder / "facts")}
    controller = ansible.Controller(env=cache)
    fleet.add("npu1", "atlas_310p", hardware="atlas_310p")
    facts = {"hosts": "all", "gather_facts": False, "tasks": [{"npuops.cluster.npu_detect": {}}]}
    plays = [facts, {"ansible.builtin.import_playbook": "npuops.cluster.site"}]
    controller.playbook(plays, "--tags=worker_labels,untagged", inventory=fleet.inventory).succeeded()
    assert list((fleet.folder / "facts").iterdir())
    # In the same group, so that the work runs on the same host as before.
    fleet.add("npu2", "atlas_310p", hardware="atlas_310p", registered=False)
    assert "npu2: no Node is known" in controller.playbook("worker_labels.yml", inventory=fleet.inventory).failed().text


def test_a_play_variable_wins_even_if_it_equals_the_first_hosts_own(fleet):
    fleet.variables["worker_labels_detect"] = False
    fleet.add("first", "atlas_310p", worker_labels_noded="auto")
    fleet.add("second", "atlas_310p", worker_labels_noded=True)
    fleet.run(playbook=own_play(vars={"worker_labels_noded": "auto"})).succeeded()
    assert fleet.labels() == dict.fromkeys(["first", "second"], worker("atlas_310p"))


@pytest.mark.parametrize("form", ["import_playbook", "all", "localhost"])
def test_play_variables_decide_who_is_probed_and_how(fleet, form):
    wrong = {"worker_labels_sysfs_root": "/nowhere", "worker_labels_npu_smi": "/nowhere", "worker_labels_detect": False}
    for name in ("checked", "trusted"):
        fleet.add(name, "atlas_300t", hardware="atlas_310p", **wrong)
    variables = {
        "worker_labels_detect": "{{ inventory_hostname == 'checked' }}",
        "worker_labels_sysfs_root": f"{fleet.folder}/{{{{ inventory_hostname }}}}/sys",
    }
    imported = [{"ansible.builtin.import_playbook": ROLE, "vars": variables}]
    run = fleet.run(playbook=imported if form == "import_playbook" else own_play(form, vars=variables))
    assert "checked: conflict: it is declared as atlas_300t" in run.failed().text
    assert fleet.labels() == {"checked": {}, "trusted": worker("atlas_300t")}


def test_each_level_of_precedence_is_ansibles(fleet):
    """The labels must follow what Ansible itself gives a task on each host."""
    fleet.variables["worker_labels_detect"] = False
    for name in ("default", "group", "own", "filed", "fact", "included", "templated"):
        own = {"own": False, "filed": False, "fact": False, "templated": "{{ inventory_hostname != 'group' }}"}
        values = {"worker_labels_noded": own[name]} if name in own else {}
        fleet.add(name, "atlas_310p", *(["noded"] if name in ("group", "own") else []), **values)
    fleet.groups["noded"]["vars"] = {"worker_labels_noded": True}
    (fleet.folder / "host_vars").mkdir()
    for path in ("host_vars/filed.yml", "included.yml"):
        (fleet.folder / path).write_text("worker_labels_noded: true")
    inventory = fleet.folder / "inventory.yml"
    inventory.write_text(json.dumps(fleet.inventory))
    before = [
        {"ansible.builtin.set_fact": {"worker_labels_noded": True}, "when": "inventory_hostname == 'fact'"},
        {
            "ansible.builtin.include_vars": str(fleet.folder / "included.yml"),
            "when": "inventory_hostname == 'included'",
        },
    ]
    show = [{"ansible.builtin.debug": {"msg": "{{ inventory_hostname }} has {{ worker_labels_noded }}"}}]
    for variables, expected in (
        ({}, {"group", "filed", "fact", "included", "templated"}),
        ({"worker_labels_noded": False}, {"fact", "included"}),
    ):
        run = fleet.run(
            playbook=own_play(vars=variables, pre_tasks=before, tasks=show), inventory=inventory
        ).succeeded()
        labelled = {name for name, labels in fleet.labels().items() if "nodeDEnable" in labels}
        assert labelled == {name for name in fleet.labels() if f"{name} has True" in run.text} == expected


@pytest.mark.parametrize("name", ["worker_labels_detect", "npuops_node_name"])
def test_an_undefined_name_is_reported_with_its_host_and_variable(fleet, name):
    fleet.variables["worker_labels_detect"] = False
    fleet.add("sound", "atlas_310p")
    fleet.add("odd", "atlas_310p", **{name: "{{ nobody_set_this }}"})
    text = fleet.run().failed().text
    assert f"odd: {name} cannot be read" in text
    assert "nobody_set_this" in text
    assert fleet.labels() == {"sound": {}, "odd": {}}


def test_vars_folders_beside_a_clones_playbooks_count(fleet):
    clone = fleet.folder / "clone"
    shutil.copytree(ansible.REPOSITORY, clone, symlinks=True, ignore=shutil.ignore_patterns(".*", "tests", "docs"))
    kubeconfig = fleet.variables.pop("npuops_kubeconfig")
    fleet.add("by-group", "atlas_310p")
    fleet.add("by-inventory", "atlas_310p", worker_labels_noded=False)
    fleet.add("by-host", "atlas_310p", worker_labels_noded=False)
    fleet.add("probed", "atlas_310p", hardware="atlas_310p")
    fleet.groups["atlas_310p"]["vars"] = {"worker_labels_noded": False}
    for name, text in {
        "group_vars/all/main.yml": f"npuops_kubeconfig: {kubeconfig}\nworker_labels_detect: false",
        "group_vars/atlas_310p.yml": "worker_labels_noded: true",
        "host_vars/by-host.yml": "worker_labels_noded: true",
        "host_vars/probed.yml": "worker_labels_detect: true",
    }.items():
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text(text)

    # From another folder, so that the clone's ansible.cfg has no part in it.
    controller = ansible.Controller(fleet.inventory, cwd=fleet.folder)
    run = controller.playbook(clone / "site.yml", "--tags=worker_labels").succeeded()
    right = worker("atlas_310p")
    assert fleet.labels() == dict.fromkeys(["by-group", "by-host", "probed"], right | NODED) | {"by-inventory": right}
    assert set(run.recap) == {"by-group", "probed"}


def test_one_host_at_a_time_ends_as_site_yml_does(fleet):
    fleet.add("mistaken", "atlas_300t", hardware="atlas_300i")
    fleet.add("declared", "atlas_310p", hardware="atlas_310p")
    fleet.add("detected", hardware="atlas_300i")
    fleet.add("gpu", hardware="atlas_300i", labels={"accelerator": "nvidia"})
    ending = (
        fleet.run(playbook=own_play(serial=1, order="reverse_inventory"))
        .failed()
        .text.rpartition("Needs attention:")[2]
    )
    assert "mistaken: conflict" in ending
    assert "gpu: conflict" in ending
    labels = fleet.labels()
    assert (labels["declared"], labels["detected"]) == (worker("atlas_310p"), worker("atlas_300i"))
    assert fleet.run("--tags=worker_labels", playbook="site.yml").failed().changed == 0
    assert fleet.labels() == labels


def test_a_problem_is_not_lost_when_the_last_batch_skips_the_role(fleet):
    fleet.add("mistaken", "atlas_300t", hardware="atlas_300i")
    fleet.add("skipped", "atlas_310p")
    task = {"ansible.builtin.include_role": {"name": ROLE}, "when": "inventory_hostname != 'skipped'"}
    assert "mistaken: conflict" in fleet.run(playbook=own_play(serial=1, roles=[], tasks=[task])).failed().text


@pytest.mark.parametrize("above", [{}, {"vars": {"worker_labels_npu_smi": "play"}}])
def test_another_hosts_variable_is_what_ansible_gives_that_host(tmp_path, above):
    name = "worker_labels_npu_smi"
    for folder, owner in (("group_vars", "rack"), ("host_vars", "in_file")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{owner}.yml").write_text(f"{name}: {folder}")
    hosts = {"plain": {}, "inline": {name: "inline"}, "in_file": {name: "inline"}, "set": {}, "in_rack": {}}
    hosts["templated"] = {name: "{{ inventory_hostname }}"}
    groups = {"worker": {"hosts": hosts, "vars": {name: "group"}}, "rack": {"hosts": {"in_rack": {}}}}
    (tmp_path / "hosts.yml").write_text(json.dumps(groups))
    ours = "(plan.probes | selectattr('host', '==', inventory_hostname) | first).npu_smi"
    tasks = [
        {"set_fact": {name: "fact"}, "when": "inventory_hostname == 'set'"},
        {"npuops.cluster.probe_plan": {"scope": "inventory"}, "run_once": True, "register": "plan"},
        {"assert": {"that": f"{ours} == {name}"}},
    ]
    play = {"hosts": "worker", "gather_facts": False, "tasks": tasks, **above}
    assert ansible.playbook([play], inventory=tmp_path / "hosts.yml").succeeded().recap.keys() == hosts.keys()
