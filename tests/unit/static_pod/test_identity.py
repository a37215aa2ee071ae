import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._change.proof import other_member
from ansible_collections.npuops.cluster.plugins.module_utils._host.cri import image_stores, mount_points
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._host.flags import go_integer
from ansible_collections.npuops.cluster.plugins.plugin_utils._control_plane.surroundings import check_restartable
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.fixed_flags import FIXED, is_fixed
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.known_flags import KNOWN_FLAGS
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.manifest import Manifest
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.request import check_restart_keeps_identity
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.machines import is_same_machine
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.one_cluster import check_one_etcd
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.ansible import REPOSITORY
from tests.unit.static_pod.manifests import KUBEADM

MEMBER = {"cluster_id": 10, "member_id": 11, "revision": 500}


@pytest.mark.parametrize(
    ("now", "difference"),
    [
        ({"revision": 501}, None),
        ({"revision": 1}, "has lost data: its revision is 1, and was 500"),
        ({"cluster_id": 12}, "is not the member that it was: its cluster ID is c, and was a"),
        ({"member_id": 12}, "is not the member that it was: its member ID is c, and was b"),
    ],
)
def test_etcd_must_come_back_as_the_same_member(now, difference):
    assert other_member(MEMBER, {**MEMBER, **now}) == difference


def test_no_flag_that_we_tune_is_fixed():
    assert [flag for component, flags in KNOWN_FLAGS.items() for flag in flags if is_fixed(component, flag)] == []


def test_a_restart_does_not_apply_an_edit_of_identity_that_was_waiting():
    manifest = Manifest(KUBEADM)
    check_restart_keeps_identity(manifest, {"flags": {**manifest.flags, "v": "2"}})
    with pytest.raises(NpuopsError, match="differ in --etcd-prefix"):
        check_restart_keeps_identity(manifest, {"flags": {**manifest.flags, "etcd-prefix": "/old"}})


def test_a_manifest_that_the_kubelet_cannot_decode_is_not_restarted():
    check_restartable(Manifest(KUBEADM))
    with pytest.raises(NpuopsError, match="Put that value in quotes"):
        check_restartable(Manifest(KUBEADM.replace("--secure-port=6443", "--secure-port\n    - 6443")))


def test_masters_of_two_clusters_are_refused():
    check_one_etcd([("a", "1"), ("b", "1"), ("c", None)])
    with pytest.raises(NpuopsError, match="a and b belong to different clusters"):
        check_one_etcd([("a", "1"), ("b", "2")])


@pytest.mark.parametrize(
    ("boot", "machine", "ready", "same"),
    [("b", "x", "True", True), ("x", "m", "True", False), ("x", "m", "Unknown", True), ("", "m", "True", None)],
)
def test_a_node_is_a_host_by_its_boot(boot, machine, ready, same):
    status = {"nodeInfo": {"bootID": boot, "machineID": machine}, "conditions": [{"type": "Ready", "status": ready}]}
    assert is_same_machine({"bootID": "b", "machineID": "m"}, {"status": status}) is same


def test_a_container_path_is_found_on_the_host():
    mounts = "    volumeMounts: [{name: a, mountPath: /var}, {name: b, mountPath: /var/lib/etcd/}, "
    mounts += "{name: c, mountPath: /c}]\n"
    volumes = (
        "  volumes: [{name: a, hostPath: {path: /a}}, {name: b, hostPath: {path: /disk}}, {name: c, emptyDir: {}}]\n"
    )
    manifest = Manifest(
        KUBEADM.replace("    image:", f"{mounts}    image:").replace("  hostNet", f"{volumes}  hostNet")
    )
    paths = ["/var/lib/etcd", "/var/lib/etcd/x", "/var/lib/etcd2", "/c", "/data", ""]
    assert list(map(manifest.host_path, paths)) == ["/disk", "/disk/x", "/a/lib/etcd2", None, None, None]


@pytest.mark.parametrize(
    ("text", "number"),
    [("01000", 512), ("0x10", 16), ("0o17", 15), ("1_000", 1000), ("-1", -1), ("0", 0), ("09", None), ("$(Q)", None)],
)
def test_numbers_are_read_as_go_reads_them(text, number):
    assert go_integer(text) == number


def nested(number, content):
    size = bytes([len(content)]) if len(content) < 128 else bytes([len(content) & 127 | 128, len(content) >> 7])
    return bytes([number << 3 | 2]) + size + content


@given(st.lists(st.text("/aé-", min_size=1, max_size=200), max_size=3))
def test_the_runtimes_reply_gives_each_mount_point(paths):
    timestamp, used = b"\x08\xff\xff\x03", nested(3, b"\x08\x2a")
    reply = b"".join(nested(1, timestamp + nested(2, nested(1, path.encode())) + used) for path in paths)
    assert mount_points(reply) == paths


def test_a_runtime_that_does_not_answer_is_named(tmp_path):
    with pytest.raises(NpuopsError, match="does not say where its images are"):
        image_stores(str(tmp_path / "absent.sock"))


def test_the_docs_list_every_fixed_flag():
    table = (REPOSITORY / "docs/control-plane.md").read_text().partition("### Fixed flags")[2].partition("###")[0]
    rows = [line.split("|")[1:3] for line in table.splitlines() if "`" in line]
    listed = {
        (name, flag) for names, flags in rows for name in names.strip().split(", ") for flag in flags.split("`")[1::2]
    }
    assert listed == {(name, flag) for row in FIXED for name in row.components for flag in row.patterns}
