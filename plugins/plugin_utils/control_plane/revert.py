"""Plan the way back for one component on one host: restore what is still as we left it, and keep the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.quantity import amount, same_quantity
from ...module_utils.static_pod.edit import ETCD
from ...module_utils.static_pod.guards import QUOTA, quota_problem
from ..sizing.environment import expanded_flags, is_unread
from ..sizing.tiers import TIERS
from ..static_pod.fixed_flags import is_fixed
from ..static_pod.manifest import Manifest
from ..static_pod.request import Request
from .hosts import Host
from .kubeadm import ExtraArgs, patched_resources

Values = dict[str, dict[str, Any]]  # by section (flags, requests, limits), then by name
_SECTIONS = ("flags", "requests", "limits")


@dataclass
class Revert:
    request: Request | None = None
    lines: list[str] = field(default_factory=list)
    # What is ours and cannot be reverted. It fails the run, after the rest has been reverted.
    problems: list[str] = field(default_factory=list)
    # Flags that keep our value, and so stay in kubeadm's configuration.
    staying: list[str] = field(default_factory=list)
    # Whether nothing can be reverted, though the host has changes of ours.
    skipped: bool = False


def plan_revert(host: Host, component: str, kubeadm_flags: Callable[[], ExtraArgs]) -> Revert:
    """`kubeadm_flags` returns the flags that we gave kubeadm. It needs the API, so it is called only when needed."""
    if component not in host.pods:
        return _without_manifest(host, component)
    manifest, path = host.manifest(component), host.pods[component]["path"]
    originals: Values = host.records["originals"].get(path, {})
    last_change = host.records["last_changes"][path]

    def told_to_kubeadm() -> Values:
        patch = host.records["patches"].get(host.patch_paths[component], "")
        return {"flags": dict(kubeadm_flags().get(component, {})), **patched_resources(patch)}

    if not host.records["exist"]:
        return _without_record(host, manifest, told_to_kubeadm(), last_change)
    applied: Values = host.records["applied"].get(path, {})
    complete = all(name in applied.get(section, ()) for section, names in originals.items() for name in names)
    if not complete and not last_change["ours"]:
        # Format 1 has no applied values, but kubeadm was given the same ones.
        told = told_to_kubeadm()
        applied = {section: {**told.get(section, {}), **applied.get(section, {})} for section in _SECTIONS}
    return _restore(host, manifest, originals, applied) if originals else Revert()


def _restore(host: Host, manifest: Manifest, originals: Values, applied: Values) -> Revert:
    revert, wanted = Revert(), {section: dict(originals.get(section, {})) for section in _SECTIONS}
    for section, values in wanted.items():
        for name, original in list(values.items()):
            if _has(manifest, section, name, original):
                continue
            subject = f"{host.name}: {manifest.component} keeps its {_label(section, name)}"
            if name in applied.get(section, ()) and not _has(manifest, section, name, applied[section][name]):
                revert.lines.append(f"{subject}, which somebody else has changed since.")
            elif section == "flags" and is_fixed(manifest.component, name):
                revert.staying.append(name)
                revert.problems.append(
                    f"{subject}, which is part of its identity or storage. "
                    f"If the old value is right, restore it by hand from a backup in {host.records['directory']}."
                )
            elif reason := _outgrown(host, manifest, name, original):
                revert.staying.append(name)
                revert.lines.append(f"{subject}: {reason}.")
            else:
                continue
            del values[name]
    _keep_requests_within_limits(manifest, wanted)
    revert.request = Request(wanted.pop("flags"), wanted)
    return revert


def _outgrown(host: Host, manifest: Manifest, flag: str, original: list[str]) -> str | None:
    if (manifest.component, flag) != (ETCD, QUOTA):
        return None
    quota = expanded_flags(manifest.edited({QUOTA: original}, {}).container).get(QUOTA)
    if is_unread(quota):
        return f"the size of the old quota, {quota}, is not in the manifest"
    problem = quota_problem(quota, host.etcd.get("largest_database", 0))
    return problem and f"{problem}. Shrink it with maintain_etcd.yml, and revert again"


def _keep_requests_within_limits(manifest: Manifest, wanted: Values) -> None:
    """Where somebody else's value stays in one of the two, the other may have to stay too."""
    for name in {*wanted["requests"], *wanted["limits"]}:
        request, limit = (wanted[kind].get(name, manifest.resources[kind].get(name)) for kind in ("requests", "limits"))
        if request and limit and amount(name, request) > amount(name, limit):
            wanted["requests"].pop(name, None)
            wanted["limits"].pop(name, None)


def _without_manifest(host: Host, component: str) -> Revert:
    recorded = any(PurePosixPath(path).stem == component for path in host.records["originals"])
    if component == ETCD and not recorded:  # it runs as a service, or on other hosts
        return Revert()
    problem = (
        f"{host.name}: {component} was not reverted, because it has no manifest in {host.manifest_dir}. "
        "Put it back or correct npuops_manifest_dir, and run again."
    )
    return Revert(problems=[problem], skipped=True)


def _without_record(host: Host, manifest: Manifest, told: Values, last_change: Mapping[str, Any]) -> Revert:
    ours = [
        _label(section, name)
        for section, values in told.items()
        for name, value in values.items()
        if value and _has(manifest, section, name, value) and not _is_kubeadms_own(manifest, section, name)
    ]
    if not ours and not last_change["ours"]:
        return Revert()
    directory = host.records["directory"]
    next_step = (
        f"Restore that file, or take the old values from the oldest backup in {directory}."
        if last_change["backup"]
        else "Set npuops_state_dir as it was for site.yml. If this master joined after the tuning, revert it by hand."
    )
    problem = (
        f"{host.name}: {manifest.component} was not reverted. It has {', '.join(ours) or 'a change'} from this "
        f"collection, but {directory}/originals.json, which holds the old values, is missing. {next_step}"
    )
    return Revert(problems=[problem], skipped=True)


def _is_kubeadms_own(manifest: Manifest, section: str, name: str) -> bool:
    return section == "requests" and manifest.requests[name] == TIERS[0].request(manifest.component, name)


def _has(manifest: Manifest, section: str, name: str, value: Any) -> bool:
    if section == "flags":
        return manifest.flag_values(name) == list(value)
    return same_quantity(name, manifest.resources[section].get(name), value)


def _label(section: str, name: str) -> str:
    return f"--{name}" if section == "flags" else f"{section}.{name}"
