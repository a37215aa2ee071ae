"""Ansible's own checks of a collection."""

import os
import sys
from pathlib import Path

import pytest

from tests.lab import downloads, packaging
from tests.lab.ansible import Controller

PIP = "25.2"  # as ansible-test pins it
# ansible-test downloads a script that installs pip, unless it has one cached. This one needs no network.
GET_PIP = """
import ensurepip, pathlib, runpy, sys
(wheel,) = pathlib.Path(ensurepip.__file__).with_name("_bundled").glob("pip-*.whl")
sys.path.insert(0, str(wheel))
sys.argv[1:] = ["install", *(word for word in sys.argv[1:] if word not in ("--no-setuptools", "--no-wheel"))]
runpy.run_module("pip", run_name="__main__")
"""


@pytest.fixture
def collection(tmp_path):
    """Both tools want a real directory with this path."""
    return packaging.clone(tmp_path / "ansible_collections/npuops/cluster", leave_out=("collections/",))


def test_sanity(collection):
    def add_script(home):
        (home / ".ansible/test/cache").mkdir(parents=True)
        (home / f".ansible/test/cache/get_pip_{PIP.replace('.', '_')}.py").write_text(GET_PIP)

    env = {
        "HOME": str(downloads.cached(("sanity", PIP), add_script)),
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
    }
    python = "{}.{}".format(*sys.version_info)
    controller = Controller(cwd=collection, env=env)
    # ansible-test pins one of pylint's libraries to a source archive on the web, which an index cannot serve.
    controller.run(
        "ansible-test", "sanity", "--local", "--color=no", f"--python={python}", "--skip-test=pylint"
    ).succeeded()


def test_documentation(collection):
    programs = downloads.virtualenv(*downloads.pins("docs"))
    controller = Controller(bin=programs, cwd=collection, env={"PATH": f"{programs}:{os.environ['PATH']}"})
    checks = ["--plugin-docs", "--validate-collection-refs=self", "--no-skip-rstcheck"]
    controller.run("antsibull-docs", "lint-collection-docs", *checks, ".").succeeded()
