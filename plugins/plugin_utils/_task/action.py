"""What the collection's action plugins share."""

import threading
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase, VariableLayer

from ...module_utils._host.errors import NpuopsError
from .._ansible.host_python import python_fault
from .._ansible.internals import TaskVariables, VariableSources, unlogged
from .._ansible.masking import masked
from .._ansible.settings import plain, role_settings
from .._inventory.inventory import host_variable, masters
from .._kube.access import open_api
from .._kube.api import KubeApi

# The prefix of the variables in which one task leaves a value for a later one.
KEPT = "__npuops_"
# The name under which a run keeps its one plan.
SHARED_PLAN = "sizing_plan"
_FIRST_NEWS_SECONDS, _NEWS_SECONDS = 5, 20


class HostAction(ActionBase):
    """Runs on the controller, once for each host of the play."""

    argument_spec: ClassVar[dict[str, Any]] = {}
    task_vars: dict[str, Any]

    @abstractmethod
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        """Return the task's result. An NpuopsError fails the task."""

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        self._kept: dict[str, object] = {}
        args = plain(ActionBase.validate_argument_spec(self, self.argument_spec)[1])
        with ExitStack() as self._cleanup:
            try:
                return {"changed": False, **self.perform(args)}
            except NpuopsError as error:
                return {"changed": False, "failed": True, "msg": self.describe_failure(error)}

    def describe_failure(self, error: NpuopsError) -> str:
        return f"{self.host}: {error}"

    @property
    def host(self) -> str:
        """The host that the task acts on."""
        return str(self._task.delegate_to or self.task_vars["inventory_hostname"])

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def diff_mode(self) -> bool:
        return bool(self._task.diff)

    def variable(self, name: str, host: str | None = None) -> Any:
        """Return a variable as this task has it, here or on another host. None if it is not set."""
        if host:
            return plain(host_variable(self.variables_of(host), host, name))
        return plain(self._templar.template(self.task_vars.get(name)))

    def variables_of(self, host: str) -> Mapping[str, Any]:
        """Return the variables that this task would have on another host."""
        return TaskVariables(self._variable_sources, host)

    def variable_names(self, hosts: Iterable[str]) -> dict[str, list[str]]:
        """Return the name of each variable that this task would have on those hosts, with the hosts."""
        return self._variable_sources.names(hosts)

    @cached_property
    def _variable_sources(self) -> VariableSources:
        return VariableSources(self)

    def keep(self, name: str, value: object) -> None:
        """Keep a value for later tasks of this run. Unlike a fact, it is never printed and reaches no fact cache."""
        self._kept[KEPT + name] = value
        self.register_host_variables(self._kept, VariableLayer.EPHEMERAL_FACT)

    def kept(self, name: str, host: str | None = None) -> Any:
        """Return what an earlier task of this run kept, here or on another host. None if there is nothing."""
        variables = self.task_vars["hostvars"][host] if host else self.task_vars
        # A managed host can return a fact of any name, which Ansible then makes a variable.
        return None if KEPT + name in variables.get("ansible_facts", ()) else plain(variables.get(KEPT + name))

    def keep_outcome(self, part: str, changed: bool, lines: Sequence[str], problems: Sequence[str] = ()) -> None:
        """Keep what one part of the run did, for the closing summary."""
        self.keep(f"outcome_{part}", {"changed": changed, "lines": list(lines), "problems": list(problems)})

    def settings(self, role: str, host: str | None = None) -> dict[str, Any]:
        """Return a role's variables as this task has them, here or on another host."""
        if host and host != self.task_vars["inventory_hostname"]:
            return role_settings(role, self.variables_of(host), lambda value: value)
        return role_settings(role, self.task_vars, self._templar.template)

    def execute(self, module: str, args: dict[str, Any], awaited: str | None = None) -> dict[str, Any]:
        """Run one of our modules on the task's host. `awaited` says what a long run of it is waiting for."""
        name = f"npuops.cluster.{module}"
        with unlogged(self), self.waiting(f"{self.host}: waiting for {awaited or module}"):
            result = dict(self._execute_module(module_name=name, module_args=args, task_vars=self.task_vars))
        result.pop("invocation", None)
        if result.get("failed") and (fault := python_fault(self)):
            raise fault
        return result

    def say(self, text: str) -> None:
        """Print now, as it is: a result would come only at the end, and folded."""
        self._display.display(masked(text))

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        """While the block runs, say now and then what it waits for. `what` begins with the host or the component."""
        began, done = time.monotonic(), threading.Event()

        def tell() -> None:
            pause = _FIRST_NEWS_SECONDS
            while not done.wait(pause):
                self.say(f"{what}: {time.monotonic() - began:.0f} s so far")
                pause = min(2 * pause, _NEWS_SECONDS)

        teller = threading.Thread(target=tell, daemon=True)
        teller.start()
        try:
            yield
        finally:
            done.set()
            teller.join()

    def warn(self, text: str) -> None:
        self._display.warning(masked(f"{self.host}: {text}"))

    def api_hosts(self) -> list[str]:
        """Return the hosts whose admin.conf to try. Masters in the play come first, as they have not failed."""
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
