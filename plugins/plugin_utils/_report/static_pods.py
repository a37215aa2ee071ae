"""Whether the plan, the manifest and the running process of the API server and etcd agree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._change.edit import flag_matches
from ...module_utils._host.cgroup import Cgroup
from ...module_utils._host.quantity import format_amount
from .._ansible import masking
from .._definitions.fixed_flags import is_fixed
from .._definitions.manifest import Manifest
from .._kube.api import Json
from .._planning.fit import amounts
from .._planning.kubeadm import ORIGINALS, with_extra_args
from .._planning.plan import Target
from .report import DRIFT, FAULT, WARNING, Finding

# The kernel rounds a memory limit to its page size.
_LARGEST_PAGE = 65536
_NOT_APPLIED = (
    "The process does not reflect its manifest: {}. "
    "Check that the kubelet runs, and that no other file in the manifests directory defines this pod."
)
_UNIT_NOT_APPLIED = "The process does not reflect its unit: {}. The unit was edited, and has not restarted since."


def plan_drift(target: Target) -> Iterator[Finding]:
    for value in target.changes:
        present, planned = (_shown(value.name, side) for side in (value.present, value.planned))
        text = f"{value.label} is {present}, and should be {planned}. Run site.yml."
        yield Finding(DRIFT, target.component, text, (target.host,) if target.host else ())


def kubeadm_drift(config_map: Json | None, read: Sequence[Target], every: Sequence[Target]) -> Iterator[Finding]:
    """Find flags that differ from kubeadm's configuration. Only that shows a flag that was raised by hand."""
    if config_map is None or ORIGINALS not in (config_map["metadata"].get("annotations") or {}):
        return
    for target in read:
        for value in target.values:
            if (
                value.section != "flags"
                or value.changes
                or value.planned is None
                or is_fixed(target.component, value.name)
            ):
                continue
            if with_extra_args(config_map, {target.component: {value.name: [value.planned]}}):
                peers = (other for other in every if other.component == target.component)
                shared = all(peer.flags.get(value.name) == value.planned for peer in peers)
                step = (
                    "It was edited by hand: undo that, or run site.yml to keep it." if shared else "The hosts differ."
                )
                text = f"{value.label} is {value.present}, but not in kubeadm's configuration for an upgrade. {step}"
                yield Finding(DRIFT if shared else WARNING, target.component, text, (str(target.host),))


def process_drift(
    host: str, component: str, manifest: Manifest, process: Mapping[str, Any] | None
) -> Iterator[Finding]:
    if process is None:
        text = "It has a manifest and no process. Read the kubelet's log."
        yield Finding(
            FAULT,
            component,
            f"Its unit does not run. Read `journalctl -u {component}`." if manifest.is_unit else text,
            (host,),
        )
        return
    cgroup, limits = Cgroup(**process["cgroup"]), amounts(manifest.resources["limits"])
    if manifest.is_unit:  # its limits are not ours to read or set
        cgroup = replace(cgroup, cpu_limit_millicores=None, memory_limit=None)
    differences = [
        *_flag_differences(manifest.flags, process["flags"]),
        *cgroup_differences(cgroup, manifest.requests.get("cpu", 0), limits),
    ]
    if differences:
        text = _UNIT_NOT_APPLIED if manifest.is_unit else _NOT_APPLIED
        yield Finding(DRIFT, component, text.format("; ".join(differences)), (host,))


def cgroup_differences(cgroup: Cgroup, request: int, limits: Mapping[str, int]) -> Iterator[str]:
    if not cgroup.has_request(request):
        weight = (
            f"cpu.shares {cgroup.cpu_shares}" if cgroup.cpu_shares is not None else f"cpu.weight {cgroup.cpu_weight}"
        )
        yield f"its cgroup has {weight}, which is not a request of {request}m"
    for resource, actual, slack in (
        ("cpu", cgroup.cpu_limit_millicores, 10),
        ("memory", cgroup.memory_limit, _LARGEST_PAGE),
    ):
        if abs((actual or 0) - limits.get(resource, 0)) >= slack:
            has, wants = (
                format_amount(resource, value) if value else "none" for value in (actual, limits.get(resource))
            )
            yield f"its cgroup's {resource} limit is {has}, not {wants}"


def _flag_differences(written: Mapping[str, str], running: Mapping[str, str]) -> Iterator[str]:
    for flag in sorted({*written, *running}):
        if not flag_matches(written.get(flag), running.get(flag)):
            has, wants = (_shown(flag, flags.get(flag)) for flags in (running, written))
            yield f"--{flag} is {has} in the process and {wants} in the file"


def _shown(flag: str, value: str | None) -> str:
    masking.register([(flag, value)])
    return "not set" if value is None else str(masking.masked(value))
