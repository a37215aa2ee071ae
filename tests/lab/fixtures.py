"""The pytest plugin that gives integration tests and molecule's scenarios one lab between them."""

from __future__ import annotations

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


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Run its tests last, so that it does not compete for the machine with the others' clusters."""
    items.sort(key=lambda item: "lab" in item.fixturenames)
