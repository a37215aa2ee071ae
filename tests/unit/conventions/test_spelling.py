import re

import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._task.spelling import known_variables, meant

from tests.lab.ansible import REPOSITORY

KNOWN = known_variables()


@pytest.mark.parametrize(
    ("slip", "real"),
    [
        ("master_tuning_flag", "master_tuning_flags"),
        ("etcd_tunning_resources", "etcd_tuning_resources"),
        ("master_tuning_controller_flags", "master_tuning_controller_manager_flags"),
        ("volcano_sizing_controller_resources", "volcano_sizing_controllers_resources"),
        ("npuops_allow_restarts", "npuops_allow_restart"),
        ("npuops_cadrs", "npuops_cards"),
        ("NPUOPS-PLAN", "npuops_plan"),
    ],
)
def test_a_slip_names_the_real_variable(slip, real):
    assert meant(slip, KNOWN) == real


@pytest.mark.parametrize(
    "name",
    [
        *(
            "etcd_backup_retention_count",
            "etcd_backup_day",
            "etcd_data_dir",
            "etcd_quota_backend_bytes",
            "worker_labels",
        ),
        *("master_tuning_result", "master_tuning_flags_prod", "my_master_tuning_flags", "npuops_ticket", "node_labels"),
    ],
)
def test_a_sites_own_variable_is_no_slip(name):
    assert meant(name, KNOWN) is None


def test_every_variable_that_a_playbook_reads_is_known():
    files = [*REPOSITORY.glob("playbooks/**/*.yml"), *REPOSITORY.glob("roles/*/tasks/*.yml")]
    names = {name for file in files for name in re.findall(r"\{\{ ([a-z]\w+) \| default", file.read_text())}
    assert len(names) > 10
    assert names <= KNOWN
