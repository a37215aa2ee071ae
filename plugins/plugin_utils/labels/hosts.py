"""Each host as the inventory, its variables and this run's probe describe it."""

import json
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils.errors import NpuopsError
from .. import inventory
from ..action import HostAction
from ..settings import plain, role_settings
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


def read_hosts(action: HostAction, groups: inventory.Groups | None = None) -> list[Host]:
    """Every master and worker, whatever --limit says: a host outside it may still claim the same Node."""
    groups = groups or action.task_vars["groups"]
    inventory.check_inventory(groups)
    masters, workers = inventory.masters(groups), inventory.workers(groups)
    is_master, is_worker, declared = set(masters), set(workers), inventory.declared_products(groups)

    here = action.task_vars["inventory_hostname"]
    probed_from_here = _probes(here, action.variables_of(here))

    hosts = []
    for name in dict.fromkeys(masters + workers):
        variables = action.variables_of(name)
        settings = _settings(name, variables)
        probe = probed_from_here.get(name) or _probes(name, variables).get(name)
        npu = plain(probe["ansible_facts"]["npu"]) if probe and "npu" in probe.get("ansible_facts", ()) else None
        retired = settings["worker_labels_state"] == "absent"
        works = name in is_worker and not retired
        wants_probe = works and (name not in declared or settings["worker_labels_detect"])
        hosts.append(
            Host(
                identity=inventory.identify(name, variables, npu and npu["host_name"]),
                master=name in is_master if masters else None,
                worker=works if workers else None,
                declared=declared.get(name),
                npu=npu,
                probe_failure=_why_no_facts(probe) if npu is None and (probe or wants_probe) else None,
                machine_ids=plain(probe.get("machine_ids")) if probe else None,
                noded=_noded(name, settings["worker_labels_noded"]),
                table=_table(name, settings["npuops_mindcluster_version"]),
                force=settings["worker_labels_force"],
                site_values=SiteValues() if retired else settings["site_values"],
                retired=retired and name not in is_master,
            )
        )
    return hosts


def probes(action: HostAction, groups: inventory.Groups) -> list[dict[str, Any]]:
    """Return the hosts of these groups whose hardware must be read, each with its options for npu_detect."""
    workers, declared = inventory.workers(groups), inventory.declared_products(groups)
    # A master's host name may lead to its Node, and without a kubeconfig we log in to it anyway.
    always = {*workers, *([] if action.variable("npuops_kubeconfig") else inventory.masters(groups))} - declared.keys()
    chosen = []
    for name in dict.fromkeys(inventory.masters(groups) + workers):
        variables = action.variables_of(name)
        own = _settings(name, variables)
        if own["worker_labels_state"] == "present" and (own["worker_labels_detect"] or name in always):
            settings = _settings(name, variables, _PROBE_OPTIONS.values())
            chosen.append({"host": name, **{option: settings[one] for option, one in _PROBE_OPTIONS.items()}})
    return chosen


def _settings(host: str, variables: Mapping[str, Any], names: Collection[str] = _PER_HOST) -> Mapping[str, Any]:
    given = {name: inventory.host_variable(variables, host, name) for name in names}
    try:
        return _validated(json.dumps(given, default=str))
    except NpuopsError as error:
        raise NpuopsError(f"{host}: {error.cause}", error.next_step) from error


@cache
def _validated(given: str) -> Mapping[str, Any]:
    settings = role_settings(ROLE, json.loads(given), lambda value: value)
    site_values = declared_values(settings["worker_labels_extra"], settings["worker_labels_taints"])
    return {**settings, "site_values": site_values}


def _probes(host: str, variables: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """The results that a host holds: its own, or those of a loop over hosts."""
    if _PROBE not in variables:
        return {}
    probe = variables[_PROBE]
    return {result["item"]["host"]: result for result in probe["results"]} if "results" in probe else {host: probe}


def _why_no_facts(probe: Mapping[str, Any] | None) -> str:
    if probe is None:
        return "the host was unreachable or had failed before its hardware was read"
    if probe.get("unreachable"):
        return "the host is unreachable"
    if fault := probe.get("python_fault"):
        return f"npu_detect cannot run on it ({fault})"
    output = " ".join(str(probe.get(key) or "") for key in ("msg", "module_stdout", "module_stderr"))
    return f"npu_detect failed on it ({' '.join(output.split())[:300]})"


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
