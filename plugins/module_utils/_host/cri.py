"""Call the container runtime through the Container Runtime Interface. Not every host has crictl."""

from __future__ import annotations

import os
from contextlib import suppress

from .errors import NpuopsError
from .grpc import call, field, fields

_VERSIONS = ("v1", "v1alpha2")
_REMOVE_SECONDS = 10


def image_stores(socket_path: str) -> list[str]:
    """Return the directories that hold images and containers."""
    try:
        replies = (call(socket_path, f"/runtime.{version}.ImageService/ImageFsInfo") for version in _VERSIONS)
        stores = mount_points(next(filter(None, replies), b""))
        problem = "it named no directory"
    except (OSError, EOFError) as error:
        stores, problem = [], str(error)
    if not stores:
        raise NpuopsError(
            f"The container runtime at {socket_path} does not say where its images are: {problem}",
            "Check that it runs, because no pod starts without it.",
        )
    # containerd names its snapshotter's folder, and keeps its databases beside that.
    stores += [os.path.dirname(store) for store in stores if "io.containerd." in os.path.basename(store)]
    if "docker" in os.path.basename(socket_path) and os.path.isdir("/var/lib/containerd"):
        stores.append("/var/lib/containerd")  # from Docker 29 the images are there, whatever its root is
    return list(dict.fromkeys(stores))


def mount_points(reply: bytes) -> list[str]:
    """Read an ImageFsInfoResponse: each file system (fields 1 and 2), its ID (2), and the ID's mount point (1)."""
    systems = (usage for number in (1, 2) for usage in fields(reply, number))
    return [os.fsdecode(path) for usage in systems for identifier in fields(usage, 2) for path in fields(identifier, 1)]


def remove_containers(socket_path: str, namespace: str, pod: str) -> None:
    """Remove a stopped pod's containers. If the runtime does not answer, the pod only starts later.

    The kubelet would remove them within a minute. While one is there, it delays the pod's next start by its back-off,
    which is five minutes for an etcd that has been crashing.
    """
    labels = {"io.kubernetes.pod.namespace": namespace, "io.kubernetes.pod.name": pod}
    selector = b"".join(field(4, field(1, key.encode()) + field(2, value.encode())) for key, value in labels.items())
    for service in (f"/runtime.{version}.RuntimeService" for version in _VERSIONS):
        with suppress(OSError, EOFError):
            listed = call(socket_path, f"{service}/ListContainers", field(1, selector), _REMOVE_SECONDS)
            for container in fields(listed, 1):
                call(socket_path, f"{service}/RemoveContainer", field(1, next(fields(container, 1))), _REMOVE_SECONDS)
