"""A cluster that version 1.0.0 has tuned, under today's code."""

import json

import pytest

from tests.full.control_plane import looking
from tests.lab.cluster import Lab
from tests.lab.release import first_release
from tests.lab.spec import MIXED

VARIABLES = {"npuops_cards": 10000, "volcano_sizing_stable_seconds": 2}


def state(lab):
    deployments = lab.api.get("/apis/apps/v1/deployments")["items"]
    return (
        looking.files(lab),
        looking.kubeadm_configuration(lab),
        {one["metadata"]["name"]: one["spec"] for one in deployments},
        [*lab.masters[0].path("/etc/kubernetes").glob("patches/*")],
    )


def test_its_values_stay_and_are_reverted_whole(tmp_path):
    with Lab(MIXED) as lab:
        old, before = first_release(lab.ansible), state(lab)
        if old is None:
            pytest.skip("this clone lacks the history")
        old.playbook("site.yml", variables=VARIABLES).succeeded()
        assert looking.flags(lab.masters[0], "kube-apiserver")["max-requests-inflight"] == "20000"

        lab.ansible.playbook("plan.yml", variables={**VARIABLES, "npuops_plan": tmp_path / "plan.json"}).succeeded()
        changes = json.loads((tmp_path / "plan.json").read_text())["changes"]
        print(*changes, sep="\n")
        # Only what 1.0.0 did not tune is added.
        assert {change["component"] for change in changes}.isdisjoint({*looking.COMPONENTS, "volcano-scheduler"})
        assert set(looking.CLIENTS) <= {change["component"] for change in changes}

        lab.ansible.playbook("revert.yml", variables=VARIABLES).succeeded()
        assert state(lab) == before
