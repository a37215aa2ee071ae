import json

import pytest

testinfra_hosts = ["ansible://master"]


@pytest.mark.parametrize(
    ("name", "cpu", "memory", "millicores"),
    [("volcano-scheduler", "20", "8Gi", 20000), ("volcano-controller", "2500m", "4Gi", 2500)],
)
def test_one_pod_runs_with_the_planned_size(host, name, cpu, memory, millicores):
    listing = "kubectl --kubeconfig /etc/kubernetes/admin.conf -n volcano-system get pods -l app=%s -o json"
    (pod,) = json.loads(host.check_output(listing, name))["items"]
    size = {"cpu": cpu, "memory": memory}
    assert pod["spec"]["containers"][0]["resources"] == {"requests": size, "limits": size}
    (status,) = pod["status"]["containerStatuses"]
    assert (status["ready"], status["restartCount"]) == (True, 0)

    cgroup = f"*/{status['containerID'].rpartition('/')[2]}/*"
    quota = host.check_output(
        r"find /sys/fs/cgroup -path %s \( -name cpu.cfs_quota_us -o -name cpu.max \) -exec cat {} +", cgroup
    )
    assert quota.split()[0] == str(millicores * 100)
