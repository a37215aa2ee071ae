from __future__ import annotations

import posixpath
from typing import Any, ClassVar

from ..module_utils._change.units import is_unit
from ..module_utils._etcd.snapshot import SNAPSHOT_DIR
from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._control_plane.patcher import BACKUP_DIR, HostPods, Options
from ..plugin_utils._definitions.request import parse_request
from ..plugin_utils._task.action import HostAction


class ActionModule(HostAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "path": {"type": "str", "required": True},
        "flags": {"type": "dict", "default": {}},
        "resources": {"type": "dict", "default": {}},
        "backup_dir": {"type": "str", "default": BACKUP_DIR},
        "snapshot_dir": {"type": "str", "default": SNAPSHOT_DIR},
        "wait": {"type": "bool", "default": True},
        "start_timeout": {"type": "int"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        path = posixpath.normpath(args["path"])
        if is_unit(path):
            raise NpuopsError(f"{path} is a systemd unit", "Change it with the role master_tuning or etcd_tuning.")
        timeout = args["start_timeout"] or self.settings("master_tuning")["npuops_start_timeout"]
        options = Options(start_timeout=timeout, wait=args["wait"], snapshot_dir=args["snapshot_dir"])
        pods = HostPods(self, posixpath.dirname(path), args["backup_dir"], options)
        result = pods.patch({path: parse_request(args["flags"], args["resources"])})
        backups = result.pop("backups", {})
        return {**result, "backup_file": backups[path]} if path in backups else result

    def api_hosts(self) -> list[str]:
        """Prefer this host's admin.conf, because the inventory's masters may be of another cluster."""
        return list(dict.fromkeys([self.host, *super().api_hosts()]))
