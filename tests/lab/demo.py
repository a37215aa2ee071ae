"""`make demo`: site.yml on a fresh cluster, what it changed, and verify.yml's report."""

import os
import subprocess
from contextlib import ExitStack

from tests.lab.ansible import REPOSITORY
from tests.lab.cluster import DEFAULT, Lab
from tests.lab.spec import MIXED

CARDS = "--extra-vars=npuops_cards=10000"
REPORTS = REPOSITORY / "reports"
LABELS = "masterselector,host-arch,accelerator,accelerator-type"
REQUESTS = ",".join(
    ["POD:.metadata.name", "STATE:.status.phase"]
    + [f"{name.upper()}:.spec.containers[0].resources.requests.{name}" for name in ("cpu", "memory")]
)


def demo(keep: bool) -> int:
    lab = Lab(MIXED, DEFAULT if keep else None)
    with ExitStack() as stack:
        _heading("1/4 Start a real kubeadm cluster: one master and three workers with stand-in NPUs")
        lab.up(lasting=keep)
        if not keep:
            stack.callback(lab.down)
        before = _command_lines(lab)

        _heading(f"2/4 ansible-playbook site.yml {CARDS}")
        if status := lab.call("ansible-playbook", str(REPOSITORY / "site.yml"), CARDS):
            return status

        _heading("3/4 The result, read from the cluster")
        for program, argv in _command_lines(lab).items():
            print(f"New on the running {program}:", *sorted(argv - before[program]), sep="\n  ", end="\n\n")
        print(lab.kubectl("get", "pods", "--all-namespaces", f"--output=custom-columns={REQUESTS}"))
        print(lab.kubectl("get", "nodes", f"--label-columns={LABELS}"), end="")

        _heading(f"4/4 ansible-playbook verify.yml {CARDS}")
        status = lab.call("ansible-playbook", str(REPOSITORY / "verify.yml"), CARDS, f"-everify_report_dir='{REPORTS}'")

    if owner := os.environ.get("SUDO_UID"):
        subprocess.run(["chown", "--recursive", owner, REPORTS], check=True)
    if keep:
        print("The lab is still up. As root:")
        print("  .venv/bin/python -m tests.lab run -- kubectl get nodes\n  .venv/bin/python -m tests.lab down\n")
    if not status:
        print(f"Open the report: {REPORTS / 'verify.html'}")
    return status


def _command_lines(lab: Lab) -> dict[str, set[str]]:
    return {name: set().union(*lab.masters[0].processes(name).values()) for name in ("kube-apiserver", "etcd")}


def _heading(text: str) -> None:
    print(f"\n==== {text}\n", flush=True)
