from tests.lab.htcondor_jobs import slot_nodes
from tests.lab.htcondor_scenario import running_pool


def test_the_startd_has_a_slot_for_each_node_with_cpus():
    assert slot_nodes(running_pool().manager) == ["0", "1"]


def test_the_file_is_readable_by_every_daemon_and_tool(host):
    file = host.file(str(running_pool().manager.path("/etc/condor/config.d/99-npuops-slots.conf")))
    assert (file.user, file.mode) == ("root", 0o644)
    assert file.contains("^SLOT2_CPU_AFFINITY = 1$")
