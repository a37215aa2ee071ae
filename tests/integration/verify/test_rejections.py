"""A real API server is made to turn requests away, and its count is read back."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.error import HTTPError

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils.load.rejections import read_rejections

from tests.lab.apiserver import ApiServer

# The administrator is never turned away. The server's own certificate names an ordinary user.
ONE_AT_A_TIME = {
    "1.17": ["--max-requests-inflight=1"],
    "1.34": ["--max-requests-inflight=1", "--enable-priority-and-fairness=false"],
}


def status(api):
    try:
        api.text("GET", "/openapi/v2")
    except HTTPError as error:
        return error.code
    return 200


@pytest.mark.parametrize("version", ONE_AT_A_TIME)
def test_every_rejection_is_counted(version):
    with ApiServer(version, ONE_AT_A_TIME[version]) as server:
        api = server.api
        flags = {
            "secure-port": api.url.rpartition(":")[2],
            "client-ca-file": api.ca_cert,
            "kubelet-client-certificate": api.client_cert,
            "kubelet-client-key": api.client_key,
        }
        before = read_rejections(flags)
        user = replace(api, client_cert=server.directory / "server.crt", client_key=server.directory / "server.key")
        with ThreadPoolExecutor(16) as pool:
            answers = list(pool.map(status, [user] * 64))
        assert read_rejections(flags)["rejected"] - before["rejected"] == answers.count(429) > 0
        assert before["served"] > 0

        with pytest.raises(NpuopsError, match="it answered 403"):
            read_rejections(
                flags | {"kubelet-client-certificate": user.client_cert, "kubelet-client-key": user.client_key}
            )
