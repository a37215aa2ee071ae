"""What ansible-doc shows must work as shown."""

import json

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from tests.lab import ansible
from tests.lab.packaging import PLUGINS, documented, example_plays

MODULES = sorted(name for name, path in PLUGINS.items() if path.parent.name == "modules")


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


@pytest.mark.parametrize("module", MODULES)
def test_examples_fit_the_documented_options(module):
    examples = [arguments for plugin in PLUGINS for arguments in calls(module, documented(plugin, "EXAMPLES"))]
    assert examples
    for arguments in examples:
        spec = argument_spec(documented(module, "DOCUMENTATION").get("options") or {})
        # A template's type is not known until it runs.
        spec.update({name: {"type": "raw"} for name in spec if "{{" in str(arguments.get(name))})
        assert ArgumentSpecValidator(spec).validate(arguments).error_messages == []


def test_every_module_declares_check_and_diff_mode():
    names = [f"npuops.cluster.{module}" for module in MODULES]
    shown = json.loads(ansible.Controller().run("ansible-doc", "--json", *names).succeeded().output)
    for name in names:
        assert {"check_mode", "diff_mode"} <= set(shown[name]["doc"]["attributes"]), name


def test_ansible_accepts_every_example():
    plays = [play for plugin in PLUGINS for play in example_plays(plugin, "all")]
    ansible.playbook(plays, "--syntax-check").succeeded()
