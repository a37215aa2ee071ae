"""On one real cluster, under one seeded set of variables after another: what is previewed is what happens."""

import json
import random

import pytest
import yaml

from tests.full.control_plane import looking
from tests.lab import settings
from tests.lab.cluster import Lab
from tests.lab.spec import Machine, Spec


@pytest.fixture(scope="module")
def cluster():
    with Lab(Spec(masters=(Machine("master1", cores=64),), volcano=True)) as lab:
        yield lab


def everything(lab):
    found = settings.of_api(lab.api)
    for (host, file), text in looking.files(lab).items():
        found |= settings.of_pod(file.removesuffix(".yaml"), host, yaml.safe_load(text))
    return found


@pytest.mark.parametrize(("seed", "cards"), [(0, 10000), (1, 5000), (2, 1000)])
def test_what_is_previewed_is_what_happens(cluster, tmp_path, seed, cards):
    draw, plan = random.Random(seed), tmp_path / "plan.json"
    variables = {
        "npuops_cards": cards,
        "npuops_reserve": {"cpu": draw.choice([1, 10, 20])},
        "master_tuning_flags": {"event-ttl": "2h"} if seed == 0 else {},
        "master_tuning_scheduler_flags": draw.choice([{"v": 1}, {"kube-api-qps": 70}]),
        "etcd_tuning_flags": {"snapshot-cont": 1} if seed == 1 else {},
        "volcano_sizing_stable_seconds": 2,
    }
    before = everything(cluster)
    planned = cluster.ansible.playbook("plan.yml", variables={**variables, "npuops_plan": plan})
    assert everything(cluster) == before

    applied = cluster.ansible.playbook("site.yml", variables=variables)
    refusals = json.loads(plan.read_text())["refusals"]
    assert bool(refusals) == (seed == 1) == (planned.returncode != 0) == (applied.returncode != 0)
    assert all(refusal in applied.text for refusal in refusals)
    assert settings.changed(before, everything(cluster)) == ({} if refusals else settings.promised(plan))


def test_a_smaller_size_and_a_removed_override_have_reached_the_processes_and_kubeadm(cluster):
    flags = looking.flags(cluster.masters[0], "kube-apiserver")
    assert not flags.keys() & {"event-ttl", "max-requests-inflight", "watch-cache"}
    assert looking.cpu_request(cluster.masters[0], "kube-apiserver") == "2500m"
    kept = [argument["name"] for argument in looking.kubeadm_configuration(cluster)["apiServer"]["extraArgs"]]
    assert not {"event-ttl", "max-requests-inflight"} & set(kept)
