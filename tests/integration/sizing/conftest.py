"""One API server for each module, emptied for each test."""

import pytest

from tests.integration.sizing.bare import DAEMON_SETS, NAMESPACE, PODS, Bare
from tests.lab import volcano
from tests.lab.apiserver import ApiServer
from tests.lab.volcano import DEPLOYMENTS


@pytest.fixture(scope="module")
def server():
    with ApiServer() as server:
        for namespace in (volcano.NAMESPACE, volcano.MINDCLUSTER):
            volcano.add_namespace(server.api, namespace)
        volcano.add_admission_objects(server.api)
        yield server


@pytest.fixture
def bare(server):
    for path in (
        DEPLOYMENTS,
        volcano.deployments_beside(volcano.OPERATOR),
        DAEMON_SETS,
        f"{PODS}?gracePeriodSeconds=0",
        "/api/v1/nodes",
    ):
        server.api.request("DELETE", path)
    for kind in ("limitranges", "resourcequotas", "pods?gracePeriodSeconds=0"):
        server.api.request("DELETE", f"{NAMESPACE}/{kind}")
    return Bare(server)
