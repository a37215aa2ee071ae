"""Write the planned values in an installer's own variables, so that its next upgrade keeps them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from ...module_utils._change.edit import API_SERVER, ETCD
from ...module_utils._change.guards import QUOTA
from ...module_utils._etcd.settings import variable_of
from .._definitions.manifest import Resources
from .._planning.flags import RETENTION

_MANAGER, _SCHEDULER = "kube-controller-manager", "kube-scheduler"


@dataclass(frozen=True)
class Tuned:
    """What is the same on all masters, by component."""

    flags: Mapping[str, Mapping[str, str]]
    # Those of the static pods.
    resources: Mapping[str, Resources]


def upgrade_advice(installer: str, tuned: Tuned) -> list[str]:
    """Return what to do before the installer's next upgrade, and what cannot be kept."""
    return _ADVICE[installer](tuned) if any(tuned.flags.values()) or tuned.resources else []


def _kubespray(tuned: Tuned) -> list[str]:
    names = {API_SERVER: "apiserver", _MANAGER: "controller", _SCHEDULER: "scheduler"}
    settings: dict[str, Any] = {f"kube_kubeadm_{name}_extra_args": tuned.flags.get(one) for one, name in names.items()}
    etcd = dict(tuned.flags.get(ETCD, {}))
    settings["etcd_quota_backend_bytes"] = etcd.pop(QUOTA, None)
    settings["etcd_compaction_retention"] = etcd.pop(RETENTION, None)
    settings["etcd_extra_vars"] = {variable_of(name): value for name, value in etcd.items()}
    settings["kubeadm_patches"] = [
        {"target": name, "type": "strategic", "patch": {"spec": {"containers": [{"name": name, "resources": values}]}}}
        for name, values in tuned.resources.items()
    ]
    return _block("Kubespray writes the manifests anew at each upgrade. Merge this into its group_vars:", settings)


def _kubekey(tuned: Tuned) -> list[str]:
    names = {API_SERVER: "apiserverArgs", _MANAGER: "controllerManagerArgs", _SCHEDULER: "schedulerArgs"}
    kubernetes = {
        name: [f"{flag}={value}" for flag, value in tuned.flags[one].items()]
        for one, name in names.items()
        if tuned.flags.get(one)
    }
    etcd = {
        name: int(value)
        for flag, name in ((QUOTA, "quotaBackendBytes"), (RETENTION, "autoCompactionRetention"))
        if (value := tuned.flags.get(ETCD, {}).get(flag, "").removesuffix("h")).isdecimal()
    }
    spec = {name: section for name, section in (("kubernetes", kubernetes), ("etcd", etcd)) if section}
    heading = "KubeKey writes the manifests anew at each upgrade. Merge this into its configuration file:"
    return [*_block(heading, {"spec": spec}), *_requests_are_lost("KubeKey", tuned)]


def _sealos(tuned: Tuned) -> list[str]:
    return [
        "sealos upgrades from the ConfigMap kubeadm-config, which has the flags.",
        *_requests_are_lost("sealos", tuned),
    ]


def _kubeasz(tuned: Tuned) -> list[str]:
    templates = {
        f"roles/{'etcd' if name == ETCD else 'kube-master'}/templates/{name}.service.j2": [
            f"--{flag}={value}" for flag, value in flags.items()
        ]
        for name, flags in tuned.flags.items()
    }
    heading = (
        "kubeasz writes the units anew, and has no variables for these flags. The CPU weights stay. "
        "Run site.yml after each upgrade, or put the flags in its templates:"
    )
    return _block(heading, templates)


def _requests_are_lost(installer: str, tuned: Tuned) -> list[str]:
    line = f"{installer} cannot keep the static pods' requests. Run site.yml after each upgrade."
    return [line] if tuned.resources else []


def _block(heading: str, settings: Mapping[str, Any]) -> list[str]:
    given = {name: value for name, value in settings.items() if value}
    rows = yaml.safe_dump(given, sort_keys=False).splitlines()
    return ["\n".join([heading, *(f"  {row}" for row in rows)])] if given else []


_ADVICE: dict[str, Callable[[Tuned], list[str]]] = {
    "Kubespray": _kubespray,
    "KubeKey": _kubekey,
    "sealos": _sealos,
    "kubeasz": _kubeasz,
}
