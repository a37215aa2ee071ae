"""A component's Deployment, and what this collection has recorded on it."""

import json
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.quantity import amount, same_quantity
from .._ansible import masking
from .._components.deployments import DeploymentRow
from .._components.table import DEPLOYMENTS
from .._kube.api import Json
from .._kube.selectors import matches
from .command import LISTS, Command, Line
from .election import elects_leader
from .fit import Resources, amounts, main_container, pod_spec, resized

# {format, values: {"requests.cpu": {original, applied}}, line}: what a revert goes back to.
ORIGINAL = "npuops.cluster/original"
# {format, applied, line, previous: {resources, line, strategy, min_ready, original}}: a change that has not been seen
# to work, and how to undo it.
UNPROVEN = "npuops.cluster/unproven"
# Format 1 has no flags, so it has neither `line` nor `min_ready`.
FORMAT = 2
_FIELDS = {ORIGINAL: {"values"}, UNPROVEN: {"applied", "previous"}}

Key = tuple[str, str]  # flags, requests or limits, and a name in it


@dataclass(frozen=True)
class Setup:
    """All that this collection sets in a main container."""

    resources: Json
    line: Line


@dataclass(frozen=True)
class Deployment:
    component: str
    body: Json

    @property
    def row(self) -> DeploymentRow:
        return DEPLOYMENTS[self.component]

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
        return f"{self.row.prefix}_resources"

    @property
    def replicas(self) -> int:
        return int(self.body["spec"]["replicas"])

    @property
    def available(self) -> int:
        return int(self.body.get("status", {}).get("availableReplicas", 0))

    @property
    def container(self) -> Json:
        return main_container(pod_spec(self.body), self.component)

    @property
    def resources(self) -> Json:
        return dict(self.container.get("resources") or {})

    @cached_property
    def command(self) -> Command:
        command = Command(self.container, self.row.programs)
        masking.register(command.flags.items())
        return command

    @property
    def setup(self) -> Setup:
        return Setup(self.resources, self.command.line)

    @property
    def elects_leader(self) -> bool | None:
        return self.row.can_elect and elects_leader(self.container)

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.body["metadata"].get("annotations") or {})

    @property
    def recreates(self) -> bool:
        return bool(self.body["spec"]["strategy"]["type"] == "Recreate")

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
        """Return whether a pod is its own. The ReplicaSet's name counts, as two Deployments may share a selector."""
        metadata = pod["metadata"]
        labels = metadata.get("labels") or {}
        owners = {owner["name"] for owner in metadata.get("ownerReferences") or ()}
        is_anothers = bool(owners) and f"{self.name}-{labels.get('pod-template-hash')}" not in owners
        selected = metadata["namespace"] == self.namespace and matches(self.body["spec"]["selector"], labels)
        return selected and not is_anothers

    def having(self, setup: Setup) -> Deployment:
        body = deepcopy(self.body)
        container = main_container(pod_spec(body), self.component)
        for key in LISTS:
            container.pop(key, None)
        container.update(setup.line, resources=setup.resources)
        return Deployment(self.component, body)

    def pod(self) -> Json:
        """Return the pod that its ReplicaSet would ask for."""
        template = deepcopy(self.body["spec"]["template"])
        metadata = {key: template["metadata"].get(key, {}) for key in ("labels", "annotations")}
        # Some policies refuse a pod that has no controller.
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": self.name, "uid": self.body["metadata"]["uid"]}
        metadata.update(generateName=f"{self.name}-", ownerReferences=[{**owner, "controller": True}])
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}

    def value(self, key: Key) -> str | None:
        section, name = key
        values: Mapping[str, str] = self.command.flags if section == "flags" else self.resources.get(section, {})
        return values.get(name)

    def has(self, setup: Setup) -> bool:
        return self.command.line == setup.line and not any(self.differences(setup))

    def differences(self, setup: Setup) -> Iterator[tuple[Key, str | None, str | None]]:
        """Yield each value that differs in more than its spelling, as it is here and as it is in `setup`."""
        flags = self.command.on(setup.line).flags
        for section in ("requests", "limits", "flags"):
            old, new = self.resources.get(section, {}), setup.resources.get(section, {})
            old, new = (self.command.flags, flags) if section == "flags" else (old, new)
            for name in sorted({*old, *new}):
                if not is_same((section, name), old.get(name), new.get(name)):
                    yield (section, name), old.get(name), new.get(name)

    def record(self, key: str) -> Json | None:
        if key not in self.annotations:
            return None
        try:
            record = json.loads(self.annotations[key])
            if record["format"] in (1, FORMAT) and _FIELDS[key] <= record.keys():
                return dict(record)
        except ValueError, KeyError, TypeError:
            pass
        raise NpuopsError(
            f"{self.name} has an annotation {key} that this release cannot read",
            "Use the release that wrote it, or remove the annotation.",
        )

    def recorded(self) -> dict[Key, Json]:
        """Return the original and the applied value of everything that this collection has changed."""
        values = (self.record(ORIGINAL) or {}).get("values", {})
        return {key.partition(".")[::2]: value for key, value in values.items()}

    def ours(self) -> dict[Key, str | None]:
        """Return the original of each value that is still as this collection left it, and that it can still change."""
        return {
            key: value["original"]
            for key, value in self.recorded().items()
            if is_same(key, self.value(key), value["applied"]) and not (key[0] == "flags" and self.command.hides_flags)
        }

    def not_original(self, setup: Setup) -> Iterator[str]:
        """Describe each value that this collection changed, and that `setup` does not put back."""
        after = self.having(setup)
        for key, value in self.recorded().items():
            if not is_same(key, now := after.value(key), value["original"]):
                yield f"{label(key)} stays {now or 'unset'} (at first {value['original'] or 'unset'})"

    def merged(self, changes: Resources, flags: Mapping[str, str | None]) -> Setup:
        """Return its setup with these changes."""
        line = self.command.edited(flags, (self.record(ORIGINAL) or {}).get("line"))
        wanted = {name: value for name, value in {**self.command.flags, **flags}.items() if value is not None}
        if self.command.on(line).flags != wanted:
            raise NpuopsError(
                f"{self.name} was not changed: its command would not pass the new flags on as they are given",
                "Write its command as the program and its flags, or set the flags there yourself.",
            )
        return Setup(self._resized(changes), line)

    def reverted(self) -> Setup:
        """Return its setup with the originals of the values that are still ours."""
        changes: dict[str, dict[str, str | None]] = {"requests": {}, "limits": {}, "flags": {}}
        for (section, name), original in self.ours().items():
            changes[section][name] = original
        flags = changes.pop("flags")
        requests = amounts(self._resized(changes).get("requests"))
        for resource, limit in list(changes["limits"].items()):
            # Somebody has raised the request since, and it needs the higher limit.
            if limit is not None and amount(resource, limit) < requests.get(resource, 0):
                del changes["limits"][resource]
        return self.merged(changes, flags)

    def _resized(self, changes: Resources) -> Json:
        resources = main_container(resized(pod_spec(self.body), self.component, changes), self.component)["resources"]
        for section in ("requests", "limits"):
            for resource, quantity in self.resources.get(section, {}).items():
                if same_quantity(resource, quantity, resources[section].get(resource)):
                    resources[section][resource] = quantity  # in its present spelling
        return {section: values for section, values in resources.items() if values}


def is_same(key: Key, one: str | None, other: str | None) -> bool:
    return one == other if key[0] == "flags" else same_quantity(key[1], one, other)


def label(key: Key) -> str:
    return f"--{key[1]}" if key[0] == "flags" else ".".join(key)
