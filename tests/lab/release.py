"""An earlier release of the collection, from this clone's history."""

import subprocess
from dataclasses import replace
from pathlib import Path

from tests.lab import downloads
from tests.lab.ansible import REPOSITORY, Controller

FIRST = "65b98bc"


def first_release(controller: Controller) -> Controller | None:
    """Return the same controller with the playbooks of 1.0.0. None in a clone without that commit."""
    git = ["git", "-c", f"safe.directory={REPOSITORY}", "-C", str(REPOSITORY)]
    archive = subprocess.run([*git, "archive", FIRST], capture_output=True, check=False)

    def unpack(directory: Path) -> None:
        subprocess.run(["tar", "-xC", directory], input=archive.stdout, check=True)

    return None if archive.returncode else replace(controller, cwd=downloads.cached(("release", FIRST), unpack))
