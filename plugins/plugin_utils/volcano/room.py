"""Proves, before anything is stopped, that a Deployment's new pods can be placed without preempting any pod."""

import re
from collections.abc import Mapping
from functools import cached_property

from ...module_utils.errors import NpuopsError
from ..inventory import some
from ..kube.api import Json, KubeApi
from ..kube.selectors import UNFINISHED
from ..sizing.fit import pod_requests, pods_on, shortfall
from ..sizing.placement import obstacle, selects
from .deployment import Deployment
from .probe_pod import containers_of

# A kubelet lists no more images than this, so a full list proves no absence.
_IMAGES_LISTED = 50


class Room:
    """The Nodes as they are now. Each proof books its pods, so that the next one allows for them."""

    def __init__(self, api: KubeApi, coming_labels: Mapping[str, Mapping[str, str]]) -> None:
        self._api = api
        self._coming = coming_labels
        self._pods: dict[str, list[Json]] = {}
        self._replaced: list[Deployment] = []
        self._booked: list[Json] = []

    def must_stop_first(self, deployment: Deployment, resources: Json, may_overlap: bool) -> bool:
        """Whether the old pods have to go before the new ones start. Refuses when neither order is safe."""
        if deployment.body["spec"].get("paused"):
            raise NpuopsError(f"{deployment.name} is paused", "Resume its rollout and run again.")
        if deployment.replicas > 1 and not deployment.elects_leader:
            election = "no leader election" if deployment.elects_leader is False else "does not show a leader election"
            raise NpuopsError(
                f"{deployment.name} has {deployment.replicas} replicas and {election}",
                "Scale it to 1, or give it --leader-elect=true, and run again.",
            )
        if not deployment.replicas:
            return False
        spec = deployment.pod(resources)["spec"]
        nodes = [node for node in self._nodes(spec) if self._selects(spec, node)]
        if not nodes:
            wanted = ", ".join(f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items())
            raise NpuopsError(
                f"{deployment.name} was not changed: no Node matches its selector ({wanted or 'node affinity'})",
                "Label the masters first, as the role worker_labels does.",
            )
        _check_images(deployment, spec, nodes)
        beside_old = may_overlap and deployment.elects_leader and not self._book(deployment, spec, nodes)
        self._replaced.append(deployment)
        if not beside_old and (obstacles := self._book(deployment, spec, nodes)):
            raise NpuopsError(
                f"{deployment.name} was not changed: its new pod could not be placed without preempting another, "
                f"even with the old one gone ({some(obstacles, 5)})",
                f"Make room there, or ask for less in {deployment.variable}.",
            )
        return not beside_old

    def landings(self, deployment: Deployment, resources: Json) -> list[Json]:
        """Return the Nodes that the new pod, or the previous one after a failure, may be given."""
        specs = [deployment.pod(size)["spec"] for size in (resources, deployment.resources)]
        nodes = [node for node in self._nodes(specs[0]) if self._selects(specs[0], node)]
        # Other pods come and go, so they rule no Node out, and neither does an affinity to them.
        return [node for node in nodes if not all(_keeps_off({**spec, "affinity": {}}, node, []) for spec in specs)]

    def _nodes(self, spec: Json) -> list[Json]:
        selector = ",".join(f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items())
        nodes = {node["metadata"]["name"]: node for node in self._api.items("/api/v1/nodes", labelSelector=selector)}
        nodes.update((name, self._api.get(f"/api/v1/nodes/{name}")) for name in self._coming if name not in nodes)
        return list(nodes.values())

    def _selects(self, spec: Json, node: Json) -> bool:
        return selects(spec, node, self._coming.get(node["metadata"]["name"], {}))

    def _book(self, deployment: Deployment, spec: Json, nodes: list[Json]) -> list[str]:
        """Place every replica, or say for each Node why it takes no more."""
        metadata = {**deployment.body["spec"]["template"]["metadata"], "name": f"the new {deployment.name}"}
        placed: list[Json] = []
        obstacles = []
        for node in nodes:
            name = node["metadata"]["name"]
            # Most Nodes that are ruled out need no request for their pods.
            problem = shortfall(node, [], pod_requests(spec))
            pods = [] if problem else self._occupants(node, deployment, spec)
            while not (problem := _keeps_off(spec, node, pods)):
                pod = {"metadata": metadata, "spec": {**spec, "nodeName": name}}
                pods.append(pod)
                placed.append(pod)
                if len(placed) == deployment.replicas:
                    self._booked += placed
                    return []
            obstacles.append(f"{name}: {problem}")
        return obstacles

    def _occupants(self, node: Json, deployment: Deployment, spec: Json) -> list[Json]:
        name = node["metadata"]["name"]
        if name not in self._pods:
            self._pods[name] = pods_on(self._api, name)
        pods = [pod for pod in self._pods[name] if not any(old.owns(pod) for old in self._replaced)]
        pods += [pod for pod in self._booked if pod["spec"]["nodeName"] == name]
        # A pod that is waiting for room takes what the old pod frees, before the new one exists.
        for pod in self._waiting:
            rival = pod["spec"].get("schedulerName") == spec.get("schedulerName") and self._selects(pod["spec"], node)
            ours = any(old.owns(pod) for old in (deployment, *self._replaced))
            if rival and not ours and not _keeps_off(pod["spec"], node, pods):
                pods.append(pod)
        return pods

    @cached_property
    def _waiting(self) -> list[Json]:
        return list(
            self._api.items("/api/v1/pods", fieldSelector=f"spec.nodeName=,spec.schedulerName!=volcano,{UNFINISHED}")
        )


def _keeps_off(spec: Json, node: Json, pods: list[Json]) -> str | None:
    return obstacle(spec, node, pods) or shortfall(
        node, (pod_requests(pod["spec"]) for pod in pods), pod_requests(spec)
    )


def _check_images(deployment: Deployment, spec: Json, nodes: list[Json]) -> None:
    """Air-gapped sites load images by hand, and the scheduler may pick a Node that was left out."""
    containers = containers_of(spec)
    for image in (container["image"] for container in containers if container.get("imagePullPolicy") == "Never"):
        lacking = [
            node["metadata"]["name"] for node in nodes if lacks_image(node, image) and not _keeps_off(spec, node, [])
        ]
        if lacking:
            raise NpuopsError(
                f"{deployment.name} was not changed: its new pod may land on {some(lacking)}, "
                f"where its image {image} is absent and may not be pulled",
                "Load the image there and run again.",
            )


def lists_image(node: Json, image: str) -> bool:
    def short(name: str) -> str:
        return re.sub(r"^docker\.io/(library/)?|:latest$|:[^/@]+(?=@)", "", name)

    listed = node.get("status", {}).get("images") or []
    return short(image) in {short(name) for entry in listed for name in entry.get("names") or ()}


def lacks_image(node: Json, image: str) -> bool:
    return 0 < len(node.get("status", {}).get("images") or ()) < _IMAGES_LISTED and not lists_image(node, image)
