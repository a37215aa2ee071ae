"""Seconds for which a master is out of service: by hand, by version 1.0.0 and by site.yml, in one cluster.

The hand edit is the manual's procedure with its mistakes corrected: overwrite one manifest, wait until the master
is back, then the other. Out of service means that the master's own /readyz does not say ok.
"""

import io
import time
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial

import yaml

from tests.lab import traffic
from tests.lab.ansible import Controller
from tests.lab.cluster import Lab
from tests.lab.host import Host
from tests.lab.release import first_release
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


def run_site(lab: Lab, master: Host, flags: Flags, controller: Controller) -> None:
    variables = {
        "master_tuning_flags": flags["kube-apiserver"],
        "etcd_tuning_flags": flags["etcd"],
        "npuops_cards": 10000,
    }
    selection = ("--tags", "master_tuning,etcd_tuning", "--limit", master.name)
    with redirect_stdout(io.StringIO()):
        controller.playbook("site.yml", *selection, variables=variables).succeeded()


def main() -> None:
    with Lab(Spec(masters=masters(3))) as lab, traffic.watchers(lab):
        ways = {"by hand": edit_by_hand}
        if old := first_release(lab.ansible):
            ways["version 1.0.0"] = partial(run_site, controller=old)
        ways["site.yml"] = partial(run_site, controller=lab.ansible)
        for master, (way, change) in zip(lab.masters, ways.items(), strict=False):
            for name, flags in {"first tuning": FIRST, "later change": LATER}.items():
                with traffic.outages(lab) as seconds, traffic.reading_and_writing(lab) as requests:
                    change(lab, master, flags)
                failed = f"{len(requests.failed)} requests failed, and {requests.succeeded:,} succeeded"
                print(f"{way:15}{name:14}{seconds[master.name]:6.1f} s   {failed}", flush=True)


if __name__ == "__main__":
    main()
