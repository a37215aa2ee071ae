"""Check what a user asks of one manifest, and turn it into the edit that the host applies."""

import glob
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._change.edit import COMPONENTS, ETCD, Edit, Revision, flag_matches
from ...module_utils._change.units import SUFFIX
from ...module_utils._etcd.settings import variable_of
from ...module_utils._host.cgroup import Cgroup
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.flags import normal_name
from ...module_utils._host.quantity import amount
from .._ansible import masking
from .fixed_flags import is_fixed, refuse_fixed
from .known_flags import check_flag
from .manifest import FlagValues, Manifest, Resources

MAX_FLAGS = 200  # the API server has about 170
_SMALLEST_MEMORY = 6 << 20  # the runtime's own floor


@dataclass(frozen=True)
class Request:
    flags: FlagValues
    resources: Resources


def parse_request(flags: object, resources: object, prefix: str = "") -> Request:
    """Check the two mappings. Messages name them `<prefix>flags` and `<prefix>resources`."""
    given = _mapping(f"{prefix}flags", flags)
    if len(given) > MAX_FLAGS:
        raise NpuopsError(f"More than {MAX_FLAGS} flags are given", "Name only those to change.")
    masking.register(given.items())
    parsed = {_flag_name(name): _flag_values(f"{prefix}flags.{name}", value) for name, value in given.items()}
    if len(parsed) < len(given):
        raise NpuopsError("One flag is given under two spellings", "Name each flag once, without dashes in front.")
    sections = _mapping(f"{prefix}resources", resources, ("requests", "limits"))
    return Request(parsed, {kind: _quantities(f"{prefix}resources.{kind}", sections[kind]) for kind in sections})


def _mapping(variable: str, value: object, keys: tuple[str, ...] = ()) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise NpuopsError(f"{variable} is {value!r}", "Give a mapping of names to values.")
    for key in value:
        if keys and key not in keys:
            raise NpuopsError(f"{variable} has the key '{key}'", f"Use only {', '.join(keys[:-1])} and {keys[-1]}.")
    return {str(key): item for key, item in value.items()}


def _flag_name(name: str) -> str:
    if not re.fullmatch(r"-{0,2}[A-Za-z][\w.-]*", name, re.ASCII):
        raise NpuopsError(f"'{name}' is not a flag's name", "Write each flag as `name: value`.")
    return normal_name(name.lstrip("-"))


def _flag_values(variable: str, value: object) -> list[str]:
    if isinstance(value, dict | list) or "\0" in str(value):
        raise NpuopsError(f"{variable} is {value!r}", "Give one string, as it would stand on the command line.")
    if value is None:
        return []
    return [str(value).lower() if isinstance(value, bool) else str(value)]


def _quantities(variable: str, section: object) -> dict[str, str | None]:
    given = _mapping(variable, section, ("cpu", "memory", "ephemeral-storage"))
    quantities = {name: None if value is None else str(value).strip() for name, value in given.items()}
    for name, quantity in quantities.items():
        try:
            size = 0 if quantity is None else amount(name, quantity)
        except NpuopsError as error:
            raise NpuopsError(f"{variable}.{name}: {error.cause}", error.next_step) from None
        if name != "cpu" and 0 < size < _SMALLEST_MEMORY:
            raise NpuopsError(
                f"{variable}.{name} is {quantity}, which Kubernetes reads as {size} bytes",
                "Give it a unit, as in 512Mi or 8Gi.",
            )
    return quantities


def check_request(before: Manifest, request: Request) -> None:
    """Check each new flag value. A revert skips this, because its values have run before."""
    for name, values in request.flags.items():
        for value in set(values) - set(before.flag_values(name)):
            check_flag(before.component, name, value, before.version)
            if before.component == ETCD:
                _check_etcd_obeys(before, name)


def _check_etcd_obeys(manifest: Manifest, flag: str) -> None:
    variable = variable_of(flag)
    if "config-file" in manifest.flags:
        raise NpuopsError(f"etcd would ignore --{flag}, since it has --config-file", "Set it in that file.")
    if any(entry.get("name") == variable for entry in manifest.container.get("env") or ()):
        raise NpuopsError(f"etcd would not start with both --{flag} and {variable}", "Change the variable instead.")


def running_process(manifest: Manifest, processes: Mapping[str, list[dict[str, Any]]]) -> dict[str, Any] | None:
    name = COMPONENTS.get(manifest.component, "")
    candidates = processes.get(manifest.component, [])
    if manifest.is_unit:
        return next((one for one in candidates if one["unit"] == manifest.component + SUFFIX), None)
    return next((one for one in candidates if flag_matches(manifest.flags.get(name), one["flags"].get(name))), None)


def check_restart_keeps_identity(manifest: Manifest, process: Mapping[str, Any] | None) -> None:
    """Fail if a fixed flag was edited by hand and the restart would apply that edit."""
    running = process["flags"] if process else manifest.flags
    for name in sorted({*running, *manifest.flags}):
        if is_fixed(manifest.component, name) and not flag_matches(manifest.flags.get(name), running.get(name)):
            raise NpuopsError(
                f"{manifest.path} and the running {manifest.component} differ in --{name}, "
                "so a restart would change its identity or its storage",
                "Make the manifest agree with the process, or finish that change by hand.",
            )


def needs_restart(before: Manifest, after: Manifest, request: Request, process: Mapping[str, Any] | None) -> bool:
    """Return whether the file changes, or the process does not have the requested values."""
    if after.text != before.text or process is None:
        return after.text != before.text
    weight_asked = "cpu" in request.resources.get("requests", {})
    if weight_asked and not Cgroup(**process["cgroup"]).has_request(after.requests.get("cpu", 0)):
        return True
    return not all(flag_matches(after.flags.get(name), process["flags"].get(name)) for name in request.flags)


def make_edit(before: Manifest, after: Manifest, request: Request, pod_suffix: str) -> Edit:
    refuse_fixed(
        before.component, (name for name in request.flags if before.flag_values(name) != after.flag_values(name))
    )
    for name, limit in after.resources["limits"].items():
        if after.requests[name] > amount(name, limit):
            raise NpuopsError(
                f"The {name} request of {after.resources['requests'][name]} is above its limit of {limit} in "
                f"{after.path}, and the kubelet stops such a pod",
                "Raise or remove the limit in the same change.",
            )
    namespace, name = before.identity
    return Edit(
        path=before.path,
        component=before.component,
        before=_revision(before, request),
        after=_revision(after, request),
        logs=glob.escape(f"{namespace}_{name}-{pod_suffix}_") + f"*/{before.container.get('name')}/*.log",
        grace_seconds=int(before.pod["spec"].get("terminationGracePeriodSeconds", 30)),
        probes=_probes(before.container),
        originals=_changes(before, after, request),
        requested=list(request.flags),
        data_dir=before.host_path(before.flags.get("data-dir", "")) if before.component == ETCD else None,
    )


def _revision(manifest: Manifest, request: Request) -> Revision:
    return Revision(manifest.text, {**dict.fromkeys(request.flags), **manifest.flags}, manifest.requests.get("cpu", 0))


def _changes(before: Manifest, after: Manifest, request: Request) -> dict[str, Any]:
    pairs: dict[str, dict[str, Any]] = {
        "flags": {name: [before.flag_values(name), after.flag_values(name)] for name in request.flags},
        **{
            kind: {name: [before.resources[kind].get(name), after.resources[kind].get(name)] for name in names}
            for kind, names in request.resources.items()
        },
    }
    return {kind: {name: pair for name, pair in named.items() if pair[0] != pair[1]} for kind, named in pairs.items()}


def _probes(container: Mapping[str, Any]) -> list[str]:
    named_ports = {port.get("name"): port.get("containerPort") for port in container.get("ports") or ()}
    urls = []
    for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
        if get := (container.get(kind) or {}).get("httpGet"):
            host = get.get("host") or "127.0.0.1"
            address = f"[{host}]" if ":" in host else host
            port = named_ports.get(get.get("port"), get.get("port"))
            urls.append(f"{get.get('scheme', 'http').lower()}://{address}:{port}/{get.get('path', '').lstrip('/')}")
    return list(dict.fromkeys(urls))
