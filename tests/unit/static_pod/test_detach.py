import os
import signal

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.detach import run_detached
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def rescue():
    return {"rescued": True}


@pytest.mark.parametrize("result", [{}, {"changed": True}])
def test_any_result_comes_back_without_a_rescue(result):
    assert run_detached(lambda: result, rescue) == result


def test_killed_work_is_rescued():
    assert run_detached(die, rescue) == {"rescued": True}


def test_a_crash_is_rescued_and_keeps_its_traceback():
    result = run_detached(lambda: 1 / 0, rescue)
    assert result["rescued"]
    assert "ZeroDivisionError" in result["traceback"]


def test_a_killed_rescue_says_to_run_again():
    with pytest.raises(NpuopsError, match="Run again to finish or undo it"):
        run_detached(die, die)
