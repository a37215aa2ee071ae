"""Tell whether a Node is a given host, or another machine with the same name."""

from collections.abc import Mapping

from .api import Json


def is_same_machine(ids: Mapping[str, str], node: Json) -> bool | None:
    """Return whether the host with these `machine_ids` is that Node. Return None if a boot ID is missing."""
    status = node.get("status", {})
    reported = status.get("nodeInfo", {})
    if not (ids.get("bootID") and reported.get("bootID")):
        return None
    if ids["bootID"] == reported["bootID"]:
        return True
    # Cloned machines can share a machine ID, so it counts only while the kubelet cannot report a new boot.
    ready = any((one["type"], one["status"]) == ("Ready", "True") for one in status.get("conditions", ()))
    return not ready and bool(ids.get("machineID")) and ids["machineID"] == reported.get("machineID")
