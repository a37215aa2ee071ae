"""Explain a module failure that is caused by a missing or old Python on the host."""

import re
import shlex
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase, normal

from ...module_utils._host.errors import NpuopsError
from .internals import run_command, used_python

OLDEST = (3, 9)
_NEXT_STEP = "Install Python {}.{} or later there and name it in ansible_python_interpreter.".format(*OLDEST)
_NOT_FOUND = 127  # the shell's exit status


def python_fault(action: ActionBase) -> NpuopsError | None:
    """Ask the host for the version of the Python that ran the last module. Return None if that is not the cause."""
    interpreter = used_python(action)
    if not interpreter:
        return None
    try:
        reply = run_command(action, shlex.join([*shlex.split(interpreter), "--version"]))
    except AnsibleConnectionFailure:
        return None
    if reply["rc"] == _NOT_FOUND:
        return NpuopsError(f"It has no Python at {interpreter}", _NEXT_STEP)
    found = re.search(r"^Python (\d+)\.(\d+)", f"{reply['stdout']}\n{reply['stderr']}", re.MULTILINE)
    if found and (int(found[1]), int(found[2])) < OLDEST:
        return NpuopsError(f"Its {interpreter} is {found[0]}, which is too old", _NEXT_STEP)
    return None


class ModuleAction(normal.ActionModule):
    """Run the task's module as Ansible does, and name the host's Python if that is why it failed."""

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = normal.ActionModule.run(self, tmp, task_vars)
        if result.get("failed") and (fault := python_fault(self)):
            host = self._task.delegate_to or (task_vars or {})["inventory_hostname"]
            return {"failed": True, "msg": f"{host}: {fault}", "python_fault": str(fault)}
        return result
