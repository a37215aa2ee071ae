"""A busy, restarting or refusing API server, and the keys that reach it."""

import base64
import json
import os
import signal
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.lab import ansible
from tests.lab.labels import worker


class Proxy(ThreadingHTTPServer):
    """Stands before the real server. `on_patch(node, attempt)` may return a status to answer with instead."""

    def __init__(self, fleet):
        super().__init__(("127.0.0.1", 0), Relay)
        self.api = fleet.server.api
        self.attempts = Counter()
        self.down_until = 0
        self.on_patch = lambda node, attempt: None
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(fleet.server.directory / "server.crt", fleet.server.directory / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        kubeconfig = json.loads(fleet.server.kubeconfig.read_text())
        kubeconfig["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.server_port}"
        (fleet.folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        fleet.variables |= {"npuops_kubeconfig": str(fleet.folder / "kubeconfig"), "worker_labels_detect": False}


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(None)

    def do_PATCH(self):
        node = self.path.partition("?")[0].rpartition("/")[2]
        self.server.attempts[node] += 1
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(body, self.server.on_patch(node, self.server.attempts[node]))

    def answer(self, body, status=None):
        if time.monotonic() < self.server.down_until:
            return
        reply = b"{}"
        try:
            reply = reply if status else self.server.api.text(self.command, self.path, body).encode()
        except urllib.error.HTTPError as error:
            status, reply = error.code, error.read()
        self.send_response(status or 200)
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(fleet):
    with Proxy(fleet) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy
        proxy.shutdown()


def test_conflicts_throttling_and_a_restart_are_outlasted(fleet, proxy):
    for name in ("busy", "raced", "restart", "refused"):
        fleet.add(name, "atlas_800t_a2")

    def on_patch(node, attempt):
        if node == "raced" and attempt == 1:
            plugins_own = {"metadata": {"labels": {"accelerator-type": "card-910b-infer"}}}
            fleet.server.api.request("PATCH", "/api/v1/nodes/raced", plugins_own)
        if node == "restart" and attempt == 1:
            # Longer than the client's own retries last.
            proxy.down_until = time.monotonic() + 9
        return {"busy": 429 if attempt < 4 else None, "refused": 422}.get(node)

    proxy.on_patch = on_patch
    run = fleet.run().failed()
    right = worker("atlas_800t_a2")
    assert fleet.labels() == {"busy": right, "raced": worker("atlas_300i_a2"), "restart": right, "refused": {}}
    assert "refused: it was not labelled. The API server refused PATCH" in run.text
    assert "The API server is away or busy" in run.text
    assert "Labelling: " in run.text


@pytest.mark.parametrize("ending", ["success", "failure", signal.SIGINT, signal.SIGKILL])
def test_no_run_leaves_a_key_on_disk_or_in_its_output(fleet, proxy, tmp_path_factory, ending):
    fleet.add("npu1", "atlas_300i")
    inventory = fleet.folder / "inventory.yml"
    inventory.write_text(json.dumps(fleet.inventory))
    scratch = tmp_path_factory.mktemp("controller")
    folders = dict.fromkeys(("HOME", "TMPDIR", "ANSIBLE_HOME"), str(scratch))
    key = fleet.server.api.client_key.read_bytes()
    secrets = [key.splitlines()[2], base64.b64encode(key)[100:160]]
    on_disk = []

    def look_on_disk():
        on_disk.extend(path.read_bytes() for path in scratch.rglob("*") if path.is_file())

    def on_patch(*_):
        look_on_disk()
        if isinstance(ending, signal.Signals):
            os.killpg(process.pid, ending)
        return None if ending == "success" else 403

    proxy.on_patch = on_patch
    arguments = ("site.yml", "--tags", "worker_labels", "-vvv", "--diff", "-i", str(inventory))
    process = ansible.Controller().start(
        "ansible-playbook", *arguments, **folders, ANSIBLE_KEEP_REMOTE_FILES="1", ANSIBLE_LOG_PATH=str(scratch / "log")
    )
    output = process.communicate()[0]
    look_on_disk()
    assert proxy.attempts, output
    assert (process.returncode == 0) == (ending == "success"), output
    assert not [secret for secret in secrets for text in (output.encode(), *on_disk) if secret in text]
