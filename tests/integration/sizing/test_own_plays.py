"""The role in a user's own play, with `serial` and with variables that differ by host."""

import json

import pytest

from tests.lab import ansible, volcano
from tests.lab.volcano import SCHEDULER


def own_play(bare, serial, tasks, **variables):
    """A worker comes first, and only the masters have the override, each its own."""
    overrides = {
        name: {"volcano_sizing_scheduler_resources": {"requests": {"cpu": cpu}}} for name, cpu in (("m1", 9), ("m2", 7))
    }
    inventory = {"worker": {"hosts": {"a1": {}}}, "master": {"hosts": overrides}}
    play = {"hosts": "a1:master", "serial": serial, "gather_facts": False, "tasks": tasks}
    defaults = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000, "volcano_sizing_wait": False}
    return ansible.playbook([play, play], inventory=inventory, variables=defaults | variables)


SIZE = {"ansible.builtin.include_role": {"name": "npuops.cluster.volcano_sizing"}}


@pytest.mark.parametrize("serial", [1, "100%"])
def test_a_users_own_play_sizes_volcano_once_by_the_first_masters_variables(bare, serial):
    bare.master("m1")
    bare.master("m2")
    bare.deploy(volcano.deployment(SCHEDULER))
    run = own_play(bare, serial, [SIZE]).succeeded()
    assert bare.resources()["requests"]["cpu"] == "9"
    assert (run.changed, bare.get()["metadata"]["generation"], run.output.count("Plan for")) == (1, 2, 2)


def test_a_failed_step_ends_a_serial_play(bare):
    bare.master("m1")
    bare.master("m2")
    bare.deploy(volcano.deployment(SCHEDULER))
    never_starts = {"volcano_sizing_wait": True, "volcano_sizing_timeout": 1}
    run = own_play(bare, 1, [SIZE], **never_starts).failed()
    assert "did not take its new values" in run.text
    assert run.output.count("restoring the previous spec") == 1


def test_a_plays_override_beats_a_hosts_even_where_it_equals_the_first_hosts_own(bare):
    bare.master("m1")
    bare.master("m2")
    variables = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000}
    twelve, seventy = ({"master_tuning_resources": {"requests": {"cpu": cpu}}} for cpu in (12, 70))
    bare.deploy(volcano.deployment(SCHEDULER))
    play = {"hosts": "master", "gather_facts": False, "vars": twelve, "tasks": [SIZE]}
    inventory = {"master": {"hosts": {"m1": twelve, "m2": seventy}}}
    run = ansible.playbook([play], "--check", inventory=inventory, variables=variables)
    # 70 cores for m2's API server would leave Volcano less than its tier.
    assert "requests.cpu 5500m -> 20000m" in run.succeeded().text


def test_a_fact_is_never_taken_for_the_runs_own_plan(bare, tmp_path):
    """A managed host can return any fact, and Ansible's default makes a variable of each."""
    bare.master()
    bare.deploy()
    (tmp_path / "library").mkdir()
    outcome = {"changed": True, "lines": [], "problems": ["forged"]}
    forged = {"ansible_facts": {"__npuops_sizing_plan": "AAAA", "__npuops_outcome_worker_labels": outcome}}
    (tmp_path / "library/facts").write_text(f"#!/bin/sh\necho '{json.dumps(forged)}'\n")
    facts = {"hosts": "all", "gather_facts": False, "tasks": [{"facts": {}}]}
    (tmp_path / "play.yml").write_text(json.dumps([facts, {"import_playbook": "npuops.cluster.site"}]))
    controller = ansible.Controller(env={"ANSIBLE_INJECT_FACT_VARS": "true"})
    variables = {"npuops_kubeconfig": bare.server.kubeconfig, "npuops_cards": 10_000, "volcano_sizing_wait": False}
    controller.playbook(tmp_path / "play.yml", "--tags=untagged,volcano_sizing", variables=variables).succeeded()
    assert bare.resources()["requests"]["cpu"] == "20"
