"""Prove, before anything is stopped, that a Deployment's new pods can be placed without preempting any pod."""

import re
from functools import cached_property

from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.quantity import format_amount
from .._inventory.inventory import some
from .._kube.api import Json, KubeApi
from .._kube.selectors import UNFINISHED
from .._planning.deployment import Deployment
from .._planning.fit import pod_requests, pod_spec, pods_on, shortfall
from .._planning.placement import obstacle, selects
from .change import Change, Order, Step
from .coming import Coming
from .probe_pod import containers_of

# A kubelet lists no more images than this, so a full list proves no absence.
_IMAGES_LISTED = 50


class Room:
    """The Nodes as they are now. Each proof books its pods, so that the next one allows for them."""

    def __init__(self, api: KubeApi, coming: Coming) -> None:
        self._api = api
        self._coming = coming
        self._listed: dict[str, list[Json]] = {}
        self._pods: dict[str, list[Json]] = {}
        self._replaced: list[Deployment] = []
        self._booked: list[Json] = []

    def must_stop_first(self, change: Change, may_overlap: bool) -> bool:
        """Return whether the old pods have to go before the new ones start. Refuses when neither order is safe."""
        deployment, spec = change.deployment, pod_spec(change.after.body)
        nodes = self._nodes(spec)
        if not nodes:
            wanted = ", ".join(f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items())
            raise NpuopsError(
                f"{deployment.name} was not changed: no Node matches its selector ({wanted or 'node affinity'})",
                "Label the masters first, as the role worker_labels does.",
            )
        _check_images(deployment, spec, nodes)
        beside_old = may_overlap and not self._book(deployment, spec, nodes)
        self._replaced.append(deployment)
        if not beside_old and (obstacles := self._book(deployment, spec, nodes)):
            raise NpuopsError(
                f"{deployment.name} was not changed: its new pod could not be placed without preempting another, "
                f"even with the old one gone ({some(obstacles, 5)})",
                f"Make room there, or ask for less in {deployment.variable}.",
            )
        return not beside_old

    def holds_together(self, steps: list[Step]) -> bool:
        """Say whether each new pod, and each previous one after a failure, has a place wherever the others land."""
        return all(
            self._has_place(pod_spec(version.body), step, steps)
            for step in steps
            for version in (step[0].after, step[0].deployment)[: 1 if step[1] is Order.BESIDE else 2]
        )

    def _has_place(self, spec: Json, own: Step, steps: list[Step]) -> bool:
        deployment, wanted = own[0].deployment, own[0].deployment.replicas
        for node in (node for node in self._nodes(spec) if not _keeps_off({**spec, "affinity": {}}, node, [])):
            name, pods = node["metadata"]["name"], self._pods_on(node)
            for change, order in steps:
                is_own = change is own[0]
                if not is_own and not selects(pod_spec(change.after.body), node, {}):
                    continue
                if order is not Order.BESIDE:
                    pods = [pod for pod in pods if not change.deployment.owns(pod)]
                pods = pods if is_own else [*pods, *[_at_its_most(change, name)] * change.deployment.replicas]
            pods = self._with_rivals(node, spec, pods, [change.deployment for change, _order in steps])
            while wanted and not _keeps_off(spec, node, pods):
                pods.append(_new_pod(deployment, spec, name))
                wanted -= 1
            if not wanted:
                return True
        return False

    def landings(self, change: Change) -> list[Json]:
        """Return the Nodes that the new pod, or the previous one after a failure, may be given."""
        specs = [pod_spec(version.body) for version in (change.after, change.deployment)]
        nodes = self._nodes(specs[0])
        # Other pods come and go, so they rule no Node out, and neither does an affinity to them.
        return [node for node in nodes if not all(_keeps_off({**spec, "affinity": {}}, node, []) for spec in specs)]

    def _nodes(self, spec: Json) -> list[Json]:
        """Return those that it selects."""
        # The API cannot select by a label that is yet to come.
        coming = {*labels for labels in self._coming.labels.values()}
        selector = ",".join(
            f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items() if key not in coming
        )
        if selector not in self._listed:
            listed = self._api.items("/api/v1/nodes", labelSelector=selector)
            self._listed[selector] = list(map(self._coming.node, listed))
        return [node for node in self._listed[selector] if selects(spec, node, {})]

    def _book(self, deployment: Deployment, spec: Json, nodes: list[Json]) -> list[str]:
        """Place every replica, or say for each Node why it takes no more."""
        placed: list[Json] = []
        obstacles = []
        for node in nodes:
            name = node["metadata"]["name"]
            # Most Nodes that are ruled out need no request for their pods.
            problem = shortfall(node, [], pod_requests(spec))
            pods = [] if problem else self._occupants(node, deployment, spec)
            while not (problem := _keeps_off(spec, node, pods)):
                pod = _new_pod(deployment, spec, name)
                pods.append(pod)
                placed.append(pod)
                if len(placed) == deployment.replicas:
                    self._booked += placed
                    return []
            obstacles.append(f"{name}: {problem}")
        return obstacles

    def _pods_on(self, node: Json) -> list[Json]:
        name = node["metadata"]["name"]
        if name not in self._pods:
            self._pods[name] = self._coming.pods(name, pods_on(self._api, name))
        return self._pods[name]

    def _occupants(self, node: Json, deployment: Deployment, spec: Json) -> list[Json]:
        pods = [pod for pod in self._pods_on(node) if not any(old.owns(pod) for old in self._replaced)]
        pods += [pod for pod in self._booked if pod["spec"]["nodeName"] == node["metadata"]["name"]]
        return self._with_rivals(node, spec, pods, [deployment, *self._replaced])

    def _with_rivals(self, node: Json, spec: Json, pods: list[Json], replaced: list[Deployment]) -> list[Json]:
        pods = list(pods)
        # A pod that is waiting for room takes what the old pod frees, before the new one exists.
        for pod in self._waiting:
            rival = pod["spec"].get("schedulerName") == spec.get("schedulerName") and selects(pod["spec"], node, {})
            ours = any(old.owns(pod) for old in replaced)
            if rival and not ours and not _keeps_off(pod["spec"], node, pods):
                pods.append(pod)
        return pods

    @cached_property
    def _waiting(self) -> list[Json]:
        return list(
            self._api.items("/api/v1/pods", fieldSelector=f"spec.nodeName=,spec.schedulerName!=volcano,{UNFINISHED}")
        )


def _new_pod(deployment: Deployment, spec: Json, node: str) -> Json:
    metadata = {**deployment.body["spec"]["template"]["metadata"], "name": f"the new {deployment.name}"}
    return {"metadata": {**metadata, "namespace": deployment.namespace}, "spec": {**spec, "nodeName": node}}


def _at_its_most(change: Change, node: str) -> Json:
    """Return a pod that holds the room of the new one, or of the previous one that a failure would bring back."""
    pod = _new_pod(change.deployment, pod_spec(change.after.body), node)
    more = pod_requests(pod_spec(change.deployment.body)) - pod_requests(pod["spec"])
    extra = {"resources": {"requests": {resource: format_amount(resource, size) for resource, size in more.items()}}}
    pod["spec"]["containers"] = [*pod["spec"]["containers"], extra]
    return pod


def _keeps_off(spec: Json, node: Json, pods: list[Json]) -> str | None:
    return obstacle(spec, node, pods) or shortfall(
        node, (pod_requests(pod["spec"]) for pod in pods), pod_requests(spec)
    )


def _check_images(deployment: Deployment, spec: Json, nodes: list[Json]) -> None:
    """Fail if a possible Node lacks the image. Air-gapped sites load images by hand, and may miss one."""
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
