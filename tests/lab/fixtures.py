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
    for item in items:
        if "lab" in item.fixturenames or hasattr(item.module, "Lab"):
            item.add_marker("cluster")
    # The shared lab starts last, so that it competes with no other cluster. The scenarios get it while it is new.
    items.sort(key=lambda item: ("lab" in item.fixturenames) * (1 if item.path.name == "test_molecule.py" else 2))
