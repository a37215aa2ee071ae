"""The steps of the role etcd_backup."""

from __future__ import annotations

from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError, WordedError
from ..module_utils._host.text import human_bytes
from ..plugin_utils._backup import store
from ..plugin_utils._backup.remote import RecoveryAction
from ..plugin_utils._inventory.inventory import masters


class ActionModule(RecoveryAction):
    role = "etcd_backup"
    argument_spec: ClassVar[dict[str, Any]] = {"step": {"type": "str", "choices": ["read", "take"], "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        if not self.options["etcd_backup_dir"]:
            raise NpuopsError("etcd_backup_dir is not set", "Set it to a directory on the controller.")
        if self.options["etcd_backup_keep"] < 1:
            raise NpuopsError(f"etcd_backup_keep is {self.options['etcd_backup_keep']}", "Give 1 or more.")
        if args["step"] == "take":
            return self._take()
        # A master that is down is a reason for a backup, and none against it.
        try:
            self.keep("etcd_backup", self.call("keys", access=self._access))
        except NpuopsError as error:
            self.keep("etcd_backup", {"problem": str(error)})
        return {}

    @property
    def _access(self) -> dict[str, Any]:
        names = ("endpoints", "ca_cert", "client_cert", "client_key")
        access = {name: self.variable(f"etcd_maintenance_{name}") for name in names}
        endpoints = access["endpoints"] or []
        access["endpoints"] = [endpoints] if isinstance(endpoints, str) else endpoints
        return {**access, "manifest_dir": self.options["npuops_manifest_dir"]}

    def _take(self) -> dict[str, Any]:
        playing = self.task_vars["ansible_play_batch"]
        hosts = {host: self.kept("etcd_backup", host) for host in playing}
        able = {host: read for host, read in hosts.items() if "rank" in read}
        if self.host != min(able, key=lambda host: able[host]["rank"], default=playing[0]):
            return {}
        if not able:
            problems = (f"{host}: {read['problem']}" for host, read in hosts.items())
            raise WordedError(f"No backup was taken. {' '.join(problems)}")
        if len({read["cluster_id"] for read in able.values()}) > 1:
            raise NpuopsError(f"{', '.join(able)} do not use one etcd cluster", "Give each cluster its own inventory.")
        keys = {host: read["keys"] for host, read in hosts.items() if "keys" in read}
        for host in self.control_plane:
            if host not in keys:
                reason = hosts[host]["problem"] if host in hosts else "It is not in the play."
                self.warn(f"The backup lacks the keys of {host}. {reason}")

        directory = Path(self.options["etcd_backup_dir"]).absolute()
        if self.check_mode:
            about = self.call("snapshot", access=self._access, path=f"{self.transfer_dir}/snapshot.db")
            store.check_room(directory, about["size"])
            self.say(f"A backup of {human_bytes(about['size'])} from {about['source']} would go to {directory}.")
            self._check_pki(keys, "would be")
            return {"changed": True}
        with store.opened(directory):
            with self.transfer("snapshot.db") as path:
                taken = datetime.now(timezone.utc)
                about = self.call("snapshot", access=self._access, path=path)
                about["authorities"] = sorted({one for read in able.values() for one in read["authorities"]})
                store.check_room(directory, about["size"])
                backup, record = store.store(directory, partial(self.download, path), about, taken, keys)
            self.say(
                f"Cluster {record.cluster}: {backup.path}, {human_bytes(record.size)}, revision {record.revision}."
            )
            self._check_pki(keys, "was")
            pruned = [str(old.path) for old in store.prune(backup, record, self.options["etcd_backup_keep"])]
        return {"changed": True, "path": str(backup.path), "pruned": pruned}

    def _check_pki(self, keys: dict[str, Any], tense: str) -> None:
        names = masters(self.task_vars["groups"])
        if names and keys.keys().isdisjoint(names):
            raise NpuopsError(
                f"The snapshot {tense} saved without Kubernetes' keys, as no master could be read",
                "Run again with a master. The earlier backups were kept.",
            )
