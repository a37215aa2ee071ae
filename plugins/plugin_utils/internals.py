"""What this collection needs from Ansible and no public API gives. tests/integration/internals checks each part."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.template import Templar
from ansible.utils.display import Display


class TaskVariables(Mapping[str, Any]):
    """The variables that the action's task would have on another host, in Ansible's order of precedence.

    `hostvars` is not enough: it lacks the variables of the play, the role and the task.
    """

    def __init__(self, action: ActionBase, host: str) -> None:
        self._action = action
        task, manager = action._task, action._task.get_variable_manager()
        # Without the last two, each call lists every host of the play again.
        self._raw: dict[str, Any] = manager.get_vars(
            play=task.get_play(), host=manager._inventory.get_host(host), task=task, _hosts=[host], _hosts_all=[host]
        )

    @cached_property
    def _templar(self) -> Templar:
        return self._action._templar.copy_with_new_env(available_variables=self._raw)

    def __getitem__(self, name: str) -> Any:
        value = self._raw[name]
        is_plain = isinstance(value, bool | int) or (isinstance(value, str) and "{" not in value)
        return value if is_plain else self._templar.template(value)

    def __contains__(self, name: object) -> bool:
        return name in self._raw

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)


@contextmanager
def unlogged(action: ActionBase) -> Iterator[None]:
    """Keep a command's raw output out of -vvv and ANSIBLE_DEBUG.

    Ansible's masking cannot do this, as a secret can be registered only after it has been read.
    """
    context, display = action._connection._play_context, Display()
    no_log, context.no_log = context.no_log, True
    vars(display)["debug"] = lambda *args, **kwargs: None
    try:
        yield
    finally:
        context.no_log = no_log
        del vars(display)["debug"]
