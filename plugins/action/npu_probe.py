"""Send the detection code to a host, and run it there."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._ansible.host_python import OLDEST, python_fault
from ..plugin_utils._labels.probe_code import SOURCES
from ..plugin_utils._task.action import HostAction


class ActionModule(HostAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "npu_smi": {"type": "str", "default": "npu-smi"},
        "sysfs_root": {"type": "str", "default": "/sys"},
        "timeout": {"type": "int", "default": 20},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        if args["timeout"] < 1:
            raise NpuopsError(f"worker_labels_npu_smi_timeout is {args['timeout']}", "Give it at least 1 second.")
        arguments: dict[str, object] = {"options": args, "sources": SOURCES, "oldest_python": list(OLDEST)}
        result = dict(self._execute_module(module_args=arguments, task_vars=self.task_vars))
        if result.get("failed") and (fault := python_fault(self)):
            return {"failed": True, "msg": self.describe_failure(fault), "python_fault": str(fault)}
        return result
