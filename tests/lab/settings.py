"""Every label, flag and resource of a cluster, named as a plan names them, and read without the collection's code."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tests.lab.api import Api

Settings = dict[tuple[str, str, str], Any]
_UNITS = {"m": 1e-3, "": 1, "Mi": 2**20, "Gi": 2**30}


def of_api(api: Api) -> Settings:
    found: Settings = {}
    for node in api.get("/api/v1/nodes")["items"]:
        name = node["metadata"]["name"]
        found |= {("Node", name, f"label {key}"): value for key, value in node["metadata"]["labels"].items()}
    for deployment in api.get("/apis/apps/v1/deployments")["items"]:
        found |= of_pod(deployment["metadata"]["name"], "", deployment["spec"]["template"])
    return found


def of_pod(component: str, host: str, pod: Mapping[str, Any]) -> Settings:
    return {(component, host, name): value for name, value in _of_container(pod["spec"]["containers"][0])}


def _of_container(container: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from re.findall(r"(--[\w-]+)=(\S*)", " ".join([*container.get("command", ()), *container.get("args", ())]))
    for section, sizes in container.get("resources", {}).items():
        yield from ((f"{section}.{resource}", _size(str(size))) for resource, size in sizes.items())


def _size(quantity: str) -> float:
    number = quantity.rstrip("mMGi")
    return round(float(number) * _UNITS[quantity.removeprefix(number)], 3)


def changed(before: Settings, after: Settings) -> Settings:
    """Return each setting that differs, with both values."""
    return {key: (before.get(key), after.get(key)) for key in {*before, *after} if before.get(key) != after.get(key)}


def promised(plan: Path) -> Settings:
    """Return the same for a saved plan."""

    def value(change: Mapping[str, Any], side: str) -> Any:
        is_size = change["setting"].startswith(("requests.", "limits.")) and change[side]
        return _size(change[side]) if is_size else change[side]

    return {
        (change["component"], change["host"], change["setting"]): (value(change, "present"), value(change, "planned"))
        for change in json.loads(plan.read_text())["changes"]
        if change["component"] != "kubeadm" and not change["deferred"]
    }
