import os

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.cgroup import Cgroup, read_v2
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._host.flags import duration_seconds, parse_flags
from ansible_collections.npuops.cluster.plugins.module_utils._host.process import find_processes, read_process
from ansible_collections.npuops.cluster.plugins.module_utils._host.quantity import amount, format_amount
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize(
    ("resource", "quantity", "expected"),
    [
        ("cpu", 35, 35000),
        ("cpu", "35000m", 35000),
        ("cpu", 0.1, 100),
        ("cpu", "100u", 1),
        ("memory", "10000Mi", 10000 << 20),
        ("memory", "1.5Gi", 3 << 29),
        ("memory", "8G", 8 * 10**9),
        ("memory", "1e3", 1000),
        ("memory", "1E", 10**18),
    ],
)
def test_quantities(resource, quantity, expected):
    assert amount(resource, quantity) == expected


@pytest.mark.parametrize("quantity", ["8GB", "8 Gi", "-1", "", "1e999999", True, "35 cores", None])
def test_what_is_not_a_quantity(quantity):
    with pytest.raises(NpuopsError, match="not a Kubernetes quantity"):
        amount("memory", quantity)


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**50))
def test_formatting_loses_nothing(resource, value):
    assert amount(resource, format_amount(resource, value)) == value


def test_flags_in_every_spelling():
    argv = ["etcd", "--a=1", "-b", "two", "--c", "--d_e", "-1", "--a=x=y", "--f"]
    assert parse_flags(argv) == {"a": "x=y", "b": "two", "c": "true", "d-e": "-1", "f": "true"}


def test_this_process_is_found():
    process = read_process(os.getpid())
    assert process.alive
    assert process in find_processes(os.path.basename(process.argv[0]))


@pytest.mark.parametrize(
    ("request_millicores", "shares", "linear", "curved"), [(250, 256, 10, 35), (35000, 35840, 1367, 1813)]
)
def test_weight_of_a_request(request_millicores, shares, linear, curved):
    for cgroup in (Cgroup(cpu_shares=shares), Cgroup(cpu_weight=linear), Cgroup(cpu_weight=curved)):
        assert cgroup.has_request(request_millicores)
        assert not cgroup.has_request(request_millicores * 2)


def test_cgroup_v2(tmp_path):
    files = {
        "cpu.weight": "1367\n",
        "cpu.max": "550000 100000\n",
        "memory.max": "max\n",
        "cpu.stat": "usage_usec 9\nnr_periods 40\nnr_throttled 10\n",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert read_v2(tmp_path) == Cgroup(cpu_weight=1367, cpu_limit_millicores=5500, periods=40, throttled_periods=10)


@pytest.mark.parametrize(
    ("text", "seconds"), [("", 0), ("0", 0), ("5s", 5), ("1m10s", 70), ("1500ms", 1.5), (".5h", 1800)]
)
def test_go_durations(text, seconds):
    assert duration_seconds(text) == seconds
