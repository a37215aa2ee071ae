"""What the deployed MindCluster components say about the labels that they need."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._npu.products import TABLES

_DEVICE_PLUGIN = re.compile(r"ascend[a-z0-9-]*?device-?plugin")


@dataclass(frozen=True)
class MindCluster:
    has_noded: bool = False
    plugin_images: tuple[str, ...] = ()

    @classmethod
    def of(cls, daemon_sets: Iterable[Mapping[str, Any]]) -> MindCluster:
        has_noded = False
        images: set[str] = set()
        for daemon_set in daemon_sets:
            name, pod = daemon_set["metadata"]["name"], daemon_set["spec"]["template"]["spec"]
            has_noded |= "noded" in (name, *(_split(container["image"])[0] for container in pod["containers"]))
            images.update(device_plugin_images(name, pod))
        return cls(has_noded, tuple(sorted(images)))

    @property
    def tables(self) -> tuple[str, ...]:
        """The label tables that may apply: all of them if the images do not tell, or disagree."""
        told = {table_for(_split(image)[1]) for image in self.plugin_images} or {"7.x"}
        return tuple(table for table in TABLES if table in told or None in told)


def table_for(version: str) -> str | None:
    """Return the table of a release such as v7.1.RC1 or 26.0.0. After 7.3, releases are numbered by year."""
    major = re.match(r"v?(\d\d?)(\.|$)", version.strip().lower())
    if major and 3 <= int(major[1]) <= 7:
        return "7.x"
    return "26" if major and int(major[1]) >= 26 else None


def device_plugin_images(name: str, pod: Mapping[str, Any]) -> list[str]:
    """Return the Ascend device plugin's images in a pod spec.

    A site that renames the image keeps the vendor's other names.
    """
    images = [container["image"] for container in pod["containers"]]
    by_image = [image for image in images if _DEVICE_PLUGIN.search(_split(image)[0])]
    return by_image or (images[:1] if _DEVICE_PLUGIN.search(name) else [])


def _split(image: str) -> tuple[str, str]:
    """Return an image's last name and its tag."""
    name, _colon, tag = image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag
