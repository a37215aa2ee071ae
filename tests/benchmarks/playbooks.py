"""Each Kubernetes playbook and module from start to end, over SSH: the first run, and a run with nothing to change.

python -m tests.benchmarks.playbooks [small] [large]

"small" is one master and three workers, whose hardware is read. "large" is three masters and 1,250 declared workers,
which are Nodes without a kubelet, so detection is off. The pause between masters is set to 1 s.
"""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

from tests.lab.ansible import Controller
from tests.lab.apiserver import node
from tests.lab.cluster import Lab
from tests.lab.spec import MIXED, Spec, masters

WORKERS = [f"npu{number:04}" for number in range(1250)]
# A kubelet that loses its API server twice within this time waits up to a minute before it watches pods again.
KUBELET_FORGETS_SECONDS = 120
PATCH = {"path": "/etc/kubernetes/manifests/kube-apiserver.yaml", "flags": {"event-ttl": "2h"}}


def row(name: str, run: Callable[[], object], twice: bool = True) -> None:
    seconds = []
    for _attempt in range(1 + twice):
        started = time.monotonic()
        with redirect_stdout(io.StringIO()):
            run()
        seconds.append(time.monotonic() - started)
    print(f"{name:<32}" + "".join(f"{taken:>9.1f} s" for taken in seconds), flush=True)


def playbooks(title: str, controller: Controller, variables: dict[str, Any], *extra: str) -> None:
    print(f"\n{title:<32}{'first':>11}{'again':>11}")
    with tempfile.TemporaryDirectory() as scratch:
        files = {"verify_report_dir": scratch, "npuops_survey_file": f"{scratch}/survey.yml", "verify_fail_on": "never"}

        def play(command: str) -> None:
            controller.playbook(*command.split(), variables={"npuops_cards": 10000, **files, **variables}).succeeded()

        row("site.yml --check --diff", partial(play, "site.yml --check --diff"), twice=False)
        row(
            "plan.yml, with everything to do",
            partial(play, f"plan.yml -e npuops_plan={scratch}/plan.json"),
            twice=False,
        )
        row("site.yml", partial(play, "site.yml"))
        tuned = time.monotonic()
        row("plan.yml, with nothing to do", partial(play, f"plan.yml -e npuops_plan={scratch}/plan.json"))
        for command in ("verify.yml", "maintain_etcd.yml", *extra):
            row(command, partial(play, command))
        time.sleep(max(0, tuned + KUBELET_FORGETS_SECONDS - time.monotonic()))
        row("revert.yml", partial(play, "revert.yml"))


def small() -> None:
    with Lab(MIXED) as lab:
        playbooks("1 master, 3 workers", lab.ansible, {}, "survey.yml")

        def task(host: str, module: str, arguments: object) -> None:
            play = {"hosts": host, "gather_facts": False, "become": True, "tasks": [{module: arguments}]}
            lab.ansible.playbook([play]).succeeded()

        row("ansible.builtin.ping, the floor", partial(task, "worker1", "ansible.builtin.ping", {}))
        for host, module, arguments in (
            ("worker1", "npu_detect", {}),
            ("worker1", "numa_facts", {}),
            ("master1", "etcd_maintenance", {}),
            ("master1", "static_pod_patch", PATCH),
        ):
            row(module, partial(task, host, f"npuops.cluster.{module}", arguments))


def large() -> None:
    with Lab(Spec(masters=masters(3), volcano=True)) as lab:
        for name in WORKERS:
            lab.api.request("POST", "/api/v1/nodes", node(name))
        inventory = lab.inventory()
        inventory["all"]["children"]["atlas_800t_a2"] = {"hosts": dict.fromkeys(WORKERS)}
        controller = replace(lab.ansible, inventory=inventory)
        playbooks(f"3 masters, {len(WORKERS):,} workers", controller, {"worker_labels_detect": False})


if __name__ == "__main__":
    for part in sys.argv[1:] or ("small", "large"):
        {"small": small, "large": large}[part]()
