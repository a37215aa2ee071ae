"""What this host knows about etcd: its own members, or else what its API server connects to."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from .._host.errors import NpuopsError
from .._host.process import Process, find_processes
from . import settings
from .gateway import DEFAULT_PORT, normal_url

MANIFEST_DIR = "/etc/kubernetes/manifests"
_DEFAULT_URL = f"http://localhost:{DEFAULT_PORT}"


@dataclass(frozen=True)
class Access:
    endpoints: tuple[str, ...] = ()
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None


@dataclass(frozen=True)
class LocalMember:
    access: Access
    client_urls: tuple[str, ...]  # as advertised, which is how the member list knows it
    data_dir: str
    initial_cluster: str
    # Up to Kubernetes 1.30 kubeadm probes /health, which fails under NOSPACE: the kubelet then keeps restarting etcd.
    killed_under_alarm: bool
    flags: Mapping[str, str] = field(default_factory=dict)
    process: Process | None = None


def local_members(manifest_dir: str = MANIFEST_DIR) -> list[LocalMember]:
    """Return every running member, and the static pod's even while it is not running."""
    manifest = manifest_text(manifest_dir)
    declared = settings.from_manifest(manifest)
    advertised = split_urls(declared.get("advertise-client-urls", ""))
    pod = member_of(declared, str, bool(re.search(r"/health\b", manifest))) if advertised else None
    members = list(running_members(pod))
    if pod and all(member.client_urls != pod.client_urls for member in members):
        members.append(pod)
    return members


def find_access(members: list[LocalMember]) -> Access:
    """Return the endpoints and certificates of the etcd that Kubernetes uses."""
    usual = [member for member in members if member.access.endpoints[0].endswith(f":{DEFAULT_PORT}")]
    candidates = usual or members
    if len({member.initial_cluster for member in candidates}) > 1:
        found = ", ".join(member.access.endpoints[0] for member in candidates)
        raise NpuopsError(f"This host runs members of several etcd clusters: {found}", "Name one in endpoints.")
    access = candidates[0].access if candidates else api_server_access()
    if not access.endpoints:
        raise NpuopsError(
            "This host runs no etcd member and no API server that this user can see",
            "Run on a master or an etcd host as root (become: true), or give endpoints and certificates.",
        )
    return access


def api_server_access() -> Access:
    for process in find_processes("kube-apiserver"):
        flags = process.flags
        files = (flags.get(f"etcd-{name}file") for name in ("ca", "cert", "key"))
        return Access(split_urls(flags.get("etcd-servers", "")), *(path and host_path(process, path) for path in files))
    return Access()


def running_members(pod: LocalMember | None = None) -> Iterator[LocalMember]:
    for process in find_processes("etcd"):
        if process.argv[1:2] in (("gateway",), ("grpc-proxy",)):
            continue
        try:
            flags = _settings(process)
        except (OSError, ValueError):  # it has just ended, or is not ours to read
            continue
        is_pod = pod is not None and pod.client_urls == split_urls(flags.get("advertise-client-urls", _DEFAULT_URL))
        member = member_of(flags, partial(host_path, process), bool(pod and is_pod and pod.killed_under_alarm))
        yield replace(member, process=process)


def _settings(process: Process) -> dict[str, str]:
    flags = settings.from_command(process.argv, process.environment)
    if "config-file" in flags:  # etcd then ignores all else
        return settings.from_config_file(Path(host_path(process, flags["config-file"])).read_text("utf-8-sig"))
    return flags


def member_of(flags: Mapping[str, str], locate: Callable[[str], str], killed_under_alarm: bool) -> LocalMember:
    def file(*names: str) -> str | None:
        return next((locate(flags[name]) for name in names if flags.get(name)), None)

    advertised = split_urls(flags.get("advertise-client-urls", _DEFAULT_URL))
    listening = split_urls(flags.get("listen-client-http-urls") or flags.get("listen-client-urls", _DEFAULT_URL))
    on_loopback = [url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:") for url in listening]
    # The advertised address is the one that the certificate surely names.
    endpoints = on_loopback if "listen-client-http-urls" in flags else [*advertised, *on_loopback]
    name = flags.get("name", "default")
    return LocalMember(
        # The gateway itself calls etcd with this certificate, so wherever the gateway works, it does.
        access=Access(
            tuple(dict.fromkeys(endpoints or [_DEFAULT_URL])),
            file("trusted-ca-file"),
            file("client-cert-file", "cert-file"),
            file("client-key-file", "key-file"),
        ),
        client_urls=advertised,
        data_dir=locate(flags.get("data-dir", f"{name}.etcd")),
        initial_cluster=flags.get("initial-cluster", ",".join(advertised)),
        killed_under_alarm=killed_under_alarm,
        flags=flags,
    )


def split_urls(text: str) -> tuple[str, ...]:
    """Return the URLs in a flag. Leave out Unix sockets, and URLs with a variable such as $(POD_IP)."""
    urls = []
    for url in text.split(","):
        with suppress(NpuopsError):
            urls.append(normal_url(url))
    return tuple(urls)


def host_path(process: Process, path: str) -> str:
    """Return the host's path for a path that a process uses. Prefer one that stays valid after the process ends."""
    inside = f"{process.path}/root{path}" if os.path.isabs(path) else f"{process.path}/cwd/{path}"
    outside = os.path.realpath(inside)
    try:
        return outside if os.path.samefile(inside, outside) else inside
    except OSError:
        return inside if os.path.exists(inside) else outside


def manifest_text(manifest_dir: str, component: str = "etcd") -> str:
    try:
        return Path(manifest_dir, f"{component}.yaml").read_text("utf-8-sig", "replace")
    except OSError:
        return ""
