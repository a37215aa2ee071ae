import hashlib
import json
import os
import re
from itertools import pairwise
from pathlib import Path

import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._etcd import local, settings
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.gateway import normal_url
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.snapshot import copy_verified
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._host.process import Process
from ansible_collections.npuops.cluster.plugins.modules.etcd_maintenance import ARGUMENT_SPEC
from hypothesis import given
from hypothesis import strategies as st

REPOSITORY = Path(__file__).parents[3]
FLAGS = {
    "advertise-client-urls": "https://[2001:db8::1]:2379",
    "listen-client-urls": "https://0.0.0.0:2379,https://[2001:db8::1]:2379",
    "data-dir": "/var/lib/etcd",
    "cert-file": "/pki/server.crt",
    "key-file": "/pki/server.key",
    "trusted-ca-file": "/pki/ca.crt",
}
DATABASE = bytes(range(256)) * 16
STREAM = DATABASE + hashlib.sha256(DATABASE).digest()


def pod(two_words=False, probe="/livez"):
    words = [word for name, value in FLAGS.items() for word in f"--{name}={value}".split("=" if two_words else " ")]
    etcd = {"command": ["etcd", *words], "livenessProbe": {"httpGet": {"path": probe}}}
    return {"spec": {"containers": [etcd, {"command": ["backup", "--data-dir=/backup"]}]}}


@pytest.mark.parametrize("two_words", [False, True])
@pytest.mark.parametrize(
    "dump",
    [
        yaml.safe_dump,
        json.dumps,
        lambda body: json.dumps(body, separators=(",", ":")),
        lambda body: yaml.safe_dump(body, default_style='"'),
        lambda body: yaml.safe_dump(body, default_flow_style=None),
        lambda body: "# - --data-dir=/old\n" + yaml.safe_dump(body).replace("\n", "  # why\r\n"),
    ],
)
def test_a_manifest_as_people_save_it(dump, two_words):
    assert settings.from_manifest(dump(pod(two_words))) == FLAGS


@pytest.mark.parametrize(("probe", "killed"), [("/livez", False), ("/health?serializable=false", True)])
def test_a_static_pod_is_found_while_it_is_not_running(tmp_path, monkeypatch, probe, killed):
    monkeypatch.setattr(local, "find_processes", lambda program: [])
    (tmp_path / "etcd.yaml").write_text(yaml.safe_dump(pod(probe=probe)))
    [member] = local.local_members(str(tmp_path))
    urls = ("https://[2001:db8::1]:2379", "https://127.0.0.1:2379")
    assert member.access == local.Access(urls, "/pki/ca.crt", "/pki/server.crt", "/pki/server.key")
    assert (member.data_dir, member.killed_under_alarm) == ("/var/lib/etcd", killed)


def test_the_events_cluster_is_not_taken_for_the_main_one():
    def member(port):
        return local.LocalMember(local.Access((f"http://a:{port}",)), (), "", f"cluster {port}", False)

    assert local.find_access([member(2383), member(2379)]).endpoints == ("http://a:2379",)
    with pytest.raises(NpuopsError, match="several etcd clusters"):
        local.find_access([member(2383), member(2385)])


def test_a_master_without_a_member_goes_by_its_api_server(monkeypatch):
    argv = ("kube-apiserver", "--etcd-servers=https://a:2379,https://b:2379", "--etcd-cafile=/ca")
    monkeypatch.setattr(local, "find_processes", lambda program: [Process(os.getpid(), 0, argv)])
    assert local.find_access([]) == local.Access(("https://a:2379", "https://b:2379"), "/ca")
    monkeypatch.setattr(local, "find_processes", lambda program: [])
    with pytest.raises(NpuopsError, match="no etcd member and no API server"):
        local.find_access([])


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_a_config_file_gives_the_client_certificates_not_the_peers(dump):
    config = {"client-transport-security": {"cert-file": "/c"}, "peer-transport-security": {"cert-file": "/p"}}
    assert settings.from_config_file(dump({**config, "name": "a"}))["cert-file"] == "/c"


@pytest.mark.parametrize(
    ("endpoint", "url"),
    [("10.0.0.1", "https://10.0.0.1:2379"), (" http://Etcd:1/ ", "http://etcd:1"), ("[::1]:2", "https://[::1]:2")],
)
def test_endpoints_as_people_type_them(endpoint, url):
    assert normal_url(endpoint) == url


@given(st.text() | st.from_regex(r"(https?://)?[\[\]a:1/@. \x00é]{0,8}", fullmatch=True))
def test_an_endpoint_is_refused_or_has_one_normal_form(endpoint):
    try:
        url = normal_url(endpoint)
    except NpuopsError:
        return
    assert normal_url(url) == url
    assert re.fullmatch(r"[!-~]+", url)


@given(st.lists(st.integers(0, len(STREAM)), max_size=6))
def test_a_snapshot_is_kept_whole_however_it_is_chunked(cuts):
    written = []
    chunks = (STREAM[start:end] for start, end in pairwise([0, *sorted(cuts), len(STREAM)]))
    assert copy_verified(chunks, written.append) == hashlib.sha256(DATABASE).hexdigest()
    assert b"".join(written) == STREAM


@given(st.integers(0, len(STREAM) - 1))
def test_a_short_or_damaged_snapshot_is_refused(position):
    damaged = STREAM[:position] + bytes([STREAM[position] ^ 1]) + STREAM[position + 1 :]
    for stream in (STREAM[:position], damaged, DATABASE, hashlib.sha256().digest()):
        with pytest.raises(NpuopsError, match="cut short or damaged"):
            copy_verified([stream], len)


def test_the_docs_list_the_playbooks_variables_with_the_modules_defaults():
    rows = dict(re.findall(r"\| `etcd_maintenance_(\w+)` \| `?(\w+)", (REPOSITORY / "docs/etcd.md").read_text()))
    passed = re.findall(r"(\w+): \"{{ etcd_maintenance_\1 ", (REPOSITORY / "playbooks/maintain_etcd.yml").read_text())
    defaults = {name: ARGUMENT_SPEC[name].get("default", "found") for name in passed}
    assert rows == {name: json.dumps(default).strip('"') for name, default in defaults.items()}
