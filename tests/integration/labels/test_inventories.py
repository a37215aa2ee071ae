"""Inventories as people write them, and as the survey writes them."""

import socket

import pytest
import yaml

from tests.lab import ansible
from tests.lab.apiserver import node
from tests.lab.labels import MASTER, worker

INVENTORIES = {
    "ranges.ini": "[master]\ncp1\n\n[atlas_800t_a2]\nnpu[01:02]\n",
    "full-names.ini": "[master]\nCP1.Site.Example\n[atlas_800t_a2]\nNPU01.site.example:2222\nnpu02.site.example.\n",
    "addresses.yml": """
        master:
          hosts: {192.0.2.10: }
        worker:
          children:
            atlas_800t_a2:
              hosts:
                192.0.2.11:
                second: {ansible_host: "2001:DB8:0:0::12"}
    """,
}
ASCEND_DEPLOYER = """\
[hccn]
[hccn:vars]
gateways=""

[master]
192.0.2.10 ansible_ssh_user="root" set_hostname="cp1" k8s_api_server_ip=192.0.2.10 kube_interface=eth0

[worker]
192.0.2.21 ansible_ssh_user="root" set_hostname="npu01"
192.0.2.22 ansible_ssh_user="root" set_hostname="npu02"

[npu_node]
[other_build_image]

[all:vars]
SCALE="false"
RUNNER_IP=""
"""


@pytest.fixture
def nodes(fleet):
    addresses = {"cp1": "192.0.2.10", "npu01": "192.0.2.11", "npu02.site.example": "2001:db8::12"}
    fleet.server.add_nodes(node(name, address=address) for name, address in addresses.items())
    return dict.fromkeys(addresses, worker("atlas_800t_a2")) | {"cp1": MASTER}


@pytest.mark.parametrize("name", INVENTORIES)
def test_every_spelling_gives_the_same_labels(fleet, nodes, name):
    path = fleet.folder / name
    path.write_text(INVENTORIES[name])
    fleet.run(inventory=path, worker_labels_detect=False, ansible_connection="local", **fleet.variables).succeeded()
    assert fleet.labels() == nodes


def test_a_master_is_found_by_the_name_that_it_gives_for_itself(fleet):
    fleet.add("alias", "master", hardware="atlas_300i", registered=False)
    fleet.server.add_nodes([node(socket.gethostname().lower())])
    fleet.run().succeeded()
    assert list(fleet.labels().values()) == [MASTER]


def test_an_inventory_that_ansible_cannot_parse_is_an_error(fleet):
    path = fleet.folder / "tabs.yml"
    path.write_text("worker:\n\thosts:\n\t\tnpu01:\n")
    assert "parse" in fleet.run(inventory=path, **fleet.variables).failed().text


def test_an_ascend_deployer_inventory_works_unchanged(fleet, nodes):
    fleet.add("any", hardware="atlas_900_a2_pod", registered=False)
    path = fleet.folder / "inventory_file"
    path.write_text(ASCEND_DEPLOYER)
    # Extra variables keep every connection on this machine.
    stand_in = fleet.groups["worker"]["hosts"]["any"]
    fleet.run(inventory=path, ansible_become=False, **stand_in, **fleet.variables).succeeded()
    assert fleet.labels() == nodes


def test_the_survey_writes_an_inventory_that_labels_the_fleet(fleet):
    fleet.add("master1", "master")
    fleet.add("007", hardware="atlas_900_a3_superpod", ansible_password="not-for-the-survey")
    fleet.add("cards", hardware="atlas_310p")
    fleet.add("half", hardware="atlas_800_half")
    fleet.add("mistaken", "atlas_300t", hardware="atlas_300i")
    fleet.add("away")
    path = fleet.folder / "surveyed.yml"

    fleet.run(playbook="survey.yml", npuops_survey_file=str(path)).succeeded()
    text = path.read_text()
    groups = yaml.safe_load(text)["all"]["children"]
    assert set(groups.pop("worker")["children"]) == set(groups) - {"master"}
    assert {name: set(group["hosts"]) for name, group in groups.items()} == {
        "master": {"master1"},
        "atlas_900_a3_superpod": {"007"},
        "atlas_310p": {"cards"},
        "atlas_300t": {"mistaken"},
        "npu_unsettled": {"half", "away"},
    }
    assert '# Put it in one of these groups: atlas_800_full, atlas_800_half.\n        "half":' in text
    assert "# conflict: it is declared as atlas_300t" in text
    assert "not-for-the-survey" not in text

    fleet.run("--limit", "007,cards", inventory=path, worker_labels_detect=False, **fleet.variables).succeeded()
    assert {name: labels for name, labels in fleet.labels().items() if labels} == {
        "007": worker("atlas_900_a3_superpod"),
        "cards": worker("atlas_310p"),
    }


def test_the_survey_loses_no_file(fleet):
    fleet.add("cards", "servers", hardware="atlas_310p")
    path = fleet.folder / "surveyed.yml"

    def survey(*arguments):
        return fleet.run(*arguments, playbook="survey.yml", npuops_survey_file=str(path))

    path.write_text("mine")
    assert "exists and is not a survey's" in survey().failed().text
    path.unlink()
    assert survey("--check").succeeded().changed == 1
    assert not path.exists()
    survey().succeeded()
    assert survey().succeeded().changed == 0
    edited = path.read_text().replace("atlas_310p", "atlas_200i_soc_a1")
    path.write_text(edited)
    survey().succeeded()
    assert [backup.read_text() for backup in fleet.folder.glob("surveyed.yml.*~")] == [edited]


@pytest.mark.parametrize(("example", "workers"), [("small.yml", 5), ("10000-cards.yml", 1250)])
def test_the_examples_are_sound(example, workers):
    count = {"that": f"query('npuops.cluster.targets', 'workers') | length == {workers}"}
    tasks = [{"npuops.cluster.inventory_check": {}}, {"ansible.builtin.assert": count, "run_once": True}]
    run = ansible.playbook(
        [{"hosts": "all", "gather_facts": False, "tasks": tasks}], inventory=ansible.REPOSITORY / "inventory" / example
    )
    assert "WARNING" not in run.succeeded().output


@pytest.mark.parametrize("in_a_file", [False, True])
def test_detection_can_be_switched_by_group_and_by_host(fleet, in_a_file):
    for name in ("plain", "off1", "off2", "own", "filed", "templated1", "templated2"):
        group = {"off": "off", "own": "off", "fil": "off", "tem": "templated"}.get(name[:3], "worker")
        fleet.add(name, "atlas_300i", group, **({"worker_labels_detect": "yes"} if name == "own" else {}))
    fleet.groups["off"]["vars"] = {"worker_labels_detect": False}
    fleet.groups["templated"]["vars"] = {"worker_labels_detect": "{{ inventory_hostname == 'templated2' }}"}
    path = fleet.folder / "inventory.yml"
    path.write_text(yaml.safe_dump(fleet.inventory))
    if in_a_file:
        (fleet.folder / "host_vars").mkdir()
        (fleet.folder / "host_vars/filed.yml").write_text("worker_labels_detect: true")

    run = fleet.run(inventory=path).succeeded()
    contacted = {name for name, counts in run.recap.items() if counts["ignored"]}
    assert contacted == {"plain", "own", "templated2"} | ({"filed"} if in_a_file else set())
    assert list(fleet.labels().values()) == [worker("atlas_300i")] * 7
