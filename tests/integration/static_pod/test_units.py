"""One host's turn on a real etcd under a real systemd. The installers' tests have whole clusters."""

import pytest

from tests.lab.systemd import EtcdHosts

UNIT = "/etc/systemd/system/etcd.service"
QUOTA = "quota-backend-bytes"


@pytest.fixture(scope="module")
def hosts():
    with EtcdHosts(count=1) as started, started.network():
        yield started


def turn(hosts, flags, cpu=None):
    request = {"flags": flags, "resources": {"requests": {"cpu": cpu}}}
    arguments = {"manifests": [{"path": UNIT, **request}], "rolling": {"hold_seconds": 1}}
    return hosts.ansible.module("static_pod_patch", arguments, "--become", host="master1")


def files(host):
    return {path: path.is_file() and path.read_bytes() for path in host.path("/etc/systemd/system").rglob("*")}


def test_a_change_a_bad_value_and_the_way_back(hosts):
    (host,) = hosts.masters
    before = files(host)
    assert turn(hosts, {QUOTA: ["8589934592"]}, "20")["restarted"] == ["etcd"]
    assert "etcd_server_quota_backend_bytes 8.589934592e+09" in hosts.store().api.text("GET", "/metrics")
    assert host.run("systemctl", "show", "--property=CPUWeight", "etcd") == "CPUWeight=2000\n"
    assert not turn(hosts, {QUOTA: ["8589934592"]}, "20")["changed"]

    tuned = files(host)
    assert (
        "The old unit files are restored, and serving again"
        in turn(hosts, {"heartbeat-interval": ["900"]}, "20")["msg"]
    )
    assert files(host) == tuned
    assert turn(hosts, {QUOTA: []})["changed"]
    assert files(host) == before


def test_a_restart_that_would_do_more_is_refused(hosts):
    (host,), change = hosts.masters, {QUOTA: ["8589934592"]}
    pids, settings = host.processes("etcd"), host.path("/etc/etcd.env")
    text = settings.read_text()
    settings.write_text(f"{text}ETCD_LOG_LEVEL=debug\n")
    assert "differ in --log-level" in turn(hosts, change)["msg"]
    settings.write_text(text)

    client = "[Unit]\nDefaultDependencies=no\nRequires=etcd.service\n[Service]\nExecStart=/bin/sleep 600\n"
    host.path("/etc/systemd/system/client.service").write_text(client)
    host.run("systemctl", "start", "client")
    assert "systemd would stop client.service" in turn(hosts, change)["msg"]
    host.run("systemctl", "stop", "client")

    host.run("sh", "-ec", "cp /opt/etcd/etcd /root/newer; mount --bind /root/newer /opt/etcd/etcd")
    assert "was replaced after etcd started" in turn(hosts, change)["msg"]
    assert host.processes("etcd") == pids
