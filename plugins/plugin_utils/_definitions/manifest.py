"""A static pod's manifest: what it says, and the same text with other flags and resources."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import yaml

from ...module_utils._change.edit import API_SERVER, COMPONENTS, ETCD
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.flags import occurrences, parse_flags
from ...module_utils._host.quantity import amount, same_quantity
from .._ansible import masking
from .document import Document, Path

__all__ = ["API_SERVER", "ETCD", "FlagValues", "Manifest", "Resources", "pod_identity"]

FlagValues = Mapping[str, Sequence[str]]  # every occurrence wanted of each flag: none removes it
Resources = Mapping[str, Mapping[str, str | None]]  # "requests" or "limits", then resource to quantity

_RESTORE = "Correct the file, or restore it from a backup."


class Manifest:
    is_unit = False

    def __init__(self, text: str, path: str = "The manifest") -> None:
        self.text, self.path = text, path
        try:
            document = Document(text)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            where = f" near line {mark.line + 1}" if mark else ""
            raise NpuopsError(f"{path} is not valid YAML or JSON{where}", _RESTORE) from None
        self.pod: dict[str, Any] = document.data
        try:
            containers = self.pod["spec"]["containers"]
            self._index = _main_container(containers, self.pod["metadata"]["name"])
            self.container: dict[str, Any] = containers[self._index]
            self.argv = _words(self.container)
            is_pod = self.pod["kind"] == "Pod" and self.pod["metadata"]["name"]
            valid = is_pod and len(document.documents) == 1 and self.resources is not None
        except AttributeError, LookupError, TypeError:
            valid = False
        if not valid:
            raise NpuopsError(f"{path} does not define one Pod with a clear main container", _RESTORE)
        self._check_time()
        masking.register(flag[:2] for flag in occurrences(self.argv))
        for container in containers:
            masking.register((entry.get("name"), entry.get("value")) for entry in _environment(container))

    def _check_time(self) -> None:
        created = self.pod["metadata"].get("creationTimestamp")
        try:
            valid = created is None or datetime.fromisoformat(str(created)).tzinfo is not None
        except ValueError:
            valid = False
        if not valid:
            raise NpuopsError(
                f"{self.path} has the creationTimestamp {created}, which is not a valid time, "
                "so the kubelet would start no pod from it",
                "Remove that line.",
            )

    @property
    def identity(self) -> tuple[str, str]:
        return _identity(self.pod)

    @property
    def component(self) -> str:
        return _component(self.container) or str(self.container.get("name"))

    @property
    def version(self) -> tuple[int, int] | None:
        """Major and minor of the image's tag."""
        match = re.search(r":v?(\d+)\.(\d+)[^/:]*$", str(self.container.get("image")).partition("@")[0])
        return (int(match[1]), int(match[2])) if match else None

    @property
    def flags(self) -> dict[str, str]:
        return parse_flags(self.argv)

    def flag_values(self, name: str) -> list[str]:
        return [flag.value for flag in occurrences(self.argv) if flag.name == name]

    @property
    def resources(self) -> dict[str, dict[str, str]]:
        given = self.container.get("resources") or {}
        return {
            kind: {name: str(quantity) for name, quantity in (given.get(kind) or {}).items()}
            for kind in ("requests", "limits")
        }

    @property
    def requests(self) -> dict[str, int]:
        """What the kubelet reserves: a limit with no request is a request too."""
        given = {**self.resources["limits"], **self.resources["requests"]}
        return {name: amount(name, quantity) for name, quantity in given.items()}

    def host_path(self, path: str) -> str | None:
        """Return where the host keeps a path of the main container, or None if no hostPath volume holds it."""
        volumes = {volume["name"]: volume.get("hostPath") for volume in self.pod["spec"].get("volumes") or ()}
        mounts = [mount for mount in self.container.get("volumeMounts") or () if _is_under(path, mount["mountPath"])]
        mount = max(mounts, key=lambda mount: len(mount["mountPath"]), default=None)
        if not mount or not (volume := volumes.get(mount["name"])):
            return None
        inside = posixpath.relpath(path, mount["mountPath"])
        return posixpath.normpath(posixpath.join(volume["path"], mount.get("subPath", ""), inside))

    def originals(self, recorded: Mapping[str, Any]) -> dict[str, Any]:
        """Return what its values would be without our changes, given the host's record of them."""
        return dict(recorded)

    def edited(self, flags: FlagValues, resources: Resources) -> Manifest:
        flags = {name: values for name, values in flags.items() if list(values) != self.flag_values(name)}
        if flags and any(re.search(r"(^|\s)(\S*/)?" + re.escape(self.component) + r"\s", word) for word in self.argv):
            raise NpuopsError(
                f"{self.path} gives {self.component} its flags inside one string, where they cannot be edited safely",
                "List them under `command`, one item each.",
            )
        document, container = Document(self.text), ("spec", "containers", self._index)
        try:
            for name, values in flags.items():
                _set_flag(document, container, name, values)
            for kind, quantities in resources.items():
                for name, quantity in quantities.items():
                    if not same_quantity(name, self.resources[kind].get(name), quantity):
                        _set_resource(document, container, kind, name, quantity)
            result = Manifest(document.text, self.path)
            faithful = result._is_edit_of(self, flags, resources)
        except yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError:
            faithful = False
        if not faithful:
            raise NpuopsError(
                f"{self.path} cannot be edited without changing something else in it",
                "Write the container's command, args and resources out in full, without YAML anchors.",
            )
        return result

    def _is_edit_of(self, old: Manifest, flags: FlagValues, resources: Resources) -> bool:
        """Return whether the requested flags and resources are the only difference from the old manifest."""
        wanted = {kind: {**old.resources[kind], **resources.get(kind, {})} for kind in old.resources}
        return (
            all(self.flag_values(name) == list(values) for name, values in flags.items())
            and all(
                same_quantity(name, self.resources[kind].get(name), wanted[kind].get(name))
                for kind in wanted
                for name in {*wanted[kind], *self.resources[kind]}
            )
            and self._apart_from(flags) == old._apart_from(flags)
        )

    def _apart_from(self, flags: FlagValues) -> tuple[object, list[str]]:
        pod = json.loads(json.dumps(self.pod, default=str))  # a copy that shares no anchored part
        container = pod["spec"]["containers"][self._index]
        for key in ("command", "args", "resources"):
            container.pop(key, None)
        ours = [flag for flag in occurrences(self.argv) if flag.name in flags]
        taken = {flag.position + offset for flag in ours for offset in range(flag.words)}
        return pod, [word for position, word in enumerate(self.argv) if position not in taken]


def pod_identity(text: str) -> tuple[str, str] | None:
    """Return the namespace and name under which the kubelet would run this file, if it is a Pod."""
    try:
        pod = Document(text).data
        return _identity(pod) if pod["kind"] == "Pod" else None
    except yaml.YAMLError, AttributeError, LookupError, TypeError:
        return None


def _identity(pod: Mapping[str, Any]) -> tuple[str, str]:
    return pod["metadata"].get("namespace") or "default", pod["metadata"]["name"]


def _is_under(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def _words(container: Mapping[str, Any]) -> list[str]:
    return [str(word) for key in ("command", "args") for word in container.get(key) or []]


def _environment(container: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [entry for entry in container.get("env") or () if isinstance(entry, Mapping)]


def _component(container: Mapping[str, Any]) -> str | None:
    names = [*map(posixpath.basename, _words(container)[:1]), container.get("name")]
    return next((name for name in names if name in COMPONENTS), None)


def _main_container(containers: Sequence[Mapping[str, Any]], pod_name: str) -> int:
    named = [index for index, container in enumerate(containers) if container.get("name") == pod_name]
    known = [index for index, container in enumerate(containers) if _component(container)]
    for candidates in (named, known, range(len(containers))):
        if len(candidates) == 1:
            return candidates[0]
    raise LookupError


def _at(document: Document, path: Path) -> Any:
    value = document.data
    for step in path:
        value = value[step]
    return value


def _set_flag(document: Document, container_path: Path, name: str, values: Sequence[str]) -> None:
    container = _at(document, container_path)
    places = [(*container_path, key, at) for key in ("command", "args") for at in range(len(container.get(key) or []))]
    present = [flag for flag in occurrences(_words(container)) if flag.name == name]
    # From the end, so that the earlier places stay valid.
    for rank, flag in reversed(list(enumerate(present))):
        if flag.words == 2:
            document.remove(places[flag.position + 1])
        if rank < len(values):
            document.set(places[flag.position], f"--{name}={values[rank]}")
        else:
            document.remove(places[flag.position])
    for value in values[len(present) :]:
        container = _at(document, container_path)
        key = "command" if container.get("command") and not container.get("args") else "args"
        document.set((*container_path, key, len(container.get(key) or [])), f"--{name}={value}")


def _set_resource(document: Document, container_path: Path, kind: str, name: str, quantity: str | None) -> None:
    section = (*container_path, "resources", kind)
    if quantity is not None:
        document.set((*section, name), quantity)
    else:
        document.remove((*section, name) if len(_at(document, section)) > 1 else section)
