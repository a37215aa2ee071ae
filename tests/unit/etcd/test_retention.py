from datetime import datetime, timedelta

from ansible_collections.npuops.cluster.plugins.module_utils._etcd.retention import snapshot_name, surplus
from hypothesis import given, settings
from hypothesis import strategies as st

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
seeded = settings(derandomize=True, max_examples=100, deadline=None)
gaps = st.one_of(st.timedeltas(MINUTE, 30 * MINUTE), st.timedeltas(MINUTE, 30 * DAY))
runs = st.lists(st.tuples(gaps, st.sampled_from(["tuning", "maintenance"])), min_size=1, max_size=40)


class Directory:
    def __init__(self, keep=3, names=()):
        self.keep, self.names, self.now = keep, set(names), datetime(2026, 1, 1)

    def take(self, gap, purpose="maintenance"):
        self.now += gap
        name = snapshot_name(0xAB, self.now, purpose)
        self.names.add(name)
        self.names -= set(surplus(self.names, name, self.keep))
        return name


@seeded
@given(runs, st.integers(1, 12))
def test_the_newest_and_the_first_tunings_stay_and_the_number_is_bounded(history, keep):
    directory, taken = Directory(keep), []
    for gap, purpose in history:
        taken.append(directory.take(gap, purpose))
        assert directory.names >= {*taken[-keep:], *[name for name in taken if "tuning" in name][:1]}
        assert len(directory.names) <= keep + 8


@seeded
@given(st.integers(0, 30), st.timedeltas(DAY / 4, 90 * DAY), st.integers(1, 60), st.integers(1, 3))
def test_retries_leave_the_snapshots_on_both_sides_of_the_pause_before_them(nights, pause, retries, keep):
    directory = Directory(keep)
    for _night in range(nights):
        directory.take(DAY)
    around = {directory.take(DAY), directory.take(pause, "tuning" if nights % 2 else "maintenance")}
    for _retry in range(retries):
        directory.take(2 * MINUTE, "tuning")
    assert around <= directory.names


def test_two_days_of_slow_retries_leave_the_last_good_one():
    directory = Directory()
    good = [directory.take(DAY) for _night in range(20)][-1]
    for _retry in range(24):
        directory.take(DAY / 12)
    assert good in directory.names


def test_nightly_snapshots_go_after_a_week():
    directory = Directory()
    taken = [directory.take(DAY) for _night in range(30)]
    assert directory.names == set(taken[-8:])


def test_of_many_from_version_1_the_oldest_three_stay():
    old = [f"npuops-etcd-ab-2025010{day}T000000.000000Z.db" for day in range(1, 10)]
    directory = Directory(names=old)
    taken = [directory.take(30 * DAY) for _month in range(3)]
    assert directory.names == {*old[:3], *taken}


def test_other_files_stay():
    others = {"a.db", "npuops-etcd-ab-20251345T000000.000000Z-tuning.db"}
    others |= {snapshot_name(0xABC, datetime(2001, 1, day), "maintenance") for day in range(1, 9)}
    directory = Directory(1, others)
    directory.take(DAY)
    assert others < directory.names


def test_the_new_one_stays_when_the_clock_goes_back():
    directory = Directory(1)
    for _run in range(20):
        assert directory.take(-DAY) in directory.names
    assert len(directory.names) <= 9
