import pytest

from tests.lab.ansible import Controller


# Volcano can only run on a labelled master, so the labels come first, as in site.yml.
@pytest.mark.parametrize("role", ["worker_labels", "etcd_tuning", "master_tuning", "volcano_sizing"])
def test_scenario(lab, role):
    controller = Controller(prefix=lab.ansible.prefix, env=lab.environment)
    run = controller.run("molecule", "test", "--scenario-name", role).succeeded()
    assert " passed" in run.output
