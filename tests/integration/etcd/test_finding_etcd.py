"""The playbook and the role's tasks with no options, on a host of their own: a network namespace with one member."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.lab import ansible
from tests.lab.etcd import MIB, Etcd
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs a network namespace")

INVENTORY = {"master": ansible.LOCALHOST["all"]}


def by_environment(flags, directory):
    return [], {"ETCD_" + name.upper().replace("-", "_"): value for name, value in flags.items()}


def by_config_file(flags, directory):
    tls = {name: flags.pop(name) for name in ("cert-file", "key-file", "trusted-ca-file", "client-cert-auth")}
    lines = [f"{name}: {value}  # set by hand" for name, value in flags.items()]
    lines += ["client-transport-security:", *(f"  {name}: {value}" for name, value in tls.items())]
    lines += ["peer-transport-security:", f"  trusted-ca-file: {directory}/client.crt"]
    (directory / "etcd.conf.yml").write_text("\n".join(lines))
    return ["--config-file", "etcd.conf.yml"], {}


@contextmanager
def as_a_service(etcd, configure=by_environment):
    """Start the stopped member again, where it is the only one, and give a controller on that host."""
    member = etcd.members[0]
    member.kill()
    arguments, environment = configure(dict(word[2:].split("=", 1) for word in member.command[1:]), etcd.directory)
    command = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", member.command[0], *arguments]
    environment["PATH"] = os.environ["PATH"]
    member.log.write_text("")
    with member.log.open("a") as log:
        member.process = subprocess.Popen(command, env=environment, cwd=etcd.directory, stderr=log)
    wait_for("etcd", lambda: "serving client traffic" in member.log.read_text())
    yield ansible.Controller(INVENTORY, prefix=["nsenter", "--net", "--target", str(member.process.pid)])
    member.kill()
    etcd.start()


def variables(etcd, **more):
    return {"etcd_tuning_snapshot_dir": etcd.directory / "snapshots", "npuops_manifest_dir": etcd.directory, **more}


def run_role_stages(host, etcd, defrag="auto"):
    def stage(name):
        tasks = {"name": "npuops.cluster.etcd_tuning", "tasks_from": "maintenance"}
        return {"import_role": tasks, "vars": {"__etcd_tuning_stage": name}}

    show = {"debug": {"var": "__npuops_outcome_etcd_maintenance"}}
    play = {"hosts": "master", "gather_facts": False, "tasks": [stage("before"), stage("after"), show]}
    settings = variables(etcd, etcd_tuning_defrag=defrag)
    run = host.playbook([play], variables=settings).succeeded()
    return run.changed, run.text.rpartition("npuops_outcome_etcd_maintenance:")[2]


@pytest.mark.parametrize("configure", [by_environment, by_config_file])
def test_the_playbook_finds_a_service_and_prints_the_table(configure):
    with Etcd(members=1) as etcd:
        etcd.store.fragment(20)
        with as_a_service(etcd, configure) as host:
            run = host.playbook("maintain_etcd.yml", variables=variables(etcd)).succeeded()
        assert "MEMBER STATE VERSION BEFORE AFTER" in run.text
        assert (run.changed, len(etcd.snapshots)) == (1, 1)
        assert etcd.store.size < MIB


def test_the_playbook_fails_on_an_inventory_without_etcd():
    assert "no etcd host" in ansible.playbook("maintain_etcd.yml").failed().text


def test_the_role_only_reports_until_it_is_asked():
    with Etcd(members=1) as etcd:
        etcd.store.fragment(20)
        with as_a_service(etcd) as host:
            changed, outcome = run_role_stages(host, etcd)
            assert changed == 0
            assert "No defrag: one would free" in outcome
            changed, outcome = run_role_stages(host, etcd, "always")
            assert changed == 1
            assert "changed: true" in outcome
        assert etcd.store.size < MIB


def test_the_role_goes_on_when_it_cannot_recover_and_names_the_problem():
    with Etcd("3.4.3", members=1, quota=8 * MIB) as etcd:
        etcd.store.fill()
        with as_a_service(etcd) as host:
            changed, outcome = run_role_stages(host, etcd)
        problems = outcome.partition("problems:")[2]
        assert changed == 0
        assert "can corrupt data on etcd 3.4.3" in problems
        assert "NOSPACE stays on" in problems
