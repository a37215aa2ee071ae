"""A Volcano Deployment, the records that this collection keeps on it, and the patches that change both."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce

from ...module_utils.errors import NpuopsError
from ...module_utils.quantity import amount, same_quantity
from ..components.deployments import CONTROLLERS, SCHEDULER
from ..kube.api import Json
from ..kube.selectors import matches
from ..sizing.election import elects_leader
from ..sizing.fit import Resources, amounts, main_container, pod_spec, resized

# {format, values: {"requests.cpu": {original, applied}}}: what a revert goes back to.
ORIGINAL = "npuops.cluster/original"
# {format, applied, previous: {resources, strategy, original}}: a change not yet seen to work, and how to undo it.
UNPROVEN = "npuops.cluster/unproven"
FORMAT = 1
_FIELDS = {ORIGINAL: {"values"}, UNPROVEN: {"applied", "previous"}}
RECREATE = {"type": "Recreate"}
_HELM_KEYS = {SCHEDULER: "scheduler_resources", CONTROLLERS: "controller_resources"}

Patch = list[Json]


@dataclass(frozen=True)
class Deployment:
    component: str
    body: Json

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"]["namespace"])

    @property
    def path(self) -> str:
        return f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{self.name}"

    @property
    def pods_path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods"

    @property
    def variable(self) -> str:
        return f"{self.component.replace('-', '_sizing_')}_resources"

    @property
    def replicas(self) -> int:
        return int(self.body["spec"]["replicas"])

    @property
    def container(self) -> Json:
        return main_container(pod_spec(self.body), self.component)

    @property
    def resources(self) -> Json:
        return dict(self.container.get("resources") or {})

    @property
    def elects_leader(self) -> bool | None:
        return elects_leader(self.container)

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.body["metadata"].get("annotations") or {})

    @property
    def rolled_out(self) -> bool:
        """Available alone is no proof: the old pod satisfies it."""
        status = self.body.get("status", {})
        counts = {status.get(count, 0) for count in ("replicas", "updatedReplicas", "availableReplicas")}
        return self.observed and counts == {self.replicas}

    @property
    def observed(self) -> bool:
        return bool(self.body.get("status", {}).get("observedGeneration", 0) >= self.body["metadata"]["generation"])

    def owns(self, pod: Json) -> bool:
        selected = matches(self.body["spec"]["selector"], pod["metadata"].get("labels") or {})
        return pod["metadata"]["namespace"] == self.namespace and selected

    def pod(self, resources: Json) -> Json:
        """Return the pod that its ReplicaSet would ask for with these resources."""
        template = deepcopy(self.body["spec"]["template"])
        main_container(template["spec"], self.component)["resources"] = resources
        metadata = {key: template["metadata"].get(key, {}) for key in ("labels", "annotations")}
        # Some policies refuse a pod that has no controller.
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": self.name, "uid": self.body["metadata"]["uid"]}
        metadata.update(generateName=f"{self.name}-", ownerReferences=[{**owner, "controller": True}])
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}

    def shows(self, other: Deployment) -> bool:
        """Say whether it has all that a patch of ours sets, as `other` has it."""
        same_records = all(self.annotations.get(key) == other.annotations.get(key) for key in _FIELDS)
        return (
            same_records and self._strategy == other._strategy and not any(differences(self.resources, other.resources))
        )

    def after(self, patch: Patch) -> Deployment:
        """Return it as one of our patches leaves it."""
        body = deepcopy(self.body)
        for step in patch:
            *parents, last = (part.replace("~1", "/") for part in step["path"].split("/")[1:])
            place = reduce(lambda at, part: at[int(part) if isinstance(at, list) else part], parents, body)
            if step["op"] == "add":
                place[last] = deepcopy(step["value"])
            elif step["op"] == "remove":
                del place[last]
        return Deployment(self.component, body)

    def not_original(self, resources: Json) -> Iterator[str]:
        """Describe each value that this collection changed, and that `resources` do not put back."""
        for key, value in (self.record(ORIGINAL) or {}).get("values", {}).items():
            section, resource = key.split(".", 1)
            if not same_quantity(resource, now := resources.get(section, {}).get(resource), value["original"]):
                yield f"{key} stays {now or 'unset'} (at first {value['original'] or 'unset'})"

    def record(self, key: str) -> Json | None:
        if key not in self.annotations:
            return None
        try:
            record = json.loads(self.annotations[key])
            if record["format"] == FORMAT and _FIELDS[key] <= record.keys():
                return dict(record)
        except ValueError, KeyError, TypeError:
            pass
        raise NpuopsError(
            f"{self.name} has an annotation {key} that this release cannot read",
            "Use the release that wrote it, or remove the annotation.",
        )

    def merged(self, changes: Resources) -> Json:
        """Its main container's resources with these changes."""
        resources = main_container(resized(pod_spec(self.body), self.component, changes), self.component)["resources"]
        for section in ("requests", "limits"):
            for resource, quantity in self.resources.get(section, {}).items():
                if same_quantity(resource, quantity, resources[section].get(resource)):
                    resources[section][resource] = quantity  # in its present spelling
        return {section: values for section, values in resources.items() if values}

    def ours(self) -> dict[tuple[str, str], str | None]:
        """Return the original of each value that is still as this collection left it, by section and name."""
        found = {}
        for key, value in (self.record(ORIGINAL) or {}).get("values", {}).items():
            section, resource = key.split(".", 1)
            if same_quantity(resource, self.resources.get(section, {}).get(resource), value["applied"]):
                found[section, resource] = value["original"]
        return found

    def reverted(self) -> Json:
        """Return its resources with those originals."""
        changes: dict[str, dict[str, str | None]] = {"requests": {}, "limits": {}}
        for (section, resource), original in self.ours().items():
            changes[section][resource] = original
        requests = amounts(self.merged(changes).get("requests"))
        for resource, limit in list(changes["limits"].items()):
            # Somebody has raised the request since, and it needs the higher limit.
            if limit is not None and amount(resource, limit) < requests.get(resource, 0):
                del changes["limits"][resource]
        return self.merged(changes)

    def change(self, resources: Json, stop_first: bool, reverting: bool) -> Patch:
        """One patch: the resources, the order of replacement, and the records."""
        previous = {"resources": self.resources, "strategy": self._strategy, "original": self.record(ORIGINAL)}
        if earlier := self.record(UNPROVEN):
            previous = earlier["previous"] if self._still_has(earlier) else {**previous, "strategy": self._own_strategy}
        records = {
            ORIGINAL: None if reverting else self._original_after(resources),
            UNPROVEN: {"format": FORMAT, "applied": resources, "previous": previous},
        }
        return self._patch(resources, RECREATE if stop_first else self._strategy, records)

    def undo(self) -> Patch:
        """Back to the resources before the unproven change. The strategy follows once the pods have."""
        unproven = self.record(UNPROVEN)
        if not unproven or not self._still_has(unproven):
            return []
        previous = unproven["previous"]
        records = {ORIGINAL: previous["original"], UNPROVEN: {**unproven, "applied": previous["resources"]}}
        return self._patch(previous["resources"], self._strategy, records)

    def settle(self, reverting: bool = False) -> Patch:
        """Give the Deployment its own strategy back, which replaces no pod."""
        return self._patch(self.resources, self._own_strategy, dict.fromkeys([UNPROVEN, *[ORIGINAL] * reverting]))

    def nudge(self, count: int) -> Patch:
        """A change of no consequence, which makes the Deployment's controller look again."""
        unproven = self.record(UNPROVEN)
        return self._patch(self.resources, self._strategy, {UNPROVEN: unproven and {**unproven, "nudges": count}})

    @property
    def recreates(self) -> bool:
        return self._strategy == RECREATE

    def forget_original(self) -> Patch:
        return self._patch(self.resources, self._strategy, {ORIGINAL: None})

    def helm_values(self, resources: Json) -> str | None:
        release = self.annotations.get("meta.helm.sh/release-name")
        return release and (
            f"Helm manages {self.name}, and may undo this at its next upgrade. Add to the values of {release}, "
            f"under custom (the key of Volcano's own chart): {_HELM_KEYS[self.component]}: {json.dumps(resources)}"
        )

    @property
    def _strategy(self) -> Json:
        return dict(self.body["spec"]["strategy"])

    @property
    def _own_strategy(self) -> Json:
        unproven = self.record(UNPROVEN)
        return dict(unproven["previous"]["strategy"]) if unproven and self.recreates else self._strategy

    def _still_has(self, unproven: Json) -> bool:
        return not any(differences(self.resources, unproven["applied"]))

    def _original_after(self, resources: Json) -> Json:
        values = dict((self.record(ORIGINAL) or {}).get("values", {}))
        for key, before, after in differences(self.resources, resources):
            values[key] = {"original": values.get(key, {"original": before})["original"], "applied": after}
        return {"format": FORMAT, "values": values}

    def _patch(self, resources: Json, strategy: Json, records: Mapping[str, Json | None]) -> Patch:
        index = pod_spec(self.body)["containers"].index(self.container)
        patch: Patch = [
            # Fails if anybody, another run included, has changed the Deployment since it was read.
            {"op": "test", "path": "/metadata/generation", "value": self.body["metadata"]["generation"]},
            {"op": "add", "path": f"/spec/template/spec/containers/{index}/resources", "value": resources},
            {"op": "add", "path": "/spec/strategy", "value": strategy},
        ]
        if not self.annotations:
            patch.append({"op": "add", "path": "/metadata/annotations", "value": {}})
        for key, record in records.items():
            path = f"/metadata/annotations/{key.replace('/', '~1')}"
            if record is not None:
                patch.append({"op": "add", "path": path, "value": json.dumps(record, sort_keys=True)})
            elif key in self.annotations:
                patch.append({"op": "remove", "path": path})
        return patch


def differences(before: Json, after: Json) -> Iterator[tuple[str, str | None, str | None]]:
    """Such as ("requests.cpu", "2", "4"), for each quantity that differs in more than its spelling."""
    for section in ("requests", "limits"):
        old, new = before.get(section, {}), after.get(section, {})
        for resource in sorted({*old, *new}):
            if not same_quantity(resource, old.get(resource), new.get(resource)):
                yield f"{section}.{resource}", old.get(resource), new.get(resource)
