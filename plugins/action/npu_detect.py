"""Check npu_detect's options, and send the detection code to the host with them."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils._ansible.host_python import OLDEST, ModuleAction
from ..plugin_utils._labels.probe_code import SOURCES

# The host expands ~ and variables in the paths.
_OPTIONS = {
    "npu_smi": {"type": "str"},
    "sysfs_root": {"type": "str", "default": "/sys"},
    "timeout": {"type": "int", "default": 20},
    "brief": {"type": "bool", "default": False},
}


class ActionModule(ModuleAction):
    def _execute_module(self, *args: Any, **kwargs: Any) -> Any:
        options = ActionBase.validate_argument_spec(self, _OPTIONS)[1]
        if options["timeout"] < 1:
            is_by_role = kwargs["task_vars"].get("ansible_role_name") == "npuops.cluster.worker_labels"
            name = "worker_labels_npu_smi_timeout" if is_by_role else "timeout"
            raise AnsibleActionFail(f"{name} is {options['timeout']}. Give it at least 1 second.")
        kwargs["module_args"] = {"options": options, "sources": SOURCES, "oldest_python": list(OLDEST)}
        return super()._execute_module(*args, **kwargs)
