"""Ansible's own checks of a collection."""

import os
from pathlib import Path

import pytest

from tests.lab import downloads, packaging
from tests.lab.ansible import Controller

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


@pytest.mark.parametrize(
    ("core", "pip", "options"),
    [
        ("oldest-core", "23_1_2", []),
        # This release pins one of pylint's libraries to a source archive on the web, which an index cannot serve.
        ("newest-core", "25_2", ["--skip-test=pylint"]),
    ],
)
def test_sanity(collection, core, pip, options):
    def add_script(home):
        (home / ".ansible/test/cache").mkdir(parents=True)
        (home / f".ansible/test/cache/get_pip_{pip}.py").write_text(GET_PIP)

    programs = downloads.virtualenv(core)
    env = {
        "HOME": str(downloads.cached(("sanity", core, pip), add_script)),
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
    }
    python = (programs / "python").resolve().name.removeprefix("python")
    controller = Controller(bin=programs, cwd=collection, env=env)
    controller.run("ansible-test", "sanity", "--local", "--color=no", f"--python={python}", *options).succeeded()


def test_documentation(collection):
    programs = downloads.virtualenv("docs")
    controller = Controller(bin=programs, cwd=collection, env={"PATH": f"{programs}:{os.environ['PATH']}"})
    checks = ["--plugin-docs", "--validate-collection-refs=self", "--no-skip-rstcheck"]
    controller.run("antsibull-docs", "lint-collection-docs", *checks, ".").succeeded()
