"""The faults that `make test` tries on etcd 3.5, on 3.4."""

import pytest

from tests.integration.etcd import test_three_members as on_3_5
from tests.lab.etcd import Etcd


@pytest.mark.parametrize(
    "scenario",
    [
        on_3_5.test_refuses_a_member_that_is_cut_off_or_down,
        on_3_5.test_refuses_a_full_disk_a_truncated_snapshot_and_a_corrupt_alarm,
        on_3_5.test_stops_when_a_member_is_killed_mid_run,
        on_3_5.test_a_quiet_cluster_shows_the_free_pages_of_every_member,
        on_3_5.test_skips_a_learner,
    ],
)
def test_on_3_4(scenario):
    scenario("3.4.16")


def test_three_members_of_an_unsafe_version_are_refused():
    with Etcd("3.4.3") as etcd:
        contents = on_3_5.populate(etcd)
        result = on_3_5.maintain(etcd)
        assert (result["failed"], result["changed"], on_3_5.defrags(etcd)) == (True, False, [0, 0, 0])
        assert "can corrupt data on etcd 3.4.3" in result["msg"]
        assert etcd.store.contents() == contents
