import pytest

from tests.lab import htcondor_scenario


@pytest.mark.parametrize("role", ["htcondor_slots", "htcondor_negotiator"])
def test_scenario(role):
    assert htcondor_scenario.run("25", ["molecule", "test", "-s", role]) == 0
