import pytest
import yaml

from tests.lab.ansible import REPOSITORY

ROLES = sorted(path.name for path in (REPOSITORY / "roles").iterdir())


def read(role, name):
    return yaml.safe_load((REPOSITORY / "roles" / role / name).read_text())


def options(role):
    entry_points = read(role, "meta/argument_specs.yml")["argument_specs"].values()
    return [item for entry_point in entry_points for item in entry_point.get("options", {}).items()]


@pytest.mark.parametrize("role", ROLES)
def test_defaults_equal_the_argument_spec(role):
    defaults = read(role, "defaults/main.yml") or {}
    own = [(name, option) for name, option in options(role) if name.startswith(f"{role}_")]
    assert set(defaults) <= set(dict(own))
    assert [(name, defaults.get(name)) for name, _option in own] == [
        (name, option.get("default")) for name, option in own
    ]


def test_a_variable_that_roles_share_has_one_type_and_default():
    meanings = {}
    for role in ROLES:
        for name, option in options(role):
            meanings.setdefault(name, set()).add((option.get("type"), repr(option.get("default"))))
    assert {name: found for name, found in meanings.items() if len(found) > 1} == {}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_has_a_readme_and_an_entry_point_for_each_spec(role):
    assert (REPOSITORY / "roles" / role / "README.md").is_file()
    for entry_point in read(role, "meta/argument_specs.yml")["argument_specs"]:
        assert read(role, f"tasks/{entry_point}.yml")
