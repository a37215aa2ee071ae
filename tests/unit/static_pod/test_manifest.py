import json

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.manifest import Manifest, pod_identity
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.static_pod.manifests import KUBEADM, LAYOUTS

FLAGS = {"max-requests-inflight": ["20000"], "watch-cache": ["true"]}
RESOURCES = {"requests": {"cpu": "35000m", "memory": "8Gi"}}


def test_only_the_wanted_lines_change():
    expected = (
        KUBEADM.replace("inflight=800", "inflight=20000")
        .replace("6443\n", "6443\n    - --watch-cache=true\n")
        .replace("cpu: 250m\n", "cpu: 35000m\n        memory: 8Gi\n")
    )
    assert Manifest(KUBEADM).edited(FLAGS, RESOURCES).text == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gets_each_flag_once_and_keeps_its_form(layout):
    text = LAYOUTS[layout]
    edited = Manifest(text).edited(FLAGS, RESOURCES)
    assert edited.argv.count("--max-requests-inflight=20000") == edited.argv.count("--watch-cache=true") == 1
    assert len(edited.argv) == 6
    assert edited.requests == {"cpu": 35000, "memory": 8 << 30}
    assert edited.edited(FLAGS, RESOURCES).text == edited.text
    assert all(comment in edited.text for comment in ("请勿手改", "# raised", "# none yet") if comment in text)
    if layout.startswith("json"):
        assert json.loads(edited.text) == edited.pod
    if layout == "crlf":
        assert edited.text.count("\n") == edited.text.count("\r\n")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_removal(layout):
    edited = Manifest(LAYOUTS[layout]).edited({"max-requests-inflight": []}, {"requests": {"cpu": None}})
    assert edited.argv == [
        "kube-apiserver",
        "--advertise-address=192.0.2.10",
        "--allow-privileged",
        "--secure-port=6443",
    ]
    assert edited.requests == {}


def test_undoing_restores_the_very_bytes():
    tuned = Manifest(KUBEADM).edited(FLAGS, {**RESOURCES, "limits": {"memory": "9Gi"}})
    original = {"requests": {"cpu": "250m", "memory": None}, "limits": {"memory": None}}
    assert tuned.edited({"max-requests-inflight": ["800"], "watch-cache": []}, original).text == KUBEADM


def test_equal_values_are_no_change():
    edited = Manifest(KUBEADM).edited({"allow-privileged": ["true"]}, {"requests": {"cpu": "0.25"}})
    assert edited.text == KUBEADM


@settings(max_examples=40, deadline=None)
@given(
    st.sampled_from(sorted(LAYOUTS)),
    st.dictionaries(
        st.sampled_from(["max-requests-inflight", "allow-privileged", "secure-port", "audit-log-path"]),
        st.lists(st.text("aZ0 #:'\"\\\n\t-{}[],*&!é卡", max_size=8), max_size=2),
    ),
)
def test_any_text_stays_text(layout, flags):
    edited = Manifest(LAYOUTS[layout]).edited(flags, {})
    assert {name: edited.flag_values(name) for name in flags} == flags
    assert edited.flags["advertise-address"] == "192.0.2.10"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "one Pod"),
        (KUBEADM.replace("  namespace:", "  creationTimestamp: 2024-13-45\n  namespace:"), "not a valid time"),
        (KUBEADM.replace("250m", "0x_"), "not valid YAML"),
        ("kind: Pod\nspec: [", "near line 2"),
        (KUBEADM.replace("kind: Pod", "kind: Deployment"), "one Pod"),
        (f"{KUBEADM}---\n{KUBEADM}", "one Pod"),
        (KUBEADM.replace("- kube-apiserver\n", "- sh\n    - -c\n    - exec kube-apiserver --v=2\n"), "one string"),
        (
            KUBEADM.replace("resources:", "resources: &shared").replace(
                "  hostNetwork", "  - {name: audit, resources: *shared}\n  hostNetwork"
            ),
            "changing something else",
        ),
    ],
)
def test_what_cannot_be_edited_is_refused(text, cause):
    with pytest.raises(NpuopsError, match=cause):
        Manifest(text).edited(FLAGS, RESOURCES)


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("mirror.example:5000/kube-apiserver:v1.17.5", (1, 17)),
        ("etcd:3.5.16-0@sha256:12.34", (3, 5)),
        ("mirror.example:1.2/etcd", None),
    ],
)
def test_version(image, version):
    assert Manifest(KUBEADM.replace("registry.example/kube-apiserver:v1.34.3", image)).version == version


def test_identity():
    assert pod_identity(LAYOUTS["json"]) == ("kube-system", "kube-apiserver")
    assert pod_identity("\0binary") is pod_identity("notes") is None
