"""What ansible-doc shows must work as shown."""

import ast

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from tests.lab import ansible
from tests.lab.ansible import REPOSITORY

PLUGINS = {path.stem: path for kind in ("modules", "lookup") for path in (REPOSITORY / "plugins" / kind).glob("*.py")}
MODULES = sorted(name for name, path in PLUGINS.items() if path.parent.name == "modules")


def section(plugin, name):
    for statement in ast.parse(PLUGINS[plugin].read_text()).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == name:
            return yaml.safe_load(ast.literal_eval(statement.value))
    raise AssertionError(f"{plugin} has no {name}")


def calls(module, node):
    """The arguments of each task that calls the module, however deep in plays and blocks."""
    if isinstance(node, dict) and f"npuops.cluster.{module}" in node:
        yield node[f"npuops.cluster.{module}"] or {}
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from calls(module, child)


def argument_spec(options):
    spec = {}
    for name, option in options.items():
        spec[name] = {key: option[key] for key in ("type", "elements", "required") if key in option}
        if "choices" in option:
            spec[name]["choices"] = list(option["choices"])
        if "suboptions" in option:
            spec[name]["options"] = argument_spec(option["suboptions"])
    return spec


def as_play(example):
    return example if "hosts" in example else {"hosts": "all", "tasks": [example]}


@pytest.mark.parametrize("module", MODULES)
def test_examples_fit_the_documented_options(module):
    examples = [arguments for plugin in PLUGINS for arguments in calls(module, section(plugin, "EXAMPLES"))]
    assert examples
    for arguments in examples:
        spec = argument_spec(section(module, "DOCUMENTATION").get("options") or {})
        # A template's type is not known until it runs.
        spec.update({name: {"type": "raw"} for name in spec if "{{" in str(arguments.get(name))})
        assert ArgumentSpecValidator(spec).validate(arguments).error_messages == []


@pytest.mark.parametrize("module", MODULES)
def test_a_module_declares_check_and_diff_mode(module):
    assert {"check_mode", "diff_mode"} <= set(section(module, "DOCUMENTATION")["attributes"])


def test_ansible_accepts_every_example():
    plays = [as_play(example) for plugin in PLUGINS for example in section(plugin, "EXAMPLES")]
    ansible.playbook(plays, "--syntax-check").succeeded()
