"""Each host as the inventory, its variables and this run's probe describe it."""

import json
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._host.errors import NpuopsError
from .._ansible.settings import plain, role_settings
from .._inventory import inventory
from .._task.action import HostAction
from .hardware_record import digest
from .mindcluster import table_for
from .model import Host
from .site_values import SiteValues, declared_values

ROLE = "worker_labels"
# Where the role's tasks register npu_detect's result.
_PROBE = "__worker_labels_probe"
_PER_HOST = (
    "worker_labels_detect",
    "worker_labels_force",
    "worker_labels_noded",
    "npuops_mindcluster_version",
    "worker_labels_state",
    "worker_labels_extra",
    "worker_labels_taints",
)
_PROBE_OPTIONS = {
    "npu_smi": "worker_labels_npu_smi",
    "sysfs_root": "worker_labels_sysfs_root",
    "timeout": "worker_labels_npu_smi_timeout",
}
_PROBING = (*_PROBE_OPTIONS.values(), "worker_labels_force_probe")
_ADDRESS = ("ansible_host", "ansible_ssh_host", "ansible_port", "ansible_ssh_port")


def read_hosts(action: HostAction, groups: inventory.Groups | None = None, with_probes: bool = True) -> list[Host]:
    """Return every master and worker, whatever --limit says: a host outside it may still claim the same Node."""
    groups = groups or action.task_vars["groups"]
    inventory.check_inventory(groups)
    masters, workers = inventory.masters(groups), inventory.workers(groups)
    is_master, is_worker, declared = set(masters), set(workers), inventory.declared_products(groups)
    plain_nodes = set(inventory.plain_nodes(groups))
    # A master's host name may lead to its Node, and without a kubeconfig we log in to it anyway.
    always_probed = {*workers, *([] if action.variable("npuops_kubeconfig") else masters)} - declared.keys()

    here = action.task_vars["inventory_hostname"]
    probed_from_here = _probes(here, action.variables_of(here))

    hosts = []
    for name in dict.fromkeys(masters + workers):
        variables = action.variables_of(name)
        settings = _settings(name, variables)
        probe = (probed_from_here.get(name) or _probes(name, variables).get(name)) if with_probes else None
        npu = plain(probe["npu"]) if probe and "npu" in probe else None
        retired = settings["worker_labels_state"] == "absent"
        works = name in is_worker and not retired
        wants_probe = not retired and (settings["worker_labels_detect"] or name in always_probed)
        probing = _settings(name, variables, _PROBING) if wants_probe else {}
        hosts.append(
            Host(
                identity=inventory.identify(name, variables, npu and npu["host_name"]),
                master=name in is_master if masters else None,
                worker=works if workers else None,
                declared=declared.get(name),
                is_plain_node=name in plain_nodes,
                npu=npu,
                probe_failure=_why_no_facts(probe) if npu is None and (probe or (works and wants_probe)) else None,
                machine_ids=plain(probe.get("machine_ids")) if probe else None,
                probed=probe is not None,
                probe_options=probing.get("probe_options"),
                route=route_of(name, variables, probing["probe_options"]) if works and wants_probe else None,
                force_probe=probing.get("worker_labels_force_probe", False),
                noded=_noded(name, settings["worker_labels_noded"]),
                table=_table(name, settings["npuops_mindcluster_version"]),
                force=settings["worker_labels_force"],
                site_values=SiteValues() if retired else settings["site_values"],
                retired=retired and name not in is_master,
            )
        )
    return hosts


def route_of(host: str, variables: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    """Return a digest of what leads a probe to the hardware. SSH's options are left out: they differ by user."""
    address = [str(inventory.host_variable(variables, host, name)) for name in _ADDRESS]
    return digest(host, address, options["npu_smi"], options["sysfs_root"])


def _settings(host: str, variables: Mapping[str, Any], names: Collection[str] = _PER_HOST) -> Mapping[str, Any]:
    given = {name: inventory.host_variable(variables, host, name) for name in names}
    try:
        return _validated(json.dumps(given, default=str))
    except NpuopsError as error:
        raise NpuopsError(f"{host}: {error.cause}", error.next_step) from error


@cache
def _validated(given: str) -> Mapping[str, Any]:
    settings = role_settings(ROLE, json.loads(given), lambda value: value)
    site_values = declared_values(settings["worker_labels_extra"] or {}, settings["worker_labels_taints"] or [])
    probe_options = {option: settings[name] for option, name in _PROBE_OPTIONS.items()}
    return {**settings, "site_values": site_values, "probe_options": probe_options}


def _probes(host: str, variables: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Return the results that a host holds: its own, or those of a loop over hosts."""
    if _PROBE not in variables:
        return {}
    probe = variables[_PROBE]
    return {result["item"]["host"]: result for result in probe["results"]} if "results" in probe else {host: probe}


def _why_no_facts(probe: Mapping[str, Any] | None) -> str:
    if probe is None:
        return "the host had failed before its hardware was read, or its Node changed during this run"
    if probe.get("unreachable"):
        return "the host is unreachable"
    if fault := probe.get("python_fault"):
        return f"the probe cannot run on it ({fault})"
    output = " ".join(str(probe.get(key) or "") for key in ("msg", "module_stdout", "module_stderr"))
    return f"the probe failed on it ({' '.join(output.split())[:300]})"


def _noded(host: str, value: object) -> bool | None:
    try:
        return None if str(value).lower() == "auto" else bool(boolean(value))
    except TypeError as error:
        raise NpuopsError(f'{host}: worker_labels_noded is "{value}"', "Set it to auto, true or false.") from error


def _table(host: str, version: str | None) -> str | None:
    if version and table_for(version) is None:
        raise NpuopsError(
            f'{host}: npuops_mindcluster_version is "{version}", which is no MindCluster release',
            "Give one such as 7.1.RC1 or 26.0.0.",
        )
    return table_for(version) if version else None
