import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._control_plane import surroundings
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.manifest import Manifest
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.request import (
    check_request,
    make_edit,
    needs_restart,
    parse_request,
)

from tests.unit.static_pod.manifests import KUBEADM

SERVER = Manifest(KUBEADM, "/m/kube-apiserver.yaml")
ETCD = KUBEADM.replace("kube-apiserver", "etcd")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (KUBEADM, {"max-mutating-request-inflight": 1}, "Did you mean --max-mutating-requests-inflight"),
        (KUBEADM, {"max-requests-inflight": "20,000"}, "a whole number"),
        (KUBEADM, {"max-requests-inflight": "0400"}, "a whole number"),
        (KUBEADM, {"watch-cache-sizes": "node#1000,pod#2000"}, "plural names"),
        (KUBEADM, {"watch-cache": "yes"}, "true or false"),
        (KUBEADM, {"goaway-chance": 0.5}, "0 to 0.02"),
        (KUBEADM, {"quota-backend-bytes": 1}, "belongs to etcd"),
        (KUBEADM, {"watch-cache=true": ""}, "not a flag's name"),
        (KUBEADM, {"watch-cache": True, "--watch_cache": False}, "two spellings"),
        (KUBEADM, {"feature-gates": ["A=true"]}, "one string"),
        (KUBEADM, {f"flag{n}": 1 for n in range(201)}, "More than 200"),
        (KUBEADM.replace("1.34.3", "1.22.4"), {"shutdown-send-retry-after": True}, "came with 1.23"),
        (ETCD, {"auto-compaction-retention": ""}, "a duration"),
        (ETCD, {"auto-compaction-retention": True}, "a duration"),
        (ETCD, {"quota-backend-bytes": "8Gi"}, "a number of bytes"),
        (ETCD.replace("allow-privileged", "config-file=/e.yaml"), {"snapshot-count": 1}, "would ignore"),
        (
            ETCD.replace("    image:", "    env: [{name: ETCD_SNAPSHOT_COUNT}]\n    image:"),
            {"snapshot-count": 1},
            "both",
        ),
    ],
)
def test_bad_flags(text, flags, message):
    with pytest.raises(NpuopsError, match=message):
        check_request(Manifest(text), parse_request(flags, {}))


def test_real_flags_near_ours_pass_and_a_misspelt_one_can_be_removed():
    flags = {"default-watch-cache-size": 100, "goaway-chance": 0.001, "max-request-inflight": None, "watch-cache": True}
    request = parse_request(flags, {})
    check_request(SERVER, request)
    assert request.flags == {
        "default-watch-cache-size": ["100"],
        "goaway-chance": ["0.001"],
        "max-request-inflight": [],
        "watch-cache": ["true"],
    }


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"cpu": 4}, "Use only requests and limits"),
        ({"requests": {"cpus": 4}}, "Use only cpu, memory"),
        ({"requests": {"memory": 8000}}, "8000 bytes"),
        ({"requests": {"memory": "8000m"}}, "8 bytes"),
        ({"requests": {"memory": "8GB"}}, "not a Kubernetes quantity"),
    ],
)
def test_bad_resources(resources, message):
    with pytest.raises(NpuopsError, match=message):
        parse_request({}, resources)


def test_a_right_file_with_a_wrong_process_needs_a_restart():
    request = parse_request({"max-requests-inflight": 800}, {"requests": {"cpu": "250m"}})
    right = {"flags": SERVER.flags, "cgroup": {"cpu_shares": 256}}
    assert not needs_restart(SERVER, SERVER, request, right)
    assert not needs_restart(SERVER, SERVER, request, None)
    assert needs_restart(SERVER, SERVER, request, {**right, "flags": {}})
    assert needs_restart(SERVER, SERVER, request, {**right, "cgroup": {"cpu_shares": 2}})


def test_an_edit_tells_the_host_what_to_prove():
    probe = (
        "    ports: [{name: probe, containerPort: 6443}]\n"
        "    livenessProbe: {httpGet: {host: '::1', port: probe, path: /livez, scheme: HTTPS}}\n"
    )
    before = Manifest(KUBEADM.replace("    image:", probe + "    image:"), SERVER.path)
    request = parse_request({"allow-privileged": None, "v": 2}, {"requests": {"cpu": 2}})
    edit = make_edit(before, before.edited(request.flags, request.resources), request, "m1")
    assert (edit.after.flags["allow-privileged"], edit.before.flags["v"], edit.after.cpu_request) == (None, None, 2000)
    assert edit.probes == ["https://[::1]:6443/livez"]
    assert edit.logs == "kube-system_kube-apiserver-m1_*/kube-apiserver/*.log"
    assert edit.originals == {
        "flags": {"allow-privileged": [["true"], []], "v": [[], ["2"]]},
        "requests": {"cpu": ["250m", "2"]},
    }


def test_fit_counts_other_static_pods_by_their_files_and_not_by_their_mirrors():
    def pod(cpu, **metadata):
        return {"metadata": metadata, "spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}}

    node = {"status": {"allocatable": {"cpu": "8"}}}
    pods = [pod("1"), pod("35", annotations={"kubernetes.io/config.mirror": "stale"})]
    files = {SERVER.path: KUBEADM, "/m/etcd.yaml": ETCD.replace("250m", "2")}

    def check(cpu):
        surroundings.check_fit([(SERVER, SERVER.edited({}, {"requests": {"cpu": cpu}}))], node, pods, files)

    check("5")
    with pytest.raises(NpuopsError, match="other pods leave 5 cores"):
        check("5001m")
