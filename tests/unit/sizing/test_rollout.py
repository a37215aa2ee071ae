import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._rollout.rollout import refusal_of


def pod(phase, **status):
    return {"metadata": {"name": "scheduler-x"}, "status": {"phase": phase, **status}}


STALE_LABELS = pod("Failed", reason="NodeAffinity", message="Pod was rejected: Predicate NodeAffinity failed")
STARTED = [{"name": "main", "containerID": "containerd://1"}]


def test_a_kubelet_that_has_not_seen_a_new_label_gets_longer_than_one_with_no_room():
    stale, full = (
        refusal_of([refused, pod("Pending")]) for refused in (STALE_LABELS, pod("Failed", reason="OutOfcpu"))
    )
    assert stale.patience > 60 > full.patience > 0
    assert full.text == "scheduler-x was refused by its kubelet: OutOfcpu"


@pytest.mark.parametrize(
    "pods",
    [
        [STALE_LABELS, pod("Pending", containerStatuses=[{"name": "main"}])],
        [STALE_LABELS, pod("Running", containerStatuses=STARTED)],
        [pod("Failed", reason="Evicted", containerStatuses=STARTED)],
    ],
)
def test_no_refusal_once_a_pod_has_been_let_in(pods):
    assert refusal_of(pods) is None
