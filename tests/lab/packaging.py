"""The collection as users get it: cloned, built and installed away from this checkout."""

import ast
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from tests.lab.ansible import REPOSITORY, Controller

SHIPPED = ("CHANGELOG.md", "LICENSE", "README", "docs/", "meta/", "playbooks/", "plugins/", "roles/")
PLUGINS = {path.stem: path for kind in ("modules", "lookup") for path in (REPOSITORY / "plugins" / kind).glob("*.py")}


def documented(plugin: str, section: str) -> Any:
    """Return a plugin's DOCUMENTATION, EXAMPLES or RETURN."""
    for statement in ast.parse(PLUGINS[plugin].read_text()).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == section:
            return yaml.safe_load(ast.literal_eval(statement.value))
    raise AssertionError(f"{plugin} has no {section}")


def example_plays(plugin: str, hosts: str) -> list[dict[str, Any]]:
    """Return a plugin's examples, which are either plays or tasks, as plays."""
    examples: list[dict[str, Any]] = documented(plugin, "EXAMPLES")
    return examples if "hosts" in examples[0] else [{"hosts": hosts, "gather_facts": False, "tasks": examples}]


def files() -> list[str]:
    """Return what a commit of everything would hold."""
    listing = _git(REPOSITORY, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
    return sorted({name for name in listing if (REPOSITORY / name).exists(follow_symlinks=False)})


def clone(directory: Path, leave_out: tuple[str, ...] = ()) -> Path:
    """Make a git repository of the work tree, uncommitted changes included."""
    for name in files():
        if not name.startswith(leave_out):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, directory / name, follow_symlinks=False)
    _git(directory, "init", "--quiet")
    _git(directory, "add", "--all")
    _git(directory, "-c", "user.name=lab", "-c", "user.email=lab@lab.invalid", "commit", "--no-gpg-sign", "-m", "Copy")
    return directory


def build(controller: Controller, source: Path, directory: Path) -> Path:
    controller.run("ansible-galaxy", "collection", "build", str(source), f"--output-path={directory}").succeeded()
    (tarball,) = directory.glob("npuops-cluster-*.tar.gz")
    return tarball


def install(controller: Controller, source: Path | str, directory: Path) -> Controller:
    """Install a tarball or a git URL, and return a controller that knows that copy alone and has no ansible.cfg."""
    directory.mkdir()
    installed = replace(controller, cwd=directory, env={"ANSIBLE_COLLECTIONS_PATH": str(directory / "collections")})
    installed.run("ansible-galaxy", "collection", "install", "--offline", str(source)).succeeded()
    return installed


def _git(directory: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=directory, check=True, stdout=subprocess.PIPE, text=True).stdout
