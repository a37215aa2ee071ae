"""The steps of the role etcd_restore. After the plan only the last step fails, so that every host can roll back."""

from __future__ import annotations

import os
import re
import uuid
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, ClassVar

import yaml
from ansible import constants

from ..module_utils._host.errors import NpuopsError, WordedError
from ..plugin_utils._ansible.settings import plain
from ..plugin_utils._backup.catalogue import newest_backup
from ..plugin_utils._backup.contents import kubernetes_in, verified
from ..plugin_utils._backup.course import STEPS, Course
from ..plugin_utils._backup.plan import Plan, Snapshot, describe, make_plan, plan_again
from ..plugin_utils._backup.record import read_keys, read_record
from ..plugin_utils._backup.remote import RecoveryAction
from ..plugin_utils._inventory.inventory import etcd_hosts

_CHOICES = ["read", "fetch", "plan", *STEPS, "copy_old", "report"]
# Marks the plan and the results of the second restore, which is of the old data.
_AGAIN = "_again"
_OLD_DATA = "npuops-old-data.db"
_RESTART_CLIENTS = (
    "The old data's revision could not be raised. Restart every kubelet and other client of the API, "
    "or those that have read the restored data will see no more changes."
)


class ActionModule(RecoveryAction):
    role = "etcd_restore"
    argument_spec: ClassVar[dict[str, Any]] = {"step": {"type": "str", "choices": _CHOICES, "required": True}}

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        step = args["step"]
        if step in STEPS:
            return self._step(step)
        if step == "copy_old":
            return self._copy_old()
        if step == "report":
            return self._report() if self.host == self.control_plane[0] else {"skipped": True}
        try:
            return {"read": self._read, "fetch": self._fetch, "plan": self._plan}[step]()
        except NpuopsError as error:
            raise WordedError(f"{error} Nothing was changed.") from None

    def describe_failure(self, error: NpuopsError) -> str:
        return str(error) if self._task.args["step"] in ("plan", "report") else f"{self.host}: {error}"

    @property
    def _snapshot(self) -> Path:
        if not self.options["etcd_restore_snapshot"]:
            directory = self.variable("etcd_backup_dir")
            newest = newest_backup(Path(directory).expanduser()) if directory else None
            hint = f"The newest backup is {newest.path}." if newest else "Set it to the snapshot's file."
            raise NpuopsError("etcd_restore_snapshot is not set", hint)
        return Path(self.options["etcd_restore_snapshot"]).absolute()

    @property
    def _local_copy(self) -> Path:
        return self._snapshot if os.path.exists(self._snapshot) else _temporary("npuops-snapshot.db")

    def _read(self) -> dict[str, Any]:
        if absent := [host for host in self.control_plane if host not in self.task_vars["ansible_play_batch"]]:
            raise NpuopsError(
                f"A restore needs every master and etcd host at once, and {', '.join(absent)} is left out",
                "Run it without --limit and `serial`.",
            )
        found = self.call("manifests", manifest_dir=self.options["npuops_manifest_dir"], snapshot=str(self._snapshot))
        has_member = self.host in etcd_hosts(self.task_vars["groups"])
        site = {
            "manifest_dir": self.options["npuops_manifest_dir"],
            "state_dir": self.options["npuops_state_dir"],
            "timeout": self.options["npuops_start_timeout"],
            "etcd_unit": self.options["etcd_restore_unit"] if has_member else None,
            "pods": {name: pod for name, text in found["texts"].items() if (pod := _pod(text))},
        }
        keys = read_keys(self._snapshot, self.host)
        read = self.call("read", **site, keys=keys, upload=f"{self.transfer_dir}/snapshot.db")
        self.keep("restore_site", site)
        self.keep("restore_results", {})
        self.keep("restore_results_again", {})
        self.keep("restore_read", {**read, "snapshot_modified": found["snapshot_modified"]})
        return {}

    @property
    def _holder(self) -> str | None:
        """The first host that has the snapshot."""
        return next((one for one in self.control_plane if self.kept("restore_read", one)["snapshot_modified"]), None)

    def _fetch(self) -> dict[str, Any]:
        if self._local_copy == self._snapshot or self.host != self._holder:
            return {"skipped": True}
        with self.transfer("snapshot.db") as path:
            self.call("offer", snapshot=str(self._snapshot), path=path)
            self.download(path, self._local_copy)
        return {}

    def _plan(self) -> dict[str, Any]:
        if self.host != self.control_plane[0]:
            return {"skipped": True}
        hosts = {host: self.kept("restore_read", host) for host in self.control_plane}
        snapshot, now = self._read_snapshot(), datetime.now(timezone.utc)
        run_id = f"{now:%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}"
        plan = make_plan(hosts, snapshot, self.options["etcd_restore_leave_out"], run_id, now)
        self.say(describe(plan, hosts, snapshot, now))
        given, next_step = (
            self.options["etcd_restore_confirm"],
            f"To restore, add -e etcd_restore_confirm={plan.names[0]}",
        )
        if not given and self.check_mode:
            self.say(next_step)
        elif given not in plan.names:
            cause = f"etcd_restore_confirm is {given}, which is not this cluster" if given else "It is not confirmed"
            raise NpuopsError(cause, f"{next_step} to the command.")
        self.keep("restore_plan", asdict(plan))
        return {"changed": self.check_mode}

    def _read_snapshot(self) -> Snapshot:
        path, name = self._local_copy, str(self._snapshot)
        if path == self._snapshot:
            modified = path.stat().st_mtime
        elif self._holder:
            name, modified = f"{name} on {self._holder}", self.kept("restore_read", self._holder)["snapshot_modified"]
        else:
            raise NpuopsError(f"Neither the controller nor a host has {name}", "Correct etcd_restore_snapshot.")
        # Our own snapshots have their time in their name, which outlasts a copy.
        taken = datetime.fromtimestamp(modified, timezone.utc)
        with suppress(ValueError):
            taken = datetime.fromisoformat("".join(re.findall(r"\d{8}T\d{6}\.\d{6}Z", self._snapshot.name)))
        return Snapshot(name, taken, verified(path, name), kubernetes_in(path, name), read_record(self._snapshot))

    def _course(self, before: int, suffix: str = "") -> Course:
        """Return the results of the steps before this one.

        Only earlier steps count: a host that takes this step late can already see the others' results.
        """
        plan = Plan(**self._kept_anywhere(f"restore_plan{suffix}"))
        kept = {host: self.kept(f"restore_results{suffix}", host) for host in plan.hosts}
        return Course(plan, {step: {h: one[step] for h, one in kept.items() if step in one} for step in STEPS[:before]})

    def _kept_anywhere(self, name: str) -> Any:
        return next(filter(None, (self.kept(name, host) for host in self.control_plane)), None)

    def _copy_old(self) -> dict[str, Any]:
        course = self._course(STEPS.index("open_old"))
        if self.check_mode or not course.leaves_clients_ahead or self.host != course.passed("prove_old")[0]:
            return {"skipped": True}
        try:
            with self.transfer("snapshot.db") as path:
                self.call("snapshot", access={"manifest_dir": self.options["npuops_manifest_dir"]}, path=path)
                self.download(path, _temporary(_OLD_DATA))
            contents = verified(_temporary(_OLD_DATA), "The snapshot of the old data")
        except NpuopsError as error:
            self.say(f"{self.host}: {error}")
            return {}
        self.keep(f"restore_plan{_AGAIN}", asdict(plan_again(course.plan, contents, datetime.now(timezone.utc))))
        return {"changed": True}

    def _step(self, step: str) -> dict[str, Any]:
        suffix = _AGAIN if self.variable("__etcd_restore_again") else ""
        course = self._course(STEPS.index(step), suffix)
        if self.check_mode or self.host not in course.hosts(step):
            return {"skipped": True}
        operation, is_back = step.removesuffix("_old"), step.endswith("_old")
        request = {**self.kept("restore_site"), **asdict(course.plan), "keys": {}}
        if operation == "prove":
            request["since"] = course.results[step.replace("prove", "start")][self.host]["since"]
            request["least_revision"] = 0 if is_back else course.plan.revision
        request["wait"] = not is_back or (course.old_data_serves and course.plan.api_served)
        try:
            source = _temporary(_OLD_DATA) if suffix else self._local_copy
            result = self._prepare(request, source) if step == "prepare" else self.call(operation, **request)
        except NpuopsError as error:
            result = {"error": str(error)}
            self.say(f"{self.host}: {error}")
        self.keep(f"restore_results{suffix}", {**self.kept(f"restore_results{suffix}"), step: result})
        return {"changed": "error" not in result and operation != "prove"}

    def _prepare(self, request: dict[str, Any], source: Path) -> dict[str, Any]:
        with self.transfer(f"{request['id']}.db") as path:
            if request["etcd_unit"]:
                self.upload(str(source), path)
            return self.call("prepare", **{**request, "keys": read_keys(self._snapshot, self.host)}, upload=path)

    def _report(self) -> dict[str, Any]:
        if self.check_mode:
            return {"skipped": True}
        course = self._course(len(STEPS))
        again = self._course(len(STEPS), _AGAIN) if self._kept_anywhere(f"restore_plan{_AGAIN}") else None
        finished = [*course.results["finish"].items(), *(again.results["finish"].items() if again else ())]
        kept = {host: result["kept"] for host, result in finished if result.get("kept")}
        for host, paths in kept.items():
            self.say(f"{host} keeps its old data in {' and '.join(paths)}. Delete that when the cluster is well.")
        if course.errors:
            is_stale = course.leaves_clients_ahead and not (again and again.serves)
            more = [*(again.errors if again else ()), *([_RESTART_CLIENTS] if is_stale else ())]
            raise WordedError(" ".join([course.outcome, *course.errors, *more]))
        self.say(course.outcome)
        return {"kept": kept}


def _temporary(name: str) -> Path:
    """Return a path in this run's temporary directory, which Ansible removes."""
    return Path(vars(constants)["DEFAULT_LOCAL_TMP"], name)


def _pod(text: str) -> Any:
    """Return a manifest as data, or None for a file that the kubelet cannot run either."""
    with suppress(yaml.YAMLError, LookupError, TypeError, StopIteration):
        document = next(yaml.safe_load_all(text))
        if document["kind"] == "Pod" and document["metadata"]["name"] and document["spec"]["containers"]:
            return plain(document)
    return None
