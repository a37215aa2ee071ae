"""Refusing connections at a real socket. The three-master tests show the effect behind haproxy."""

import os
import socket
import sys

from ansible_collections.npuops.cluster.plugins.module_utils._host.listener import (
    local_until_ready,
    refusing_connections,
)
from ansible_collections.npuops.cluster.plugins.module_utils._host.process import read_process

from tests.lab.waiting import wait_for

SO_GET_FILTER = 26


def device(listener):
    return listener.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).rstrip(b"\0")


def test_only_that_listener_is_tied_and_only_meanwhile():
    with socket.create_server(("127.0.0.1", 0)) as other, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        descriptors = len(os.listdir("/proc/self/fd"))
        with refusing_connections(read_process(os.getpid()), listener.getsockname()[1]):
            assert (device(listener), device(other)) == (b"lo", b"")
            # A copy of the listener would keep its port open after the server had closed it.
            assert len(os.listdir("/proc/self/fd")) == descriptors
        assert device(listener) == b""
        assert not os.get_blocking(listener.fileno())


def test_a_python_without_ctypes_leaves_the_listener_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctypes", None)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        refusing_connections(read_process(os.getpid()), listener.getsockname()[1]),
    ):
        assert device(listener) == b""


def test_a_starting_server_is_reached_from_its_own_host_alone():
    def filter_length(listener):
        return len(listener.getsockopt(socket.SOL_SOCKET, SO_GET_FILTER, 64))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        with local_until_ready(lambda: read_process(os.getpid()), listener.getsockname()[1]):
            wait_for("the filter", lambda: filter_length(listener), timeout=10, interval=0.01)
            socket.create_connection(listener.getsockname(), timeout=5).close()
        assert filter_length(listener) == 0
