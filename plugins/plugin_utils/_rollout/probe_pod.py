"""A pod that needs from its Node all that a Deployment's pod needs, and then runs nothing."""

import secrets

from ...module_utils._host.quantity import format_amount
from .._components.row import MI
from .._kube.api import Json
from .._planning.deployment import Deployment
from .._planning.fit import pod_spec
from .._planning.namespace import PROBE, bounds

# No image has this program. A runtime that looks for it has the image, the volumes and the variables ready.
COMMAND = "/npuops-probe-runs-nothing"
# No priority, so that it can preempt nothing, and no ports, which the running pod may hold.
_POD_FIELDS = (
    "automountServiceAccountToken",
    "hostNetwork",
    "imagePullSecrets",
    "runtimeClassName",
    "securityContext",
    "serviceAccountName",
    "tolerations",
)
_CONTAINER_FIELDS = ("name", "image", "imagePullPolicy", "env", "envFrom", "securityContext")
# What the runtime itself needs, for a namespace that allows no size of zero.
_SMALLEST = {"cpu": 100, "memory": 64 * MI}
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def containers_of(spec: Json) -> list[Json]:
    return [*spec.get("initContainers", ()), *spec["containers"]]


def required_host_paths(spec: Json) -> list[str]:
    return [volume["hostPath"]["path"] for volume in _tried_volumes(spec) if "hostPath" in volume]


def probe_pod(deployment: Deployment, node: str, rules: list[Json], seconds: int) -> Json:
    spec, template = pod_spec(deployment.body), deployment.body["spec"]["template"]["metadata"]
    volumes = _tried_volumes(spec)
    size = {resource: _size(rules, resource) for resource in _SMALLEST}
    # Side by side and read-only: a subPath, or a mount inside another, would make a directory on the host.
    mounts = [{"name": one["name"], "mountPath": f"/npuops-probe/{one['name']}", "readOnly": True} for one in volumes]
    inert = {"command": [COMMAND], "volumeMounts": mounts, "resources": {"requests": size, "limits": size}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{deployment.component}-probe-{secrets.token_hex(4)}",
            # A policy may ask for these keys. With other values, no Service or Deployment selects the pod.
            "labels": dict.fromkeys([*template.get("labels", ()), PROBE], "npuops-probe"),
            "annotations": template.get("annotations", {}),
        },
        "spec": {
            **_only(spec, _POD_FIELDS),
            "nodeName": node,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "activeDeadlineSeconds": seconds,
            "volumes": volumes,
            "containers": [{**_only(container, _CONTAINER_FIELDS), **inert} for container in containers_of(spec)],
        },
    }


def has_passed(pod: Json) -> bool:
    """Return whether the probe pod failed only because its program does not exist.

    Runtimes name this failure differently, and all of them name the program.
    """
    statuses = pod["status"].get("containerStatuses", ())
    return bool(statuses) and all(COMMAND in str([one.get("state"), one.get("lastState")]) for one in statuses)


def fault_of(pod: Json, warnings: list[str]) -> str | None:
    """Return what the Node lacks, once that is certain. `warnings` are the messages of the pod's events."""
    for status in pod["status"].get("containerStatuses", ()):
        waiting = status.get("state", {}).get("waiting", {})
        reason, message = waiting.get("reason"), waiting.get("message", "")
        if reason in _PULL_FAILURES:
            return f"its image {status['image']} is absent and cannot be pulled ({reason})"
        if reason == "CreateContainerConfigError" and "failed to sync" not in message:
            return str(message)
    return next((text for text in warnings if "hostPath type check failed" in text or "not found" in text), None)


def _tried_volumes(spec: Json) -> list[Json]:
    """Leave out the volumes that a kubelet would create or attach, and those that no container mounts."""
    mounted = {mount["name"] for container in containers_of(spec) for mount in container.get("volumeMounts", ())}

    def is_tried(volume: Json) -> bool:
        kind = volume.get("hostPath", {}).get("type", "")
        return bool(volume.keys() & {"configMap", "secret", "projected"} or (kind and not kind.endswith("OrCreate")))

    return [volume for volume in spec.get("volumes", ()) if volume["name"] in mounted and is_tried(volume)]


def _size(rules: list[Json], resource: str) -> str:
    """Return the probe's resources. A request of zero fits a full Node and a full quota."""
    least = bounds(rules, "min", resource)
    if not least and not bounds(rules, "maxLimitRequestRatio", resource):
        return "0"
    return format_amount(resource, max([*least, min([_SMALLEST[resource], *bounds(rules, "max", resource)])]))


def _only(source: Json, fields: tuple[str, ...]) -> Json:
    return {field: source[field] for field in fields if field in source}
