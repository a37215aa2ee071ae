"""site.yml on each Kubernetes version, on three masters, and what kubeadm's upgrade then makes of it."""

import pytest
import yaml

from tests.full.control_plane import looking
from tests.lab import traffic
from tests.lab.cluster import Lab
from tests.lab.spec import Machine, Spec, masters

UPGRADE_OPTIONS = {"1.17": "--experimental-kustomize", "1.20": "--experimental-patches"}


@pytest.mark.parametrize("version", ["1.17", "1.20", "1.25", "1.30"])  # 1.34 is in test_three_masters.py
def test_site(version, tmp_path):
    spec = Spec(version, masters(3), (Machine("worker1", "atlas_800_full"),), volcano=True)
    variables = {"npuops_cards": 10000, "volcano_sizing_stable_seconds": 2}
    with Lab(spec) as lab:
        with traffic.reading_and_writing(lab) as requests:
            run = lab.ansible.playbook("site.yml", variables=variables).succeeded()
        # With etcd 3.4, any change of leader fails the requests that are in etcd at that moment.
        on_3_4 = spec.etcd_version.startswith("3.4")
        assert [failure for failure in requests.failed if not (on_3_4 and "leader changed" in failure)] == []
        assert len(requests.failed) <= 2
        for master in lab.masters:
            flags = looking.flags(master, "kube-apiserver")
            assert flags["max-requests-inflight"] == "20000"
            assert ("watch-cache-sizes" in flags) == (spec.minor < 19)
            assert ("shutdown-send-retry-after" in flags) == (spec.minor >= 23)
            assert ("shutdown-watch-termination-grace-period" in flags) == (spec.minor >= 27)
            assert looking.flags(master, "etcd")["quota-backend-bytes"] == "8589934592"
            assert [looking.cpu_request(master, name) for name in looking.COMPONENTS] == ["20000m", "35000m"]
        assert lab.api.get("/api/v1/nodes/worker1")["metadata"]["labels"]["accelerator-type"] == "module"
        pids = looking.pids(lab)
        assert lab.ansible.playbook("site.yml", variables=variables).succeeded().changed == 0
        assert looking.pids(lab) == pids
        lab.ansible.playbook("verify.yml", variables={**variables, "verify_report_dir": str(tmp_path)}).succeeded()

        option = UPGRADE_OPTIONS.get(version, "--patches")
        assert f"{option} /etc/kubernetes/patches" in run.text
        master = lab.masters[0]
        upgrade = ("kubeadm", "upgrade", "node", "phase", "control-plane", "--dry-run")
        printed = master.run(*upgrade, option, "/etc/kubernetes/patches")
        manifest = printed.partition('kube-apiserver.yaml" with content:\n')[2].partition("[dryrun]")[0]
        (container,) = yaml.safe_load(manifest.replace("\t", ""))["spec"]["containers"]
        assert "--max-requests-inflight=20000" in container["command"]
        assert container["resources"]["requests"]["cpu"] == "35"
