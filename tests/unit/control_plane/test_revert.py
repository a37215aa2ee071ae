import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._control_plane.revert import plan_revert
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.manifest import Manifest
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.hosts import Host
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.kubeadm import resources_patch
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.records import still_ours
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.static_pod.manifests import KUBEADM

ETCD = Manifest(KUBEADM.replace("kube-apiserver", "etcd"))
QUOTA = "quota-backend-bytes"


def reverted(manifest, originals, applied, *, told=None, patch="", ours=False, exist=True, **etcd):
    records = {
        "directory": "/b",
        "exist": exist,
        "originals": {"/m/etcd.yaml": originals},
        "applied": {"/m/etcd.yaml": applied},
        "last_changes": {"/m/etcd.yaml": {"backup": None, "ours": ours}},
        "patches": {"/p": patch},
    }
    pods = {"etcd": {"path": "/m/etcd.yaml", "content": manifest.text}}
    revert = plan_revert(
        Host("m1", pods, etcd, records, patch_paths={"etcd": "/p"}), "etcd", lambda: {"etcd": told or {}}
    )
    request = revert.request
    return manifest.edited(request.flags, request.resources) if request else manifest, revert


VALUES = st.lists(st.sampled_from("123"), max_size=1)


@given(VALUES, VALUES, VALUES)
def test_a_flag_goes_back_only_while_it_is_as_we_left_it(original, applied, present):
    after, _ = reverted(ETCD.edited({"v": present}, {}), {"flags": {"v": original}}, {"flags": {"v": applied}})
    assert after.flag_values("v") == (original if present == applied else present)


def test_a_limit_stays_where_a_request_raised_by_hand_needs_it():
    now = ETCD.edited({}, {"requests": {"cpu": "3"}, "limits": {"cpu": "4"}})
    originals = {"requests": {"cpu": "1"}, "limits": {"cpu": "2"}}
    after, revert = reverted(now, originals, {"requests": {"cpu": "4"}, "limits": {"cpu": "4"}})
    assert after.resources == now.resources
    assert "requests.cpu, which somebody else has changed" in revert.lines[0]


@pytest.mark.parametrize(("size", "stays"), [(3 << 30, True), (1 << 30, False)])
def test_a_quota_that_the_file_has_outgrown_stays(size, stays):
    tuned = {QUOTA: ["8589934592"], "v": ["1"]}
    after, revert = reverted(
        ETCD.edited(tuned, {}), {"flags": {QUOTA: [], "v": []}}, {"flags": tuned}, largest_database=size
    )
    assert (QUOTA in after.flags, "v" in after.flags, revert.staying) == (stays, False, [QUOTA] * stays)


@pytest.mark.parametrize(
    ("variable", "stays"), [("value: '4294967296'", False), ("value: '01000'", True), ("valueFrom: {a: b}", True)]
)
def test_a_quota_from_a_variable_comes_back_only_if_it_is_known_to_suffice(variable, stays):
    manifest = Manifest(ETCD.text.replace("    image:", f"    env: [{{name: Q, {variable}}}]\n    image:"))
    tuned = {QUOTA: ["8589934592"]}
    after, _ = reverted(
        manifest.edited(tuned, {}), {"flags": {QUOTA: ["$(Q)"]}}, {"flags": tuned}, largest_database=3 << 30
    )
    assert after.flags[QUOTA] == ("8589934592" if stays else "$(Q)")


def test_format_1_tells_an_edit_by_hand_from_what_kubeadm_was_given():
    now = ETCD.edited({"v": ["9"], "max-wals": ["6"], "debug": ["true"]}, {"requests": {"cpu": "7m"}})
    originals = {"flags": {"v": [], "max-wals": [], "debug": []}, "requests": {"cpu": "250m"}}
    kubeadm = {"told": {"v": ["1"], "max-wals": ["6"]}, "patch": resources_patch(ETCD, {"requests": {"cpu": "20"}})}
    assert (
        reverted(now, originals, {}, **kubeadm)[0].text == ETCD.edited({"v": ["9"]}, {"requests": {"cpu": "7m"}}).text
    )
    # Nobody has written the file since we did, so whatever differs came from static_pod_patch.
    assert reverted(now, originals, {}, ours=True, **kubeadm)[0].text == ETCD.text


def test_a_data_directory_that_format_1_recorded_is_not_moved_back():
    after, revert = reverted(ETCD.edited({"data-dir": ["/new"]}, {}), {"flags": {"data-dir": ["/old"]}}, {}, ours=True)
    assert (after.flags["data-dir"], revert.staying) == ("/new", ["data-dir"])
    assert "part of its identity or storage" in revert.problems[0]


@pytest.mark.parametrize(
    ("cpu", "ours", "fails"), [("20", False, True), ("100m", False, False), ("100m", True, True), (None, False, False)]
)
def test_without_a_record_only_a_host_that_shows_our_changes_fails(cpu, ours, fails):
    resources = {"requests": {"cpu": cpu}}
    patch = resources_patch(ETCD, resources) if cpu else ""
    _, revert = reverted(ETCD.edited({}, resources), {}, {}, patch=patch, ours=ours, exist=False)
    assert bool(revert.problems) == revert.skipped == fails


@pytest.mark.parametrize(
    ("by_role", "told", "present", "expected"),
    [
        ({"v": True}, {}, "4", True),
        ({"v": True}, {}, "5", False),  # edited by hand
        ({"v": False}, {"v": ["4"]}, "4", False),  # by a user's static_pod_patch task
        ({}, {"v": ["4"]}, "4", True),  # format 1
        ({}, {}, "4", False),
    ],
)
def test_only_what_a_role_set_follows_the_variables(by_role, told, present, expected):
    sections = {"originals": {"v": ["2"]}, "applied": {"v": ["4"]}, "by_role": by_role}
    records = {"patches": {}, **{name: {"/m": {"flags": flags}} for name, flags in sections.items()}}
    pods = {"etcd": {"path": "/m", "content": ETCD.edited({"v": [present]}, {}).text}}
    ours = still_ours(Host("m1", pods, {}, records, patch_paths={"etcd": "/p"}), "etcd", lambda: {"etcd": told})
    assert ours == ({("flags", "v"): "2"} if expected else {})
