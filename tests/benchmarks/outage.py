"""Seconds for which a master is out of service: edited by hand, and changed by site.yml, in one cluster.

The hand edit is the manual's procedure with its mistakes corrected: overwrite one manifest, wait until the master
is back, then the other. Out of service means that the master's own /readyz does not say ok.
"""

import io
import time
from collections.abc import Mapping
from contextlib import redirect_stdout

import yaml

from tests.lab import traffic
from tests.lab.cluster import Lab
from tests.lab.host import Host
from tests.lab.spec import Spec, masters
from tests.lab.waiting import wait_for

Flags = Mapping[str, Mapping[str, str]]

FIRST: Flags = {
    "kube-apiserver": {"max-requests-inflight": "20000", "max-mutating-requests-inflight": "2000"},
    "etcd": {"quota-backend-bytes": "8589934592", "auto-compaction-retention": "1h"},
}
LATER: Flags = {"kube-apiserver": {"max-requests-inflight": "21000"}, "etcd": {"auto-compaction-retention": "2h"}}
REQUESTS = {"kube-apiserver": {"cpu": "35000m"}, "etcd": {"cpu": "20000m", "memory": "10000Mi"}}


def edit_by_hand(lab: Lab, master: Host, flags: Flags) -> None:
    for component, wanted in flags.items():
        manifest = master.path(f"/etc/kubernetes/manifests/{component}.yaml")
        pod = yaml.safe_load(manifest.read_text())
        container = pod["spec"]["containers"][0]
        kept = [word for word in container["command"] if word[2:].partition("=")[0] not in wanted]
        container["command"] = kept + [f"--{name}={value}" for name, value in wanted.items()]
        container["resources"] = {"requests": REQUESTS[component]}
        manifest.write_text(yaml.safe_dump(pod))
        _wait_until_back(lab, master, component, container["command"])


def _wait_until_back(lab: Lab, master: Host, component: str, command: list[str]) -> None:
    wait_for(f"the new {component}", lambda: command in master.processes(component).values(), timeout=300)
    wait_for(f"{master.name} to serve", lab.api_at(f"{master.address}:6443").ready, timeout=300)
    time.sleep(5)  # for the watchers to return


def main() -> None:
    with Lab(Spec(masters=masters(3))) as lab, traffic.watchers(lab):
        by_hand, *ours = lab.masters
        print(f"{'':14}{'by hand':>10}" + f"{'site.yml':>10}" * len(ours))
        print(f"{'':14}" + "".join(f"{master.name:>10}" for master in lab.masters))
        for name, flags in {"first tuning": FIRST, "later change": LATER}.items():
            variables = {"master_tuning_flags": flags["kube-apiserver"], "etcd_tuning_flags": flags["etcd"]}
            variables["npuops_cards"] = 10000
            selection = ("--tags", "master_tuning,etcd_tuning", "--limit", f"!{by_hand.name}")
            with traffic.outages(lab) as seconds, redirect_stdout(io.StringIO()):
                edit_by_hand(lab, by_hand, flags)
                with traffic.reading_and_writing(lab) as requests:
                    lab.ansible.playbook("site.yml", *selection, variables=variables).succeeded()
            failed = f"   during site.yml {len(requests.failed)} requests failed, and {requests.succeeded:,} succeeded"
            print(f"{name:14}" + "".join(f"{value:8.1f} s" for value in seconds.values()) + failed, flush=True)


if __name__ == "__main__":
    main()
