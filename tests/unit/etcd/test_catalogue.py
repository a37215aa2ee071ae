from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._backup.catalogue import Backup, newest_backup

NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)


def store(directory, hours, series="ab"):
    backup = Backup.named(directory, series, NOON + timedelta(hours=hours))
    for path in (backup.path, backup.keys, backup.record):
        path.touch()
    return backup


def test_the_newest_backup_is_a_finished_one(tmp_path):
    assert newest_backup(tmp_path) is None
    assert newest_backup(tmp_path / "missing") is None
    store(tmp_path, 0)
    newest = store(tmp_path, 1)
    store(tmp_path, 2).record.unlink()
    (tmp_path / "npuops-backup-ab-20269901T000000.000000Z.db").touch()
    assert newest_backup(tmp_path) == newest
    assert newest.taken == NOON + timedelta(hours=1)


def test_a_file_is_no_directory(tmp_path):
    with pytest.raises(NpuopsError, match="Correct etcd_backup_dir"):
        newest_backup(store(tmp_path, 0).path)
