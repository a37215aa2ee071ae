"""What a host's records say about the values that this collection set in a manifest."""

from collections.abc import Callable
from typing import Any

from ...module_utils._host.quantity import same_quantity
from .._definitions.fixed_flags import is_fixed
from .._definitions.manifest import Manifest
from .hosts import Host
from .kubeadm import ExtraArgs, patched_resources

Values = dict[str, dict[str, Any]]  # by section (flags, requests, limits), then by name
# Returns the flags that we gave kubeadm. It needs the API, so it is called only when needed.
KubeadmFlags = Callable[[], ExtraArgs]
SECTIONS = ("flags", "requests", "limits")


def originals_of(host: Host, component: str) -> Values:
    return host.manifest(component).originals(host.records["originals"].get(host.pods[component]["path"], {}))


def told_to_kubeadm(host: Host, component: str, kubeadm_flags: KubeadmFlags) -> Values:
    patch = host.records["patches"].get(host.patch_paths[component], "")
    return {"flags": dict(kubeadm_flags().get(component, {})), **patched_resources(patch)}


def applied_to(host: Host, component: str, kubeadm_flags: KubeadmFlags) -> Values:
    """Return what we last set each value to, as far as that is known."""
    path, originals = host.pods[component]["path"], originals_of(host, component)
    applied: Values = host.records["applied"].get(path, {})
    if all(name in applied.get(section, ()) for section, names in originals.items() for name in names):
        return applied
    # Format 1 has no applied values. Either the file is still as we wrote it, or kubeadm was given the same ones.
    if host.records["last_changes"][path]["ours"]:
        manifest = host.manifest(component)
        known = {
            section: {name: _value(manifest, section, name) for name in originals[section]} for section in originals
        }
    else:
        known = told_to_kubeadm(host, component, kubeadm_flags)
    return {section: {**known.get(section, {}), **applied.get(section, {})} for section in SECTIONS}


def still_ours(host: Host, component: str, kubeadm_flags: KubeadmFlags) -> dict[tuple[str, str], str | None]:
    """Return the original of each value that is surely still as a role set it, by section and name."""
    manifest, applied = host.manifest(component), applied_to(host, component, kubeadm_flags)
    by_role = host.records["by_role"].get(host.pods[component]["path"], {})

    def is_ours(section: str, name: str) -> bool:
        if name not in applied.get(section, ()) or not has(manifest, section, name, applied[section][name]):
            return False
        if name in by_role.get(section, ()):
            return bool(by_role[section][name])
        # Format 1 does not say whether a role or static_pod_patch set it, but only the roles tell kubeadm.
        told = told_to_kubeadm(host, component, kubeadm_flags).get(section, {})
        return name in told and has(manifest, section, name, told[name])

    return {
        (section, name): next(reversed(original), None) if section == "flags" else original
        for section, originals in originals_of(host, component).items()
        for name, original in originals.items()
        if is_ours(section, name) and not (section == "flags" and is_fixed(component, name))
    }


def has(manifest: Manifest, section: str, name: str, value: Any) -> bool:
    if section == "flags":
        return manifest.flag_values(name) == list(value)
    return same_quantity(name, manifest.resources[section].get(name), value)


def _value(manifest: Manifest, section: str, name: str) -> Any:
    return manifest.flag_values(name) if section == "flags" else manifest.resources[section].get(name)
