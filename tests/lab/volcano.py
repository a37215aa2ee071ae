"""The Deployments of Volcano and MindCluster, in the vendor's shape and in upstream's, around a stand-in binary."""

from typing import Any, Literal

from tests.lab.api import Api
from tests.lab.waiting import wait_for

Json = dict[str, Any]
Shape = Literal["vendor", "upstream"]

NAMESPACE = "volcano-system"
SCHEDULER, CONTROLLERS = "volcano-scheduler", "volcano-controllers"
ADMISSION, OPERATOR, CLUSTERD = "volcano-admission", "ascend-operator-manager", "clusterd"
MINDCLUSTER = "mindx-dl"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
IMAGE = "lab.invalid/busybox:1"
# Starts and stops are noted in <LOGS>/<Deployment>/lives on the pod's node. `words` there has the last arguments.
LOGS = "/var/log/mindx-dl"

_VENDOR_RESOURCES = {
    SCHEDULER: {"requests": {"cpu": "5500m", "memory": "4Gi"}, "limits": {"cpu": "5500m", "memory": "8Gi"}},
    CONTROLLERS: {"requests": {"cpu": "2000m", "memory": "3Gi"}, "limits": {"cpu": "2000m", "memory": "3Gi"}},
    OPERATOR: {"requests": {"cpu": "2000m", "memory": "3Gi"}, "limits": {"cpu": "2000m", "memory": "3Gi"}},
    CLUSTERD: {"requests": {"cpu": "1000m", "memory": "1Gi"}, "limits": {"cpu": "1000m", "memory": "1Gi"}},
}
_PROGRAMS = {
    SCHEDULER: "vc-scheduler",
    CONTROLLERS: "vc-controller-manager",
    ADMISSION: "vc-webhook-manager",
    OPERATOR: "ascend-operator",
    CLUSTERD: "clusterd",
}
APPS = {**{name: name for name in _PROGRAMS}, CONTROLLERS: "volcano-controller", OPERATOR: "controller-manager"}
# The vendor gives its controllers no --leader-elect, and one flag twice.
_VENDOR_FLAGS = {
    SCHEDULER: "--logtostderr --leader-elect=false -v=3",
    CONTROLLERS: "--kube-api-qps=800 --kube-api-burst=800 --worker-threads=6 --logtostderr --worker-threads=3 -v=3",
    OPERATOR: "--kubeApiQps=800 --kubeApiBurst=800 --enableGangScheduling=true --logLevel=0",
    CLUSTERD: f"-logFile={LOGS}/clusterd/clusterd.log -logLevel=0",
}
# It takes a second to stop, so that a successor which does not wait for it overlaps it.
_STAND_IN = """#!/bin/sh
note() { read -r now _ </proc/uptime; echo "$now $1 $HOSTNAME" >>"$LOGS/lives"; }
mkdir -p "$LOGS"
trap 'sleep 1; note stop; exit 0' TERM
printf '%s\\n' "$@" >"$LOGS/words"
note start
if [ "$CPU_REQUEST" -gt "${CRASH_ABOVE:-$CPU_REQUEST}" ]; then
  sleep 3
  note stop
  echo "panic: the stand-in cannot run on ${CPU_REQUEST}m" >&2
  exit 2
fi
if [ -n "$BURN" ]; then while :; do :; done; fi
while :; do sleep 3600 & wait; done
"""


def install(api: Api, shape: Shape = "vendor") -> None:
    """Create the scheduler and the controllers. The vendor's stay Pending until a master has its label and the room."""
    add_namespace(api, NAMESPACE)
    for name in (SCHEDULER, CONTROLLERS):
        api.request("POST", DEPLOYMENTS, deployment(name, shape))


def add_namespace(api: Api, namespace: str) -> None:
    api.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    stand_in = {"metadata": {"name": "stand-in"}, "data": dict.fromkeys(_PROGRAMS.values(), _STAND_IN)}
    api.request("POST", f"/api/v1/namespaces/{namespace}/configmaps", stand_in)


def add_admission_objects(api: Api) -> None:
    """Create the admission service's Service, and the Secret that its init Job leaves."""
    base = f"/api/v1/namespaces/{NAMESPACE}"
    api.request("POST", f"{base}/secrets", {"metadata": {"name": f"{ADMISSION}-secret"}})
    service = {"selector": {"app": ADMISSION}, "ports": [{"port": 443, "targetPort": 8443}]}
    api.request("POST", f"{base}/services", {"metadata": {"name": f"{ADMISSION}-service"}, "spec": service})


def namespace_of(name: str) -> str:
    return MINDCLUSTER if name in (OPERATOR, CLUSTERD) else NAMESPACE


def deployments_beside(name: str) -> str:
    """Return the path of the Deployments in its namespace."""
    return f"/apis/apps/v1/namespaces/{namespace_of(name)}/deployments"


def deployment(
    name: str,
    shape: Shape = "vendor",
    *,
    crash_above: int | None = None,
    burn: bool = False,
    resources: Json | None = None,
    logs: str = "/var/log",
) -> Json:
    """With `crash_above`, a pod that requests more millicores exits soon after it starts. `burn` spins one core.

    `logs` must exist on the node. MindCluster mounts /var/log from 26.1, and <LOGS>/<Deployment> before that.
    Only upstream has the admission service, and only the vendor has the operator and ClusterD.
    """
    program = f"/stand-in/{_PROGRAMS[name]}"
    switches = {"CRASH_ABOVE": str(crash_above or ""), "BURN": "1" if burn else "", "LOGS": f"{LOGS}/{name}"}
    container: Json = {
        "name": {ADMISSION: "admission", OPERATOR: "manager"}.get(name, name),
        "image": IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "env": [
            {"name": "CPU_REQUEST", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}}},
            *({"name": switch, "value": value} for switch, value in switches.items() if value),
        ],
        "volumeMounts": [{"name": "stand-in", "mountPath": "/stand-in"}, {"name": "logs", "mountPath": logs}],
    }
    pod: Json = {
        "containers": [container],
        "automountServiceAccountToken": False,
        "volumes": [
            {"name": "stand-in", "configMap": {"name": "stand-in", "defaultMode": 0o555}},
            {"name": "logs", "hostPath": {"path": logs, "type": "Directory"}},
        ],
    }
    metadata: Json = {"name": name, "labels": {"app": APPS[name]}}
    if shape == "vendor" and name != ADMISSION:
        line = f"exec {program} {_VENDOR_FLAGS[name]}"
        if namespace_of(name) == MINDCLUSTER:
            container.update(command=["/bin/sh", "-c", "--"], args=[line])  # the image has no bash
        else:
            container.update(command=["/bin/ash"], args=["-c", f"umask 027; {line} 2>&1"])
        container["resources"] = resources or _VENDOR_RESOURCES[name]
        pod["nodeSelector"] = {"masterselector": "dls-master-node"}
    else:
        own = "--port=8443" if name == ADMISSION else "--leader-elect=false"
        container.update(command=[program], args=["--logtostderr", own, "-v=3", "2>&1"], resources=resources or {})
        metadata["annotations"] = {"meta.helm.sh/release-name": "volcano", "meta.helm.sh/release-namespace": NAMESPACE}
    if name == ADMISSION:
        pod["volumes"].append({"name": "certs", "secret": {"secretName": f"{ADMISSION}-secret"}})
        container["volumeMounts"].append({"name": "certs", "mountPath": "/admission.local.config/certificates"})
    if name == CLUSTERD:
        del metadata["labels"]
    if namespace_of(name) == NAMESPACE:
        pod["priorityClassName"] = "system-cluster-critical"
    template = {"metadata": {"labels": {"app": APPS[name]}}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": APPS[name]}}, "template": template},
    }


def redeploy(api: Api, wanted: Json) -> None:
    """Replace a Deployment with a `deployment(...)`, as if it had just been installed."""
    name = wanted["metadata"]["name"]
    api.request("DELETE", f"{deployments_beside(name)}/{name}")
    wait_for(f"the pods of {name} to go", lambda: not pods(api, name))
    api.request("POST", deployments_beside(name), wanted)


def pods(api: Api, name: str) -> list[Json]:
    return list(api.get(f"/api/v1/namespaces/{namespace_of(name)}/pods?labelSelector=app%3D{APPS[name]}")["items"])


def serving(api: Api, name: str) -> Json | None:
    """The Deployment's pod, once it is the only one that has not ended, and is ready."""
    found = [pod for pod in pods(api, name) if pod["status"]["phase"] not in ("Failed", "Succeeded")]
    if len(found) != 1 or "deletionTimestamp" in found[0]["metadata"]:
        return None
    return found[0] if any(status["ready"] for status in found[0]["status"].get("containerStatuses", ())) else None


def resources_of(workload: Json) -> Json:
    """Of a pod or a Deployment."""
    spec = workload["spec"].get("template", workload)["spec"]
    return dict(spec["containers"][0]["resources"])
