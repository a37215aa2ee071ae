"""backup_etcd.yml and restore_etcd.yml on one host, and the reader of snapshots against real ones."""

import hashlib
import json
import random
import subprocess

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.bolt import Database
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.keys import fingerprints
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.contents import kubernetes_in, verified

from tests.lab.etcd import Etcd
from tests.lab.recovery import back_up, name_in, restore
from tests.lab.systemd import DATA_DIR, EtcdHosts


def test_a_backup_is_stored_pruned_previewed_and_restored(tmp_path):
    directory = tmp_path / "backups"
    with EtcdHosts(count=1) as hosts, hosts.network():
        hosts.ansible.playbook("backup_etcd.yml", "--check", variables={"etcd_backup_dir": directory}).succeeded()
        assert not directory.exists()
        back_up(hosts, directory)
        (directory / "notes.db").touch(0o600)
        hosts.store().put("/kept", "x")
        backup = back_up(hosts, directory, etcd_backup_keep=1)

        files = {directory / "notes.db", *map(backup.with_suffix, (".db", ".json", ".tar"))}
        assert set(directory.iterdir()) == files
        assert {path.stat().st_mode & 0o077 for path in (directory, *files)} == {0}
        record = json.loads(backup.with_suffix(".json").read_text())
        assert (record["format"], record["version"], record["revision"]) == (1, "3.5.16", hosts.store().revision)
        assert record["sha256"] == hashlib.sha256(backup.read_bytes()[:-32]).hexdigest()

        hosts.store().put("/lost", "x")
        revision = hosts.store().revision
        preview = restore(hosts, backup, "--check", confirm="").succeeded()
        assert f"-e etcd_restore_confirm={name_in(backup)}" in preview.text
        assert " min old, from " in preview.text
        assert hosts.masters[0].run("ls", DATA_DIR).split() == ["member"]

        restore(hosts, backup).succeeded()
        assert set(hosts.store().contents()) == {"/kept"}
        assert hosts.store().revision > revision
        assert not hosts.store().remembers(revision)


@pytest.mark.parametrize("version", ["3.4.3", "3.5.16"])
def test_a_snapshot_is_read_and_bumped(version, tmp_path):
    snapshot, chance = tmp_path / "snapshot.db", random.Random(version)
    with Etcd(version, members=1) as etcd:
        store, (member,) = etcd.store, etcd.members
        for number in range(150):
            store.put(f"/{'k' * chance.randrange(200)}{number % 90}", chance.randbytes(chance.choice([0, 900, 20000])))
        store.put("/registry/configmaps/kube-system/extension-apiserver-authentication", etcd.ca_cert.read_bytes())
        for name, key in (("rotated", "old"), ("rotated", "new"), ("deleted", "older"), ("s" * 200, "long")):
            store.put(f"/registry/secrets/{name}", f"k8s:enc:aescbc:v1:{key}:data")
        store.put("/registry/configmaps/notes", "k8s\0 that mention k8s:enc:aescbc:v1:quoted:")
        store.delete("/registry/secrets/deleted")
        etcd.etcdctl("snapshot", "save", str(snapshot))

        contents, kubernetes = verified(snapshot, "it"), kubernetes_in(snapshot, "it")
        assert (contents.revision, contents.release) == (store.revision, version[:3])
        assert contents.members == {member.name: [member.peer_url]}
        assert kubernetes.authorities == fingerprints([etcd.ca_cert.read_bytes()]) != []
        assert kubernetes.encryption_keys == ["long", "new"]

        before, database = store.contents(), member.data_dir / "member/snap/db"
        etcd.stop()
        with database.open("r+b") as file:
            Database(file).bump(1 << 47)
        # This checks the whole tree.
        subprocess.run([etcd.bin / "etcdctl", "snapshot", "status", database], check=True, capture_output=True)
        etcd.start()
        assert (store.contents(), store.revision) == (before, 1 << 47)
        assert not store.remembers(contents.revision)
        store.put("/later", "x")
        assert store.revision == (1 << 47) + 1

    whole = snapshot.read_bytes()
    junk = chance.randbytes(8192)
    flips = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in chance.sample(range(len(whole)), 10)]
    for content in (b"", whole[:32], whole[:-32], whole[:-4096], junk + hashlib.sha256(junk).digest(), *flips):
        snapshot.write_bytes(content)
        with pytest.raises(NpuopsError, match="Use another backup"):
            verified(snapshot, "it")
