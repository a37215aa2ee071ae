import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.kubeadm import (
    CONFIG_KEY,
    ORIGINALS,
    our_flags,
    recorded_originals,
    with_extra_args,
)

BARE = "apiServer: {}\napiVersion: kubeadm.k8s.io/VERSION\netcd:\n  local:\n    dataDir: /var/lib/etcd\n"
WANTED = {
    "kube-apiserver": {"max-requests-inflight": ["20000"], "watch-cache": ["true"]},
    "etcd": {"quota-backend-bytes": ["8589934592"]},
}


def config_map(text, annotations=None):
    return {"metadata": {"resourceVersion": "7", "annotations": annotations}, "data": {CONFIG_KEY: text}}


def test_old_versions_take_a_map_of_strings():
    stored = yaml.safe_load(with_extra_args(config_map(BARE.replace("VERSION", "v1beta2")), WANTED)["data"][CONFIG_KEY])
    assert stored["apiServer"] == {"extraArgs": {"max-requests-inflight": "20000", "watch-cache": "true"}}
    assert stored["etcd"]["local"] == {"dataDir": "/var/lib/etcd", "extraArgs": {"quota-backend-bytes": "8589934592"}}


def test_new_versions_take_a_list_with_each_flag_once():
    theirs = "\n  extraArgs:\n" + "".join(
        f'  - name: {name}\n    value: "1"\n' for name in ("max-requests-inflight", "v", "max-requests-inflight")
    )
    patch = with_extra_args(config_map(BARE.replace("VERSION", "v1beta4").replace(" {}\n", theirs)), WANTED)
    args = yaml.safe_load(patch["data"][CONFIG_KEY])["apiServer"]["extraArgs"]
    assert [tuple(arg.values()) for arg in args] == [
        ("v", "1"),
        ("max-requests-inflight", "20000"),
        ("watch-cache", "true"),
    ]


@pytest.mark.parametrize("version", ["v1beta3", "v1beta4"])
def test_twice_is_no_change_and_restoring_gives_the_same_text(version):
    text = BARE.replace("VERSION", version)
    tuned = with_extra_args(config_map(text), WANTED)
    assert with_extra_args(tuned, WANTED) is None
    assert with_extra_args(tuned, recorded_originals(tuned)) == config_map(text, {ORIGINALS: None})


def test_external_etcd_gets_no_flags():
    text = "apiVersion: kubeadm.k8s.io/v1beta3\netcd:\n  external: {endpoints: [a]}\n"
    assert with_extra_args(config_map(text), {"etcd": WANTED["etcd"]}) is None


def test_a_record_of_format_1_opens():
    record = '{"components": {"etcd": {"quota-backend-bytes": []}}, "format": 1}'
    assert recorded_originals(config_map("", {ORIGINALS: record})) == {"etcd": {"quota-backend-bytes": []}}


def test_a_flag_that_somebody_changed_after_us_is_no_longer_ours():
    tuned = with_extra_args(config_map(BARE.replace("VERSION", "v1beta3")), WANTED)
    assert our_flags(tuned) == WANTED
    tuned["data"][CONFIG_KEY] = tuned["data"][CONFIG_KEY].replace("20000", "30000")
    assert our_flags(tuned) == {**WANTED, "kube-apiserver": {"watch-cache": ["true"]}}


def test_a_damaged_configuration_is_named():
    with pytest.raises(NpuopsError, match="kubeadm-config is not as kubeadm reads it"):
        with_extra_args(config_map("apiServer: ["), WANTED)
