import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.cgroup import Cgroup, read_v2
from ansible_collections.npuops.cluster.plugins.module_utils._load.containers import container_id
from ansible_collections.npuops.cluster.plugins.module_utils._load.metrics import samples
from ansible_collections.npuops.cluster.plugins.module_utils._load.rejections import count_rejections
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.manifest import Manifest
from ansible_collections.npuops.cluster.plugins.plugin_utils._report import cpu, etcd, static_pods
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.page import render_page
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.report import (
    Budget,
    Finding,
    Member,
    Report,
    Setting,
    Usage,
    Worker,
    merged,
)
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.terminal import render_text
from hypothesis import given
from hypothesis import strategies as st

ID = "0123456789abcdef" * 4
GI = 1024**3
MANIFEST = Manifest("""
kind: Pod
metadata: {name: etcd}
spec:
  containers:
    - name: etcd
      command: [etcd, --name=$(NODE), --quota-backend-bytes=8, --initial-cluster-token=new-secret]
      resources: {requests: {cpu: 35}, limits: {memory: 1000M}}
""")


@pytest.mark.parametrize(
    ("membership", "expected"),
    [
        (f"4:memory:/kubepods/burstable/pod1-2/{ID}\n3:cpu:/kubepods/burstable/pod1-2/{ID}\n", ID),
        (f"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1.slice/cri-containerd-{ID}.scope\n", ID),
        (f"0::/kubepods.slice/kubepods-pod1.slice/docker-{ID}.scope\n", ID),
        (f"0::/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:{ID}\n", ID),
        (f"0::/kubepods.slice/kubepods-pod1.slice/crio-{ID}.scope/container\n", ID),
        (f"0::/kubepods.slice/kubepods-pod1.slice/crio-conmon-{ID}.scope\n", None),
        (f"0::/system.slice/docker-{ID}.scope\n", None),
    ],
)
def test_a_process_is_traced_to_its_container(membership, expected):
    assert container_id(membership) == expected


def test_overlapping_counters_of_rejection_are_not_added_up():
    metrics = """
# HELP apiserver_request_total Counter
apiserver_request_total{code="200",verb="GET"} 1.5e+06
apiserver_request_total{code="201",verb="POST"} 7
apiserver_request_total_other 9
apiserver_request_terminations_total{code="504",verb="GET"} 100
apiserver_request_terminations_total{code="429",verb="GET"} 12
apiserver_flowcontrol_rejected_requests_total{flow_schema="a",reason="queue-full"} 10
apiserver_flowcontrol_rejected_requests_total{flow_schema="a",reason="time-out"} 2
apiserver_flowcontrol_rejected_requests_total{flow_schema="a",reason="cancelled"} 50
"""
    assert count_rejections(metrics.splitlines()) == {"served": 1_500_007, "rejected": 12}
    assert count_rejections(['apiserver_dropped_requests_total{requestKind="mutating"} 3\n'])["rejected"] == 0


@given(st.text('ab"\\{}, =', max_size=12), st.integers(0, 10**12), st.sampled_from(["", " 1700000000000"]))
def test_a_label_may_hold_anything(text, value, timestamp):
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    (sample,) = samples([f'm{{odd="{escaped}",pod="p"}} {value}{timestamp}'], ["m"])
    assert (sample.labels["pod"], sample.value) == ("p", value)


@pytest.mark.parametrize(
    ("throttled", "periods", "named"), [(0, 0, False), (9, 10, False), (40, 1000, False), (50, 1000, True)]
)
def test_throttling_on_cgroup_v2_is_named_once_it_is_more_than_a_blip(tmp_path, throttled, periods, named):
    stat = f"usage_usec 1\nnr_periods {periods}\nnr_throttled {throttled}\n"
    for name, text in {"cpu.max": "550000 100000", "memory.max": "max", "cpu.weight": "215", "cpu.stat": stat}.items():
        (tmp_path / name).write_text(text)
    texts = [finding.text for finding in cpu.throttling("volcano-scheduler", "m1", read_v2(tmp_path))]
    assert ["limit of 5.5 cores in 5% of 1,000 periods" in text for text in texts] == [True] * named


def drift(flags=(), **cgroup):
    running = {"name": "m1", "quota-backend-bytes": "8", "initial-cluster-token": "new-secret", **dict(flags)}
    process = {"flags": running, "cgroup": {"cpu_weight": 1367, "memory_limit": 999_997_440, **cgroup}}
    return " ".join(finding.text for finding in static_pods.process_drift("m1", "etcd", MANIFEST, process))


def test_a_process_is_compared_with_its_manifest():
    assert drift() == drift(cpu_weight=1813) == ""
    assert "cpu.weight 10, which is not a request of 35000m" in drift(cpu_weight=10)
    assert "cpu limit is 2000m, not none" in drift(cpu_limit_millicores=2000)
    assert "--debug is true in the process and not set in the file" in drift({"debug": "true"})
    assert "secret" not in drift({"initial-cluster-token": "old-secret"})
    assert [finding.level for finding in static_pods.process_drift("m1", "etcd", MANIFEST, None)] == ["fault"]


def test_etcd_near_its_quota_down_or_under_alarm():
    member = {"state": "healthy", "leader": False, "version": "3.5.16", "quota": 8 * GI, "in_use": 2 * GI}
    members = [
        {**member, "name": "a", "size_before": 7 * GI},
        {**member, "name": "b", "size_before": 7 * GI, "quota": None},
        {**member, "name": "c", "state": "down", "size_before": None, "in_use": None, "quota": None},
    ]
    found = merged(etcd.etcd_findings({"members": members, "alarms": ["NOSPACE"]}))
    assert [(finding.level, finding.where) for finding in found] == [
        ("fault", ()),
        ("fault", ("c",)),
        ("warning", ("a",)),
    ]
    assert "88% of its quota, and a defrag would free 5.0 GiB" in found[-1].text


def report_of(text):
    return Report(
        text,
        server=text,
        findings=[Finding("drift", text, text, (text,) * count) for count in range(15)],
        notes=[text],
        masters=[Budget(text, 0, 0, [Usage("etcd", 1, 2, 0.5, 3, None, None)], 1, 1)],
        etcd=[Member(text, text, True, text, 5, 1, None), Member(text, "down", False, None, None, None, None)],
        workers=[Worker(text, text, None, None, 0, 0, text, text, text)],
        plan=[Setting(*[text] * 6)],
    )


@given(st.text("<>\"'&/a \x1b\r", min_size=1, max_size=10))
def test_no_text_from_the_cluster_becomes_markup_or_a_terminal_code(text):
    plain, odd = render_page(report_of("x")), render_page(report_of(text))
    assert [odd.count(mark) for mark in '<>"'] == [plain.count(mark) for mark in '<>"']
    assert not {"\x1b", "\r"} & set(render_text(report_of(text)))


def test_a_list_in_the_plan_may_break_at_its_commas_and_is_still_text():
    assert "&lt;a&gt;,<wbr>b" in render_page(report_of("<a>,b"))


def test_a_limit_that_was_not_measured_is_not_shown_as_harmless():
    assert "not read" in render_text(report_of("x"))
    assert not list(cpu.throttling("etcd", "m1", Cgroup()))
