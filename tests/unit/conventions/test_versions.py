"""Every file gives the same floors, and none names a release below them."""

import re
import tomllib

import yaml
from ansible_collections.npuops.cluster.plugins.plugin_utils import ANSIBLE_CORE, PYTHON
from ansible_collections.npuops.cluster.plugins.plugin_utils._ansible.host_python import OLDEST

from tests.lab import node, packaging
from tests.lab.ansible import REPOSITORY

# A name, then one version or a list of them, as in "Python 3.9 or 3.10" and "ansible-core>=2.22".
VERSIONS = r"[ _=<>/:'\"`(-]*(\d\.\d+(?:[\d.]*(?:, | to | or | and )\d\.\d+)*)"


def read(name):
    return (REPOSITORY / name).read_text(errors="replace")


def dotted(version):
    return ".".join(map(str, version))


def test_the_floors_agree():
    project, galaxy = tomllib.loads(read("pyproject.toml"))["project"], yaml.safe_load(read("galaxy.yml"))
    assert read(".python-version").strip() == project["requires-python"].removeprefix(">=") == dotted(PYTHON)
    assert project["dependencies"] == [f"ansible-core>={dotted(ANSIBLE_CORE)}"]
    assert yaml.safe_load(read("meta/runtime.yml"))["requires_ansible"] == f">={dotted(ANSIBLE_CORE)}.0"
    for meta in REPOSITORY.glob("roles/*/meta/main.yml"):
        assert yaml.safe_load(read(meta))["galaxy_info"]["min_ansible_version"] == dotted(ANSIBLE_CORE), meta
    assert yaml.safe_load(read("tests/config.yml"))["modules"]["python_requires"] == f">={dotted(OLDEST)}"
    assert dotted(OLDEST) == node.PYTHON
    assert project["version"] == galaxy["version"]
    assert set(re.findall(r"npuops-cluster-([\d.]+)\.tar", read("docs/install.md"))) == {galaxy["version"]}


def test_only_the_changelog_names_an_older_release():
    found = []
    for name in packaging.files():
        if name != "CHANGELOG.md" and (REPOSITORY / name).is_file():
            for product, floor in (("python", OLDEST), (r"\b(?:core|ansible)", ANSIBLE_CORE)):
                for listed in re.findall(product + VERSIONS, read(name), re.IGNORECASE):
                    versions = [tuple(map(int, pair)) for pair in re.findall(r"(?<![\d.])(\d)\.(\d+)", listed)]
                    found += [f"{name}: {dotted(version)}" for version in versions if (2, 0) <= version < floor]
    assert found == []
