"""What the collection's action plugins share."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ..module_utils.errors import NpuopsError
from .inventory import masters
from .kube.access import open_api
from .kube.api import KubeApi
from .settings import plain, role_settings

_OLD_PYTHON = (
    r"SyntaxError|future feature annotations|requires (a minimum of )?Python|python[\d.]*: (No such file|not found)"
)


def python_fault(result: Mapping[str, Any]) -> NpuopsError | None:
    """The real cause, where a module never ran for want of a Python that can run it."""
    if not re.search(_OLD_PYTHON, f"{result.get('module_stdout')} {result.get('module_stderr')} {result.get('msg')}"):
        return None
    return NpuopsError(
        "Its Python is missing, or too old for this collection or for this ansible-core",
        "Install Python 3.9 or later there (3.7 is enough with ansible-core 2.16) "
        "and name it in ansible_python_interpreter.",
    )


class HostAction(ActionBase):
    """Runs on the controller, once for each host of the play."""

    argument_spec: ClassVar[dict[str, Any]] = {}
    task_vars: dict[str, Any]

    @abstractmethod
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        """The task's result. An NpuopsError fails the task."""

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        args = plain(ActionBase.validate_argument_spec(self, self.argument_spec)[1])
        with ExitStack() as self._cleanup:
            try:
                return {"changed": False, **self.perform(args)}
            except NpuopsError as error:
                return {"changed": False, "failed": True, "msg": self.describe_failure(error)}

    def describe_failure(self, error: NpuopsError) -> str:
        return f"{self.task_vars['inventory_hostname']}: {error}"

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def diff_mode(self) -> bool:
        return bool(self._task.diff)

    def variable(self, name: str, default: object = None) -> Any:
        return plain(self._templar.template(self.task_vars.get(name, default)))

    def settings(self, role: str) -> dict[str, Any]:
        return role_settings(role, self.task_vars, self._templar.template)

    def execute(self, module: str, args: dict[str, Any]) -> dict[str, Any]:
        """Run one of our modules on the task's host."""
        name = f"npuops.cluster.{module}"
        result = dict(self._execute_module(module_name=name, module_args=args, task_vars=self.task_vars))
        result.pop("invocation", None)
        if fault := python_fault(result):
            raise fault
        return result

    def say(self, text: str) -> None:
        """Print now, as it is: a result would come only at the end, and folded."""
        self._display.display(text)

    def warn(self, text: str) -> None:
        self._display.warning(f"{self.task_vars['inventory_hostname']}: {text}")

    def api_hosts(self) -> list[str]:
        """Whose admin.conf to use, best first: masters that are in the play have not failed yet."""
        in_play = set(self.task_vars.get("ansible_play_hosts", ()))
        return sorted(masters(self.task_vars["groups"]), key=lambda host: host not in in_play)

    @cached_property
    def api(self) -> KubeApi:
        return open_api(self, self.variable("npuops_kubeconfig"), self.api_hosts(), self._cleanup)


class ClusterAction(HostAction):
    """Runs once for the whole play, and connects to no host of its own accord."""

    BYPASS_HOST_LOOP = True
    _requires_connection = False

    def describe_failure(self, error: NpuopsError) -> str:
        return str(error)
