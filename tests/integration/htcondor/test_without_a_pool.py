from tests.lab import ansible, numa


def test_the_playbooks_are_silent_without_the_groups():
    plays = [{"import_playbook": f"npuops.cluster.{name}"} for name in ("htcondor", "revert_htcondor")]
    run = ansible.playbook(plays).succeeded()
    assert "TASK" not in run.output
    assert "[WARNING]" not in run.output


def test_numa_facts(tmp_path):
    numa.add_nodes(tmp_path, {0: ("0-1,4", 1024), 2: ("", 512)})
    nodes = ansible.module("numa_facts", {"sysfs_root": str(tmp_path)})["ansible_facts"]["numa"]["nodes"]
    assert [(node["id"], node["cpus"], node["memory_mb"]) for node in nodes] == [(0, [0, 1, 4], 1024), (2, [], 512)]
