"""The ConfigMaps, Secrets and claims that a pod cannot start without. The API creates the pod even so."""

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._host.errors import NpuopsError
from .._kube.api import ApiError, Json, KubeApi
from .._planning.deployment import Deployment
from .._planning.fit import pod_spec


class Reference(NamedTuple):
    kind: str
    name: str
    keys: tuple[str, ...]


def references(spec: Json) -> Iterator[Reference]:
    sources: list[Json] = []
    for volume in spec.get("volumes", ()):
        sources += [volume, *volume.get("projected", {}).get("sources", ())]
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        sources += [*container.get("envFrom", ()), *(one.get("valueFrom", {}) for one in container.get("env", ()))]
    for source in sources:
        for kind, field in (("ConfigMap", "configMap"), ("Secret", "secret")):
            used = source.get(field) or source.get(f"{field}Ref") or source.get(f"{field}KeyRef")
            if used and not used.get("optional"):
                keys = tuple(item["key"] for item in (used, *used.get("items", ())) if "key" in item)
                yield Reference(kind, used.get("name") or used.get("secretName"), keys)
        if claim := source.get("persistentVolumeClaim"):
            yield Reference("PersistentVolumeClaim", claim["claimName"], ())


def check_references(api: KubeApi, deployment: Deployment) -> None:
    for kind, name, keys in dict.fromkeys(references(pod_spec(deployment.body))):
        try:
            found = api.find(f"/api/v1/namespaces/{deployment.namespace}/{kind.lower()}s/{name}")
        except ApiError as error:
            if error.status == 403:
                continue  # the probe pod finds out, with the kubelet's rights
            raise
        if found is None or "deletionTimestamp" in found["metadata"]:
            missing = f"the {kind} {name}"
        elif absent := [key for key in keys if key not in {**found.get("data", {}), **found.get("binaryData", {})}]:
            missing = f"the key {absent[0]} of the {kind} {name}"
        else:
            continue
        raise NpuopsError(
            f"{deployment.name} was not changed: its new pod needs {missing}, which is gone",
            f"Create it in the namespace {deployment.namespace} and run again.",
        )
