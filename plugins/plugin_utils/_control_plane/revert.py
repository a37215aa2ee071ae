"""Plan the way back for one component on one host: restore what is still as we left it, and keep the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from ...module_utils._change.edit import API_SERVER, ETCD
from ...module_utils._change.guards import QUOTA, quota_problem
from ...module_utils._host.quantity import amount
from .._definitions.fixed_flags import is_fixed
from .._definitions.manifest import Manifest
from .._definitions.request import Request
from .._planning.environment import expanded_flags, is_unread
from .._planning.hosts import Host
from .._planning.records import SECTIONS, KubeadmFlags, Values, applied_to, has, originals_of, told_to_kubeadm
from .._planning.tiers import TIERS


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


def plan_revert(host: Host, component: str, kubeadm_flags: KubeadmFlags) -> Revert:
    if component not in host.pods:
        return _without_manifest(host, component)
    manifest, originals = host.manifest(component), originals_of(host, component)
    if not host.records["exist"] and manifest.is_unit:
        return _without_record(host, manifest, {}, {"backup": None, "ours": "zz-npuops.conf" in manifest.text})
    if not host.records["exist"]:
        last_change = host.records["last_changes"][host.pods[component]["path"]]
        return _without_record(host, manifest, told_to_kubeadm(host, component, kubeadm_flags), last_change)
    return _restore(host, manifest, originals, applied_to(host, component, kubeadm_flags)) if originals else Revert()


def _restore(host: Host, manifest: Manifest, originals: Values, applied: Values) -> Revert:
    revert, wanted = Revert(), {section: dict(originals.get(section, {})) for section in SECTIONS}
    for section, values in wanted.items():
        for name, original in list(values.items()):
            if has(manifest, section, name, original):
                continue
            subject = f"{host.name}: {manifest.component} keeps its {_label(section, name)}"
            if name in applied.get(section, ()) and not has(manifest, section, name, applied[section][name]):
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
    """Leave a request and its limit as they are if reverting would put the request above the limit."""
    for name in {*wanted["requests"], *wanted["limits"]}:
        request, limit = (wanted[kind].get(name, manifest.resources[kind].get(name)) for kind in ("requests", "limits"))
        if request and limit and amount(name, request) > amount(name, limit):
            wanted["requests"].pop(name, None)
            wanted["limits"].pop(name, None)


def _without_manifest(host: Host, component: str) -> Revert:
    recorded = any(PurePosixPath(path).stem == component for path in host.records["originals"])
    if component != API_SERVER and not recorded:  # it runs as a service, or on other hosts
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
        if value and has(manifest, section, name, value) and not _is_kubeadms_own(manifest, section, name)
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


def _label(section: str, name: str) -> str:
    return f"--{name}" if section == "flags" else f"{section}.{name}"
