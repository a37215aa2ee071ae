"""Change the control plane's components on one host, in a single outage."""

from __future__ import annotations

import posixpath
from typing import Any, ClassVar

from ..module_utils._change.edit import API_SERVER, ETCD
from ..module_utils._change.units import is_unit
from ..module_utils._etcd.snapshot import SNAPSHOT_DIR
from ..module_utils._host.errors import NpuopsError
from ..module_utils._host.text import listed
from ..plugin_utils._control_plane.patcher import BACKUP_DIR, HostPods, Options
from ..plugin_utils._definitions.request import Request, parse_request
from ..plugin_utils._task.action import HostAction

_VALUES = {"flags": {"type": "dict", "default": {}}, "resources": {"type": "dict", "default": {}}}


class ActionModule(HostAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "path": {"type": "str"},
        **_VALUES,
        "manifests": {
            "type": "list",
            "elements": "dict",
            "options": {"path": {"type": "str", "required": True}, **_VALUES},
        },
        "backup_dir": {"type": "str", "default": BACKUP_DIR},
        "snapshot_dir": {"type": "str", "default": SNAPSHOT_DIR},
        "wait": {"type": "bool", "default": True},
        "start_timeout": {"type": "int"},
        "rolling": {"type": "dict"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        self._is_rolling = args["rolling"] is not None
        if self._is_rolling:
            return self._patch_in_turn(args["manifests"] or [], **args["rolling"])
        requests = _requests(args)
        first = next(iter(requests))
        timeout = args["start_timeout"] or self.settings("master_tuning")["npuops_start_timeout"]
        options = Options(start_timeout=timeout, wait=args["wait"], snapshot_dir=args["snapshot_dir"])
        result = HostPods(self, posixpath.dirname(first), args["backup_dir"], options).patch(requests)
        if args["path"] and first in result.get("backups", ()):
            result["backup_file"] = result["backups"][first]
        return result

    def api_hosts(self) -> list[str]:
        """In a user's task, prefer this host's admin.conf: the inventory's masters may be of another cluster."""
        return super().api_hosts() if self._is_rolling else list(dict.fromkeys([self.host, *super().api_hosts()]))

    def _patch_in_turn(
        self,
        manifests: list[dict[str, Any]],
        refusal: list[str] | None = None,
        reverting: bool = False,
        peers: list[str] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Apply this host's part of a rolling restart, and keep what happened for the run's summary."""
        if refusal:
            raise NpuopsError(*refusal)
        # The plan has parsed these already.
        requests = {one["path"]: Request(one["flags"], one["resources"]) for one in manifests}
        result = HostPods.of_roles(self, **options).patch(requests, reverting, peers)
        lines = [f"{self.host}: {line}" for line in _summary(result)]
        if lines and not self.check_mode:
            self.say("\n".join(lines))
            earlier = self.kept("outcome_control_plane") or {"lines": []}
            self.keep_outcome("control_plane", True, [*earlier["lines"], *lines])
            if {API_SERVER, ETCD} & set(result.get("restarted", ())):
                self.keep("outage_seconds", round((self.kept("outage_seconds") or 0) + result["outage_seconds"], 1))
        return result


def _requests(args: dict[str, Any]) -> dict[str, Request]:
    """Return what a user's task asks of each manifest, by path."""
    if args["manifests"] and (args["path"] or args["flags"] or args["resources"]):
        raise NpuopsError("manifests is given beside path, flags or resources", "Move those into the list.")
    if not (args["manifests"] or args["path"]):
        raise NpuopsError("No manifest is named", "Give path, or a list in manifests.")
    requests = {}
    for manifest in args["manifests"] or [args]:
        path = posixpath.normpath(manifest["path"])
        if is_unit(path):
            raise NpuopsError(f"{path} is a systemd unit", "Change it with the role master_tuning or etcd_tuning.")
        if path in requests:
            raise NpuopsError(f"{path} is in manifests twice", "Put all of its values in one entry.")
        requests[path] = parse_request(manifest["flags"], manifest["resources"])
    if len(directories := {posixpath.dirname(path) for path in requests}) > 1:
        raise NpuopsError(
            f"The manifests are in different directories: {listed(sorted(directories))}", "Use a task for each."
        )
    return requests


def _summary(result: dict[str, Any]) -> list[str]:
    lines = [result["resumed"]] if "resumed" in result else []
    if "snapshot" in result:
        lines.append(f"saved an etcd snapshot as {result['snapshot']}")
    if "outage_seconds" in result:
        restarted = listed(result["restarted"])
        proof = "and proved the new settings" if result["served"] else "which waits for the other members"
        lines.append(f"restarted {restarted} in {result['outage_seconds']:g} s, {proof}")
    return lines
