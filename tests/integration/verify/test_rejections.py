"""A real API server is made to turn requests away, and its count is read back."""

import base64
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.error import HTTPError

import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._host import admin
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._host.process import Process
from ansible_collections.npuops.cluster.plugins.module_utils._load.rejections import read_rejections

from tests.lab.apiserver import ApiServer

# The administrator is never turned away. The server's own certificate names an ordinary user.
ONE_AT_A_TIME = {
    "1.17": ["--max-requests-inflight=1"],
    "1.34": ["--max-requests-inflight=1", "--enable-priority-and-fairness=false"],
}


def process(api, certificate, key):
    flags = {
        "secure-port": api.url.rpartition(":")[2],
        "kubelet-client-certificate": certificate,
        "kubelet-client-key": key,
    }
    return Process(os.getpid(), 0, ("kube-apiserver", *(f"--{name}={value}" for name, value in flags.items())))


def status(api):
    try:
        api.text("GET", "/openapi/v2")
    except HTTPError as error:
        return error.code
    return 200


@pytest.mark.parametrize("version", ONE_AT_A_TIME)
def test_every_rejection_is_counted(version, tmp_path, monkeypatch):
    with ApiServer(version, ONE_AT_A_TIME[version]) as server:
        api = server.api
        server_process = process(api, api.client_cert, api.client_key)
        before = read_rejections(server_process)
        user = replace(api, client_cert=server.directory / "server.crt", client_key=server.directory / "server.key")
        with ThreadPoolExecutor(16) as pool:
            answers = list(pool.map(status, [user] * 64))
        assert read_rejections(server_process)["rejected"] - before["rejected"] == answers.count(429) > 0
        assert before["served"] > 0

        # As newer kubeadm issues it, the certificate for the kubelets may not read /metrics.
        limited = process(api, user.client_cert, user.client_key)
        monkeypatch.setattr(admin, "ADMIN_CONF", str(tmp_path / "admin.conf"))
        admin._admin_files.cache_clear()
        with pytest.raises(NpuopsError, match="it answered 403"):
            read_rejections(limited)
        files = {"certificate": api.client_cert, "key": api.client_key}
        data = {f"client-{part}-data": base64.b64encode(file.read_bytes()).decode() for part, file in files.items()}
        (tmp_path / "admin.conf").write_text(yaml.safe_dump({"users": [{"name": "admin", "user": data}]}))
        admin._admin_files.cache_clear()
        assert read_rejections(limited)["served"] >= before["served"]
