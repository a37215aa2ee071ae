"""A run has the identity and takes the route that its kubeconfig names."""

import base64
import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.api import KubeApi
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.kubeconfig import read_kubeconfig

from tests.lab.labels import worker

LOGIN = "Basic " + base64.b64encode(b"me:pr@xy-secret").decode()


def use_kubeconfig(fleet, user=(), cluster=()):
    config = json.loads(fleet.server.kubeconfig.read_text())
    config["users"][0]["user"].update(user)
    config["clusters"][0]["cluster"].update(cluster)
    (fleet.folder / "kubeconfig").write_text(json.dumps(config))
    fleet.variables |= {"npuops_kubeconfig": str(fleet.folder / "kubeconfig"), "worker_labels_detect": False}


def test_a_run_has_only_the_rights_of_the_user_that_it_acts_as(fleet):
    fleet.add("npu1", "atlas_310p")
    use_kubeconfig(fleet, {"as": "运维"})
    assert 'User "运维" cannot list' in fleet.run().failed().text
    assert fleet.labels() == {"npu1": {}}

    extra = {"example.com/Reason": ["a", "b"]}
    use_kubeconfig(fleet, {"as": "ops", "as-uid": "7", "as-groups": ["a", "system:masters"], "as-user-extra": extra})
    fleet.run().succeeded()
    assert fleet.labels() == {"npu1": worker("atlas_310p")}


def test_the_server_sees_every_part_of_the_identity(fleet):
    extra = {"example.com/reason": ["a", "b"]}
    use_kubeconfig(fleet, {"as": "ops", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra})
    api = KubeApi(read_kubeconfig(fleet.variables["npuops_kubeconfig"]))
    seen = api.try_creating("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})["status"]["userInfo"]
    api.close()
    assert seen == {"username": "ops", "uid": "7", "groups": ["a", "b", "system:authenticated"], "extra": extra}


@pytest.fixture
def proxy(server):
    """An HTTP proxy that asks for a login, and connects every client to the test's API server."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            proxy.targets.add(self.path)
            allowed = self.headers["Proxy-Authorization"] == LOGIN
            self.send_response(200 if allowed else 407)
            self.end_headers()
            with socket.create_connection(("127.0.0.1", urlsplit(server.api.url).port)) as api, suppress(OSError):
                other = {api: self.connection, self.connection: api}
                while allowed and (data := (ready := select.select(list(other), [], [])[0][0]).recv(65536)):
                    other[ready].sendall(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.targets = set()
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy
        proxy.shutdown()


def test_a_run_goes_through_the_proxy_and_never_around_it(fleet, proxy):
    fleet.add("npu1", "atlas_310p")
    use_kubeconfig(fleet, cluster={"proxy-url": f"http://me:wrong-secret@127.0.0.1:{proxy.server_port}"})
    refused = fleet.run("-vvv").failed()
    assert "refused the login" in refused.text
    assert fleet.labels() == {"npu1": {}}

    use_kubeconfig(fleet, cluster={"proxy-url": f"http://me:pr%40xy-secret@127.0.0.1:{proxy.server_port}"})
    run = fleet.run("-vvv").succeeded()
    assert fleet.labels() == {"npu1": worker("atlas_310p")}
    assert proxy.targets == {urlsplit(fleet.server.api.url).netloc}
    assert "-secret" not in refused.output + run.output
    assert LOGIN.split()[1] not in run.output
