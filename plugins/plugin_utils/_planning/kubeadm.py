"""Record the tuning in kubeadm's ConfigMap and patches, from which an upgrade writes the manifests."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from ...module_utils._change.edit import ETCD
from ...module_utils._change.store import FORMAT, READABLE_FORMATS, merge_applied, merge_originals
from ...module_utils._host.errors import NpuopsError
from .._ansible import masking
from .._components.table import STATIC_PODS
from .._definitions.document import Document
from .._definitions.manifest import Manifest, Resources
from .._kube.api import KubeApi

CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
CONFIG_KEY = "ClusterConfiguration"
ORIGINALS = "npuops.cluster/original-extra-args"

_MAP_VERSIONS = ("v1beta1", "v1beta2", "v1beta3")  # later ones list names and values

ExtraArgs = Mapping[str, Mapping[str, list[str]]]  # component, flag, its values


@dataclass(frozen=True)
class Upkeep:
    """What kubeadm is to be told once the roll is done."""

    write: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # host, patch file, its content
    remove: Mapping[str, list[str]] = field(default_factory=dict)
    extra_args: ExtraArgs = field(default_factory=dict)
    restore: list[str] = field(default_factory=list)  # components
    keep: list[str] = field(default_factory=list)  # flags that are not restored
    reverted_nodes: list[str] = field(default_factory=list)


def patch_name(component: str) -> str:
    # kubeadm applies patches in the order of their names, and ours should have the last word.
    return f"{component}-zz-npuops+strategic.yaml"


def resources_patch(manifest: Manifest, resources: Resources) -> str:
    """Return a kubeadm patch with the resources. It has no flags, as it would replace the whole command."""
    namespace, name = manifest.identity
    patch = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": [{"name": manifest.container["name"], "resources": resources}]},
    }
    return "# Written by npuops.cluster. Give this directory to kubeadm upgrade.\n" + yaml.safe_dump(patch)


def patched_resources(patch: str) -> dict[str, Any]:
    """Return the resources in a patch of ours, or nothing if the text is not one."""
    try:
        resources = yaml.safe_load(patch)["spec"]["containers"][0]["resources"]
        return {kind: dict(resources.get(kind, {})) for kind in ("requests", "limits")}
    except yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError:
        return {}


def upgrade_option(version: tuple[int, int]) -> str:
    return "--patches" if version >= (1, 22) else "--experimental-" + ("patches" if version >= (1, 19) else "kustomize")


def recorded_originals(config_map: Mapping[str, Any]) -> ExtraArgs:
    return dict(_record(config_map).get("components", {}))


def our_flags(config_map: Mapping[str, Any]) -> ExtraArgs:
    """Return the recorded flags that are still as we set them. Format 1 does not say, so there all count."""
    applied = _record(config_map).get("applied", {})
    with _reading():
        document = Document(config_map["data"][CONFIG_KEY])
        return {
            component: {
                name: values
                for name in flags
                if (values := _values(document, component, name)) == applied.get(component, {}).get(name, values)
            }
            for component, flags in recorded_originals(config_map).items()
        }


def read_our_flags(api: KubeApi) -> ExtraArgs:
    config_map = api.find(CONFIG_MAP)
    return our_flags(config_map) if config_map else {}


def flag_lines(config_map: Mapping[str, Any], flags: ExtraArgs) -> list[str]:
    """Return those of the flags that the configuration has, one a line."""
    document = Document(config_map["data"][CONFIG_KEY])
    pairs = [
        (component, name, value)
        for component, names in flags.items()
        for name in names
        for value in _values(document, component, name)
    ]
    masking.register(pair[1:] for pair in pairs)
    return [f"{component}: --{name}={value}" for component, name, value in pairs]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError, AttributeError, LookupError, TypeError:
        raise NpuopsError(
            f"{CONFIG_KEY} in the ConfigMap kubeadm-config is not as kubeadm reads it",
            "Correct it with `kubectl -n kube-system edit configmap kubeadm-config`: the next upgrade needs it too.",
        ) from None


def _record(config_map: Mapping[str, Any]) -> dict[str, Any]:
    with suppress(ValueError, LookupError, TypeError):
        record = json.loads((config_map["metadata"].get("annotations") or {}).get(ORIGINALS, "null"))
        if record is None or (record["format"] in READABLE_FORMATS and isinstance(record["components"], dict)):
            return dict(record or {})
    raise NpuopsError(
        f"The annotation {ORIGINALS} of kubeadm-config is damaged, or from a later release",
        "Use that release, or remove the annotation.",
    )


def with_extra_args(config_map: Mapping[str, Any], wanted: ExtraArgs) -> dict[str, Any] | None:
    """Return the merge patch that gives kubeadm these flags and records what it had. None if it has them already."""
    changes: dict[str, dict[str, list[list[str]]]] = {}
    with _reading():
        document = Document(config_map["data"][CONFIG_KEY])
        for component, flags in wanted.items():
            if component == ETCD and (document.data.get("etcd") or {}).get("external"):
                continue
            for name, values in flags.items():
                if (present := _values(document, component, name)) != values:
                    _set(document, component, name, values)
                    changes.setdefault(component, {})[name] = [present, values]
    if not changes:
        return None
    originals = merge_originals(recorded_originals(config_map), changes)
    applied = merge_applied(_record(config_map).get("applied", {}), changes, originals)
    content = {"format": FORMAT, "components": originals, "applied": applied}
    record = json.dumps(content, sort_keys=True) if originals else None
    return {
        "metadata": {"resourceVersion": config_map["metadata"]["resourceVersion"], "annotations": {ORIGINALS: record}},
        "data": {CONFIG_KEY: document.text},
    }


def _extra_args(document: Document, component: str) -> Any:
    section = document.data
    for key in (*STATIC_PODS[component].kubeadm, "extraArgs"):
        section = (section or {}).get(key)
    return section or {}


def _is_map(document: Document) -> bool:
    return document.data["apiVersion"].rpartition("/")[2] in _MAP_VERSIONS


def _values(document: Document, component: str, name: str) -> list[str]:
    args = _extra_args(document, component)
    pairs = args.items() if _is_map(document) else ((arg["name"], arg["value"]) for arg in args)
    return [str(value) for key, value in pairs if key == name]


def _set(document: Document, component: str, name: str, values: list[str]) -> None:
    path = (*STATIC_PODS[component].kubeadm, "extraArgs")
    args = _extra_args(document, component)
    if _is_map(document) and values:
        document.set((*path, name), values[-1])
        return
    keys: list[str | int] = [name] if _is_map(document) else [at for at, arg in enumerate(args) if arg["name"] == name]
    for key in reversed(keys):
        document.remove((*path, key) if len(_extra_args(document, component)) > 1 else path)
    for value in values:
        document.set((*path, len(_extra_args(document, component))), {"name": name, "value": value})
