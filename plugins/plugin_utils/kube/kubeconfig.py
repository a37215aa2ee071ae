"""A kubeconfig turned into an address, a TLS context and a token, with no key written to disk."""

import base64
import json
import os
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import yaml

from ...module_utils.errors import NpuopsError

_NEXT_STEP = "Check that `kubectl --kubeconfig FILE get nodes` works with it."


@dataclass(frozen=True)
class Credentials:
    server: SplitResult
    tls: ssl.SSLContext
    tls_name: str
    token: str | None = field(repr=False)

    @property
    def address(self) -> tuple[str, int]:
        return self.server.hostname or "", self.server.port or (80 if self.server.scheme == "http" else 443)


def read_kubeconfig(path: str) -> Credentials:
    if "\n" in path:
        raise NpuopsError("npuops_kubeconfig holds a file's content", "Set it to the file's path on the controller.")
    file = Path(path).expanduser()
    try:
        content = file.read_bytes()
    except OSError as error:
        raise NpuopsError(
            f"npuops_kubeconfig {file} cannot be read on the controller: {error.strerror}",
            "Correct the path, or unset it to use a master's admin.conf.",
        ) from None
    return parse_kubeconfig(content, str(file), file.parent)


def parse_kubeconfig(content: bytes | str, origin: str, folder: Path | None) -> Credentials:
    """`folder` anchors the files that it names; None for a master's kubeconfig, whose files are not here."""
    # No library's message is passed on: a parser quotes the line it failed on, and that line may be the key.
    try:
        cluster, user = _current(yaml.safe_load(content), origin)
        return _credentials(cluster, user, folder)
    except yaml.MarkedYAMLError as error:
        problem = f"is not valid YAML near line {error.problem_mark.line + 1 if error.problem_mark else 1}"
    except ssl.SSLError:
        problem = "holds a certificate or key that cannot be loaded"
    except OSError as error:
        problem = f"names a file or program that cannot be used ({error.strerror}: {error.filename})"
    except subprocess.SubprocessError:
        problem = "names a credential program that failed"
    except yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError:
        problem = "is incomplete, or not a kubeconfig"
    raise NpuopsError(f"The kubeconfig {origin} {problem}", _NEXT_STEP)


def _current(config: dict[str, Any], origin: str) -> tuple[dict[str, Any], dict[str, Any]]:
    contexts, clusters, users = (
        {entry["name"]: entry.get(kind) or {} for entry in config.get(f"{kind}s") or []}
        for kind in ("context", "cluster", "user")
    )
    name = config.get("current-context") or (next(iter(contexts)) if len(contexts) == 1 else None)
    if name not in contexts:
        raise NpuopsError(
            f"The kubeconfig {origin} does not select one of its contexts ({', '.join(contexts) or 'it has none'})",
            "Choose the cluster with `kubectl --kubeconfig FILE config use-context NAME`.",
        )
    return clusters[contexts[name]["cluster"]], users.get(contexts[name].get("user"), {})


def _credentials(cluster: dict[str, Any], user: dict[str, Any], folder: Path | None) -> Credentials:
    def local(name: str) -> Path:
        if folder is None:
            raise OSError(0, "it is not on the controller; set npuops_kubeconfig", name)
        return folder / name

    def pem(section: dict[str, Any], key: str) -> bytes:
        if section.get(f"{key}-data"):
            return base64.b64decode(section[f"{key}-data"])
        return local(section[key]).read_bytes() if section.get(key) else b""

    certificate, key = pem(user, "client-certificate"), pem(user, "client-key")
    token = user.get("token") or (local(user["tokenFile"]).read_text() if user.get("tokenFile") else None)
    if user.get("exec"):
        issued = _run_credential_program(user["exec"], local("."))
        token = issued.get("token")
        certificate, key = (issued.get(name, "").encode() for name in ("clientCertificateData", "clientKeyData"))

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority := pem(cluster, "certificate-authority"):
        tls.load_verify_locations(cadata=authority.decode())
    else:
        tls.load_default_certs()
    if certificate:
        with _as_path(certificate) as certificate_path, _as_path(key) as key_path:
            tls.load_cert_chain(certificate_path, key_path, password="")

    server = urlsplit(cluster["server"] if "://" in cluster["server"] else f"https://{cluster['server']}")
    if not server.hostname or server.port == 0:
        raise ValueError
    # A token with a line break inside would be quoted by the HTTP library's refusal.
    return Credentials(server, tls, cluster.get("tls-server-name") or server.hostname, token and "".join(token.split()))


def _run_credential_program(plugin: dict[str, Any], folder: Path) -> dict[str, Any]:
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": {"interactive": False}}
    environment = {entry["name"]: entry["value"] for entry in plugin.get("env") or []}
    reply = subprocess.run(
        [plugin["command"], *(plugin.get("args") or [])],
        cwd=folder,
        env={**os.environ, **environment, "KUBERNETES_EXEC_INFO": json.dumps(request)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=60,
    )
    return dict(json.loads(reply.stdout)["status"])


@contextmanager
def _as_path(secret: bytes) -> Iterator[str]:
    """`ssl` loads keys by path only; a pipe has a path and never touches the disk."""
    read_end, write_end = os.pipe()
    try:
        with os.fdopen(write_end, "wb", buffering=0) as pipe:
            os.set_blocking(write_end, False)
            pipe.write(secret)
        yield f"/dev/fd/{read_end}"
    finally:
        os.close(read_end)
