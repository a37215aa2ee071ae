"""A role's variables, checked and defaulted by its argument spec, so that the spec is the one table of them."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ...module_utils._host.errors import NpuopsError

_ROLES = Path(__file__).parents[3] / "roles"


def plain(value: object) -> Any:
    """Return the same data without Ansible's tagged and lazy types."""
    return json.loads(json.dumps(value, default=str))


@cache
def roles() -> list[str]:
    return sorted(path.name for path in _ROLES.iterdir() if path.is_dir())


@cache
def role_options(role: str) -> dict[str, Any]:
    """Return the options of all of a role's entry points."""
    specs = yaml_load((_ROLES / role / "meta/argument_specs.yml").read_bytes())["argument_specs"]
    return {name: option for spec in specs.values() for name, option in spec.get("options", {}).items()}


def role_settings(role: str, variables: Mapping[str, Any], expand: Callable[[Any], Any]) -> dict[str, Any]:
    spec = yaml_load((_ROLES / role / "meta/argument_specs.yml").read_bytes())["argument_specs"]["main"]["options"]
    given = {name: plain(expand(variables[name])) for name in spec if name in variables}
    result = ArgumentSpecValidator(spec).validate({name: value for name, value in given.items() if value is not None})
    if result.error_messages:
        raise NpuopsError(
            f"A variable of the role {role} is wrong: {'; '.join(result.error_messages)}",
            f"`ansible-doc -t role npuops.cluster.{role}` lists what each takes.",
        )
    return dict(result.validated_parameters)
