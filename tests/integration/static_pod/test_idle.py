"""A real API server is stopped with a watch open, and with or without a write still in flight."""

import http.client
import json
import signal
import ssl
import threading
import time
from contextlib import closing, contextmanager

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host import idle
from ansible_collections.npuops.cluster.plugins.module_utils._host.process import Process, read_process

from tests.lab.apiserver import ApiServer
from tests.lab.waiting import wait_for

BODY = json.dumps({"metadata": {"name": "late"}}).encode()


@contextmanager
def serving(version):
    with ApiServer(version) as server, closing(connect(server.api)) as watch:
        watch.request("GET", "/api/v1/namespaces?watch=true")
        response = watch.getresponse()
        assert response.status == 200
        yield server, server._processes["kube-apiserver"]


def connect(api):
    context = ssl.create_default_context(cafile=api.ca_cert)
    context.load_cert_chain(api.client_cert, api.client_key)
    return http.client.HTTPSConnection(api.url.removeprefix("https://"), context=context)


# 1.17 leaves by itself once our own request is out of its way.
@pytest.mark.parametrize(("version", "status"), [("1.17", 0), ("1.34", -signal.SIGKILL)])
def test_it_is_ended_only_after_the_last_write_is_answered(version, status, monkeypatch):
    seen = []
    count = idle.requests_in_flight
    monkeypatch.setattr(idle, "requests_in_flight", lambda text: seen.append(count(text)) or seen[-1])
    with serving(version) as (server, child), closing(connect(server.api)) as write:
        monkeypatch.setattr(idle, "privileged_files", lambda _process: [server.api.client_cert, server.api.client_key])
        headers = {"Content-Type": "application/json", "Content-Length": str(len(BODY))}
        write.request("POST", "/api/v1/namespaces/default/configmaps", headers=headers)
        with idle.ending_when_idle(read_process(child.pid), 60):
            time.sleep(1)  # for the server to take up the requests
            child.terminate()
            wait_for("three looks", lambda: len(seen) >= 3, interval=0.05)
            assert child.poll() is None
            write.send(BODY)
            assert write.getresponse().status == 201
            assert child.wait(50) == status
    assert min(seen[:3]) >= 2
    assert seen[-2:] == [1, 1]


def test_a_list_that_cannot_be_read_shows_no_request_and_so_proves_nothing():
    assert idle.requests_in_flight('{"kind": "Status", "code": 403}') == 0


def test_a_slow_or_reset_connection_does_not_end_the_wait_for_the_listener(monkeypatch):
    errors = [TimeoutError(), ConnectionResetError(), ConnectionRefusedError()]

    def refuse(*_address, timeout):
        raise errors.pop(0)

    monkeypatch.setattr(idle.socket, "create_connection", refuse)
    assert idle._stops_listening(Process(1, 1, ("kube-apiserver",)), threading.Event(), 10)
    assert not errors
