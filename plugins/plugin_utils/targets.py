"""Which hosts each play runs on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.errors import NpuopsError
from . import inventory

# An empty list is an error in `hosts`, and an absent group draws a warning.
NOBODY = ["!all"]


def patterns(terms: Iterable[str], variables: Mapping[str, Any]) -> list[str]:
    """The hosts that the terms of the `targets` lookup stand for."""
    groups = variables["groups"]
    # While `hosts` is still a template, the play's hosts are all those within --limit.
    allowed = set(variables["ansible_play_hosts_all"])

    def within_limit(hosts: Iterable[str]) -> list[str]:
        return [host for host in hosts if host in allowed]

    def coordinator() -> list[str]:
        cluster = inventory.masters(groups) + inventory.workers(groups) + inventory.etcd_hosts(groups)
        if cluster:
            return within_limit(cluster)[:1] or within_limit(["localhost"])
        pool = [name for name in groups if "condor" in name and groups[name]]
        return [] if pool and not _has_kubeconfig(variables) else ["localhost"]

    def volcano() -> list[str]:
        masters = inventory.masters(groups)
        return coordinator() if within_limit(masters) or not masters else []

    special = {
        "coordinator": coordinator,
        "control_plane": lambda: within_limit(inventory.masters(groups) + inventory.etcd_hosts(groups)),
        "volcano": volcano,
        "workers": lambda: within_limit(inventory.workers(groups)),
        "detection": lambda: _to_detect(within_limit(inventory.workers(groups)), variables),
    }
    hosts = [host for term in terms for host in (special[term]() if term in special else groups.get(term, ()))]
    return list(dict.fromkeys(hosts)) or NOBODY


def _has_kubeconfig(variables: Mapping[str, Any]) -> bool:
    # Ansible offers hostvars from the second play on; until then only extra variables can be seen.
    return "npuops_kubeconfig" in variables or (
        "hostvars" in variables and "npuops_kubeconfig" in variables["hostvars"]["localhost"]
    )


def _to_detect(workers: list[str], variables: Mapping[str, Any]) -> list[str]:
    declared = inventory.declared_products(variables["groups"])
    return [host for host in workers if host not in declared or _detects(host, variables["hostvars"][host])]


def _detects(host: str, variables: Mapping[str, Any]) -> bool:
    value = inventory.host_variable(variables, host, "worker_labels_detect")
    try:
        return value is None or bool(boolean(value))
    except TypeError as error:
        raise NpuopsError(f"{host}: worker_labels_detect is {value!r}", "Set it to true or false.") from error
