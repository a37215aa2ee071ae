"""The pytest plugin that gives integration tests and molecule's scenarios one lab between them."""

import os
from collections.abc import Iterator

import pytest

from tests.lab.cluster import Lab
from tests.lab.spec import MIXED


@pytest.fixture(scope="session")
def lab() -> Iterator[Lab]:
    """The shared lab, which earlier tests may have tuned: the one of `python -m tests.lab run`, or else a new one."""
    if running := "NPUOPS_LAB" in os.environ and Lab.running(os.environ["NPUOPS_LAB"]):
        yield running
    else:
        with Lab(MIXED) as started:
            yield started


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """One process takes all tests that need a cluster, and begins with them. Any other file stays in one process."""
    for item in items:
        is_cluster = "lab" in item.fixturenames or hasattr(item.module, "Lab") or item.get_closest_marker("cluster")
        if is_cluster:
            item.add_marker("cluster")
        item.add_marker(
            pytest.mark.xdist_group("cluster" if is_cluster else f"{item.path.parent.name}.{item.path.stem}")
        )
    # The shared lab starts last, so that it competes with no other cluster. The scenarios get it while it is new.
    items.sort(key=lambda item: _shares_lab(item) * (1 if item.path.name == "test_molecule.py" else 2))
    items.sort(key=lambda item: item.get_closest_marker("cluster") is None)


def _shares_lab(item: pytest.Function) -> bool:
    """A file may have a fixture `lab` of its own."""
    return "lab" in item.fixturenames and not hasattr(item.module, "lab")
