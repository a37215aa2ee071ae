"""The job benchmark reads the right settings, stops its clock at the right event, and refuses bad variables."""

import random

import pytest

from tests.lab.job_cluster import count_rejected
from tests.lab.job_rows import Row, choose, table
from tests.lab.job_runs import Pods, Step
from tests.lab.job_settings import Applied, Options, options_of, shipped
from tests.lab.spec import LabError


def pod(**container):
    return {"spec": {"containers": [container]}}


def event(kind, uid, node=None):
    return {"type": kind, "object": {"metadata": {"uid": uid}, "spec": {"nodeName": node} if node else {}}}


@pytest.fixture
def volcano(tmp_path):
    for name in ("vc-scheduler", "vc-controller-manager", "jobs.yaml"):
        (tmp_path / name).touch()
    return tmp_path


def test_only_flags_inside_a_shell_string_reach_the_program():
    shell = pod(command=["/bin/ash"], args=["-c", "umask 027;/vc --kube-api-qps=800 -v=4 2>&1", "--kube-api-burst=9"])
    assert options_of(shell).flags == ["--kube-api-qps=800", "-v=4"]


def test_what_was_added_to_a_static_pod_leaves_out_its_own_paths():
    before = pod(command=["etcd", "--data-dir=/var/lib/etcd", "--quota=1"], env=[{"name": "A", "value": "1"}])
    env = [{"name": "A", "value": "1"}, {"name": "GOGC", "value": "400"}, {"name": "B", "valueFrom": {}}]
    after = pod(command=["etcd", "--data-dir=/var/lib/etcd", "--quota=2"], env=env)
    assert options_of(after).added_to(options_of(before)) == Options(["--quota=2"], {"GOGC": "400"})


def test_the_baselines_have_the_rates_that_volcano_ships_with():
    assert {"--kube-api-qps=800", "--kube-api-burst=800"} <= set(shipped("vendor")["vc-controller-manager"].flags)
    assert not [flag for flag in shipped("upstream")["vc-controller-manager"].flags if "kube-api" in flag]


def test_kept_settings_read_back_the_same():
    applied = Applied(80, {"etcd": Options(["--a=1"], {"B": "2"})}, {"vendor": shipped("vendor")})
    assert Applied.loads(applied.dumps()) == applied


@pytest.mark.parametrize("seed", range(20))
def test_a_restart_ends_with_its_last_event_in_any_order(seed):
    lives = [[event("MODIFIED", f"old{n}", "npu"), event("DELETED", f"old{n}", "npu")] for n in range(3)]
    pods = Pods([life[0]["object"] for life in lives])
    lives += [[event("ADDED", f"new{n}"), event("MODIFIED", f"new{n}", "npu")] for n in range(3)]
    choice = random.Random(seed).choice
    while unfinished := [life for life in lives if life]:
        assert not pods.are(3)
        pods.note(choice(unfinished).pop(0))
    assert pods.are(3)


def test_a_deletion_ends_when_no_pod_is_left():
    pods = Pods([event("ADDED", "old", "npu")["object"]])
    assert not pods.are(0)
    pods.note(event("DELETED", "old", "npu"))
    assert pods.are(0)


def test_only_answers_of_429_count_as_rejected():
    metrics = (
        'apiserver_request_total{code="201",resource="pods"} 7\n'
        'apiserver_request_total{code="429",resource="pods",subresource="binding"} 1.2e+03\n'
        'apiserver_request_total{code="429",resource="events"} 3\n'
        'apiserver_request_terminations_total{code="429",resource="events"} 3\n'
    )
    assert count_rejected(metrics) == 1203


def test_without_volcano_the_batch_job_runs_at_full_size():
    choice = choose({})
    assert (choice.pods, choice.cards) == (1250, 10000)
    assert list(map(str, choice.rows)) == ["batch/stock", "batch/vendor", "batch/site"]


def test_variables_pick_the_size_and_the_rows(volcano):
    choice = choose({"JOBS_VOLCANO": str(volcano), "JOBS_PODS": "625", "JOBS_ROWS": "*/site,upstream/vendor"})
    assert (choice.pods, choice.cards) == (625, 5000)
    assert list(map(str, choice.rows)) == ["batch/site", "upstream/vendor", "upstream/site", "mindcluster/site"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"JOBS_PODS": "0"}, "JOBS_PODS is '0'"),
        ({"JOBS_CARDS": "10,000"}, "JOBS_CARDS is '10,000'"),
        ({"JOBS_ROWS": "batch/*,upstream/*"}, "Set JOBS_VOLCANO"),
    ],
)
def test_bad_variables_are_refused(variables, message):
    with pytest.raises(LabError, match=message):
        choose(variables)


def test_a_directory_without_the_crds_is_refused(volcano):
    (volcano / "jobs.yaml").unlink()
    with pytest.raises(LabError, match=r"lacks \*\.yaml"):
        choose({"JOBS_VOLCANO": str(volcano)})


def test_the_table_compares_site_with_the_vendors_table():
    results = {
        Row("batch", "stock"): {"start": Step(90, 5, {}), "delete": Step(90, 2, {})},
        Row("batch", "vendor"): {"start": Step(60, 0, {}), "delete": Step(30, 0, {})},
        Row("batch", "site"): {"start": Step(4, 0, {}), "delete": Step(6, 0, {})},
    }
    _heading, stock, _vendor, _site, ratios = (line.split() for line in table(results))
    assert stock == ["batch/stock", "90.0", "90.0", "180.0", "7"]
    assert ratios[2:] == ["15.0x", "5.0x", "9.0x"]
