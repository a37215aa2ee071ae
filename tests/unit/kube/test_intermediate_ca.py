"""The cluster's CA, and etcd's, may be an intermediate whose root no client has."""

import base64
import json
import ssl
import subprocess
from contextlib import suppress

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._etcd.gateway import tls_context
from ansible_collections.npuops.cluster.plugins.plugin_utils._kube.kubeconfig import parse_kubeconfig


@pytest.fixture
def pki(tmp_path):
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    for name, parent in (("root", None), ("ca", "root"), ("other", "root"), ("server", "ca")):
        signed = ["-CA", f"{parent}.crt", "-CAkey", f"{parent}.key"] if parent else []
        names = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
        command = [*request, "-keyout", f"{name}.key", "-out", f"{name}.crt", *names, *signed]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    return tmp_path


def shake_hands(context, pki):
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(pki / "server.crt", pki / "server.key")
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = context.wrap_bio(down, up, server_hostname="server"), serving.wrap_bio(up, down, server_side=True)
    for side in (client, server) * 2:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return client.getpeercert()["subjectAltName"]


def credentials(pki, authority=""):
    data = base64.b64encode((pki / "ca.crt").read_bytes()).decode()
    config = {
        "clusters": [{"name": "a", "cluster": {"server": "https://server", "certificate-authority-data": data}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    }
    return parse_kubeconfig(json.dumps(config), "config", None, authority)


def test_both_clients_accept_it(pki):
    for context in (credentials(pki).tls, tls_context(str(pki / "ca.crt"), None, None)):
        assert shake_hands(context, pki) == (("DNS", "server"),)


def test_a_kubeconfig_of_root_must_lead_to_the_masters_own_cluster(pki):
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(credentials(pki, (pki / "other.crt").read_text()).tls, pki)
