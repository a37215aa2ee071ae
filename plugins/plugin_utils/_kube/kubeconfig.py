"""A kubeconfig turned into a route, a TLS context and an identity, with no key written to disk."""

import base64
import json
import os
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult

import yaml

from ...module_utils._host.errors import NpuopsError
from . import fields
from .fields import FieldError
from .proxy import Proxy

_NEXT_STEP = "Check that `kubectl --kubeconfig FILE get nodes` works with it."
_TOLD_TO_PROGRAM = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")


@dataclass(frozen=True)
class Credentials:
    server: SplitResult
    tls: ssl.SSLContext
    tls_name: str
    token: str | None = field(repr=False)
    impersonation: tuple[tuple[str, str], ...] = ()
    proxy: Proxy | None = None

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


def parse_kubeconfig(content: bytes | str, origin: str, folder: Path | None, authority: str = "") -> Credentials:
    """Read a kubeconfig. Its relative paths start at `folder`, which is None for a master's file.

    With `authority`, only a server of that CA is accepted, whatever the kubeconfig says.
    """
    # No library's message is passed on: a parser quotes the line it failed on, and that line may be the key.
    try:
        cluster, user = _current(_document(content), origin)
        if authority:
            trust = {
                "certificate-authority-data": base64.b64encode(authority.encode()),
                "insecure-skip-tls-verify": False,
            }
            cluster = {**cluster, **trust}
        return _credentials(cluster, user, folder)
    except FieldError as error:
        raise NpuopsError(f"The kubeconfig {origin} {error}", error.next_step) from None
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


def _document(content: bytes | str) -> Any:
    """Parse the first document, as kubectl does. JSON may be indented with tabs, which YAML forbids."""
    with suppress(ValueError):
        return json.loads(content)
    return next(yaml.safe_load_all(content), None)


def _current(config: dict[str, Any], origin: str) -> tuple[dict[str, Any], dict[str, Any]]:
    contexts = [entry["name"] for entry in config.get("contexts") or []]
    name = config.get("current-context") or (next(iter(contexts)) if len(contexts) == 1 else None)
    if name not in contexts:
        raise NpuopsError(
            f"The kubeconfig {origin} does not select one of its contexts ({', '.join(contexts) or 'it has none'})",
            "Choose the cluster with `kubectl --kubeconfig FILE config use-context NAME`.",
        )
    context = _entry(config, "context", name)
    user = _entry(config, "user", context["user"]) if context.get("user") else {}
    return _entry(config, "cluster", context["cluster"]), user


def _entry(config: dict[str, Any], kind: str, name: object) -> dict[str, Any]:
    entries = [entry for entry in config.get(f"{kind}s") or [] if entry["name"] == name]
    if not entries:
        raise FieldError(f"is incomplete: it has no {kind} named {name}", _NEXT_STEP)
    if any(entry != entries[0] for entry in entries):
        raise FieldError(f"has different {kind}s named {name}", "Remove or rename all but one.")
    # A line that is indented too little lands beside the section, not in it.
    if misplaced := entries[0].keys() - {"name", kind}:
        raise FieldError(f"has {' and '.join(sorted(misplaced))} beside `{kind}:`", f"Indent it under `{kind}:`.")
    section: dict[str, Any] = entries[0].get(kind) or {}
    fields.refuse_unknown(kind, section)
    return section


def _credentials(cluster: dict[str, Any], user: dict[str, Any], folder: Path | None) -> Credentials:
    def local(name: str) -> Path:
        if folder is None:
            raise OSError(0, "it is not on the controller; set npuops_kubeconfig", name)
        return folder / name

    def pem(section: dict[str, Any], key: str) -> bytes:
        if section.get(f"{key}-data"):
            return base64.b64decode(section[f"{key}-data"])
        return local(section[key]).read_bytes() if section.get(key) else b""

    server, proxy, impersonation = fields.server_url(cluster), fields.proxy_url(cluster), fields.impersonation(user)
    authority = b"" if cluster.get("insecure-skip-tls-verify") is True else pem(cluster, "certificate-authority")
    certificate, key = pem(user, "client-certificate"), pem(user, "client-key")
    token = local(user["tokenFile"]).read_text(encoding="utf-8-sig") if user.get("tokenFile") else user.get("token")
    if user.get("token") and str(token).split() != user["token"].split():
        raise FieldError("sets token and tokenFile to different tokens", "Remove one of them.")
    if user.get("auth-provider"):
        token = token or fields.oidc_token(user["auth-provider"])
    if key and not certificate:
        raise FieldError("has a client-key but no client-certificate", _NEXT_STEP)
    # kubectl too runs the program only if there is no other login.
    if user.get("exec") and not (token or certificate):
        issued = _run_credential_program(user["exec"], local("."), cluster, authority)
        token = issued.get("token")
        certificate, key = (issued.get(name, "").encode() for name in ("clientCertificateData", "clientKeyData"))
    if server.scheme == "http" and (token or certificate):
        raise FieldError("has a login, but its server is http, which cannot carry one safely", "Use https.")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the cluster's CA may be an intermediate
    if cluster.get("insecure-skip-tls-verify") is True:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority:
        tls.load_verify_locations(cadata=authority.decode())
    else:
        tls.load_default_certs()
    if certificate:
        with _as_path(certificate) as certificate_path, _as_path(key) as key_path:
            tls.load_cert_chain(certificate_path, key_path, password="")

    return Credentials(
        server=server,
        tls=tls,
        tls_name=cluster.get("tls-server-name") or server.hostname or "",
        # A token with a line break inside would be quoted by the HTTP library's refusal.
        token="".join(token.split()) if token else None,
        impersonation=impersonation,
        proxy=Proxy.of(proxy) if proxy else None,
    )


def _run_credential_program(
    plugin: dict[str, Any], folder: Path, cluster: dict[str, Any], authority: bytes
) -> dict[str, Any]:
    if plugin.get("interactiveMode") == "Always":
        raise FieldError("sets interactiveMode: Always, but Ansible has no terminal", fields.USE_A_SUPPORTED_LOGIN)
    spec: dict[str, Any] = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        extensions = {entry["name"]: entry["extension"] for entry in cluster.get("extensions") or []}
        spec["cluster"] = {
            **{name: cluster[name] for name in _TOLD_TO_PROGRAM if name in cluster},
            "certificate-authority-data": base64.b64encode(authority).decode(),
            "config": extensions.get("client.authentication.k8s.io/exec"),
        }
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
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
    """Give a secret a path through a pipe, so that it never reaches the disk. `ssl` loads keys only by path."""
    read_end, write_end = os.pipe()
    try:
        with os.fdopen(write_end, "wb", buffering=0) as pipe:
            os.set_blocking(write_end, False)
            pipe.write(secret)
        yield f"/dev/fd/{read_end}"
    finally:
        os.close(read_end)
