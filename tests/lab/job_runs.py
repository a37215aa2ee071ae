"""Start, restart and delete a job with one pod on each Node, and time each step by a watch on its pods."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from tests.lab.job_cluster import CARDS_PER_NODE, NPU, JobCluster
from tests.lab.volcano import Json
from tests.lab.waiting import wait_for

PODS = "/api/v1/namespaces/default/pods"
BATCH_JOBS = "/apis/batch/v1/namespaces/default/jobs"
VOLCANO_JOBS = "/apis/batch.volcano.sh/v1alpha1/namespaces/default/jobs"
TIMEOUT = 1800

_TEMPLATE = {
    "spec": {
        "restartPolicy": "Never",
        # No kubelet is there to confirm that a pod has stopped.
        "terminationGracePeriodSeconds": 0,
        "containers": [
            {
                "name": "train",
                "image": "lab.invalid/train:1",
                "resources": {"limits": {"cpu": "64", "memory": "256Gi", NPU: str(CARDS_PER_NODE)}},
            }
        ],
    }
}


class Pods:
    """The pods during one step. They go by UID, as a restarted pod keeps its name."""

    def __init__(self, old: Iterable[Json]) -> None:
        self._old = {pod["metadata"]["uid"] for pod in old}
        self._alive = set(self._old)
        self._bound: set[str] = set()

    def note(self, event: Json) -> None:
        uid = event["object"]["metadata"]["uid"]
        if event["type"] == "DELETED":
            self._alive.discard(uid)
            self._bound.discard(uid)
            return
        self._alive.add(uid)
        if event["object"]["spec"].get("nodeName") and uid not in self._old:
            self._bound.add(uid)

    def are(self, count: int) -> bool:
        """Return whether there are exactly so many pods, all of them new and bound."""
        return len(self._alive) == len(self._bound) == count


@dataclass(frozen=True)
class Step:
    seconds: float
    rejected: int
    cpu_seconds: dict[str, float]


class Job:
    """A batch/v1 Job, or with `gang` a Volcano Job that restarts as a whole when one pod fails."""

    def __init__(self, cluster: JobCluster, name: str, size: int, gang: bool) -> None:
        self._cluster, self._api, self._name, self._size, self._gang = cluster, cluster.api, name, size, gang
        self._jobs = VOLCANO_JOBS if gang else BATCH_JOBS

    def start(self) -> Step:
        """From submitting the job until its last pod is bound."""
        body = (_volcano_job if self._gang else _batch_job)(self._name, self._size)
        return self._timed(lambda: self._api.request("POST", self._jobs, body), self._size)

    def restart(self) -> Step:
        """From one pod's failure in a running job until every pod has been replaced and bound."""
        names = [pod["metadata"]["name"] for pod in self._api.get(PODS)["items"]]
        self._report(names, "Running")
        job = f"{self._jobs}/{self._name}"
        wait_for("the job to run", lambda: self._api.get(job)["status"]["state"]["phase"] == "Running", TIMEOUT)
        _rest()
        return self._timed(lambda: self._report(names[:1], "Failed"), self._size)

    def delete(self) -> Step:
        """From deleting the job, as kubectl does, until its last pod is gone."""
        job, options = f"{self._jobs}/{self._name}", {"propagationPolicy": "Background"}
        _rest()
        return self._timed(lambda: self._api.request("DELETE", job, options), 0)

    def _report(self, pods: list[str], phase: str) -> None:
        """Do what the pods' kubelets would."""
        self._cluster.send_all("PATCH", [(f"{PODS}/{pod}/status", {"status": {"phase": phase}}) for pod in pods])

    def _timed(self, act: Callable[[], object], wanted: int) -> Step:
        listed = self._api.get(PODS)
        pods = Pods(listed["items"])
        rejected, cpu = self._cluster.rejected(), self._cluster.cpu_seconds()
        began = time.monotonic()
        act()
        for event in self._events(listed["metadata"]["resourceVersion"]):
            pods.note(event)
            if pods.are(wanted):
                break
        seconds = time.monotonic() - began
        used = {program: total - cpu[program] for program, total in self._cluster.cpu_seconds().items()}
        return Step(seconds, self._cluster.rejected() - rejected, used)

    def _events(self, version: str) -> Iterator[Json]:
        """The API server ends a watch that falls behind, so this resumes it."""
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            self._cluster.check_processes()
            with closing(self._cluster.connect()) as link:
                link.request("GET", f"{PODS}?watch=true&timeoutSeconds=30&resourceVersion={version}")
                for line in link.getresponse():
                    event = json.loads(line)
                    if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                        raise RuntimeError(f"the watch on the pods of {self._name} failed: {event}")
                    version = event["object"]["metadata"]["resourceVersion"]
                    yield event
        raise TimeoutError(f"gave up waiting for the pods of {self._name} after {TIMEOUT} s")


def warm_up(cluster: JobCluster, gang: bool) -> None:
    """Run a job of one pod, so that no step pays for a controller that is still starting."""
    job = Job(cluster, "warm-up", 1, gang)
    job.start()
    job.delete()


def _rest() -> None:
    """Let each client earn its burst again, which takes 2 s at most."""
    time.sleep(2)


def _batch_job(name: str, size: int) -> Json:
    spec = {"parallelism": size, "completions": size, "completionMode": "Indexed", "template": _TEMPLATE}
    return {"metadata": {"name": name}, "spec": spec}


def _volcano_job(name: str, size: int) -> Json:
    """It has the defaults that Volcano's admission service would add."""
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {
            "schedulerName": "volcano",
            "queue": "default",
            "minAvailable": size,
            "maxRetry": 3,
            "policies": [{"event": "PodFailed", "action": "RestartJob"}],
            "tasks": [{"name": "worker", "replicas": size, "minAvailable": size, "template": _TEMPLATE}],
        },
    }
