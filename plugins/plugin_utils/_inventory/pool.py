"""What HTCondor's roles found on each host. Their modules run on the host, so the roles register the results."""

from collections.abc import Mapping
from typing import Any

from .._ansible.settings import plain

POOL_ROLES = {"htcondor_negotiator": ("htcondor_manager", "htcondor_submit"), "htcondor_slots": ("htcondor_execute",)}


def pool_result(variables: Mapping[str, Any], role: str) -> dict[str, Any]:
    """Return the role's result on one host, or the failure that came before it."""
    earlier = variables.get(f"__{role}_numa", {})
    return dict(plain(earlier if failure_of("", earlier) else variables.get(f"__{role}_result", {})))


def failure_of(host: str, result: Mapping[str, Any]) -> list[str]:
    return [f"{host}: {result.get('msg')}"] if result.get("failed") or result.get("unreachable") else []


def is_pending(result: Mapping[str, Any]) -> bool:
    """Say whether a preview found a change to make, or a restart to wait for."""
    return "outcome" in result and (result["outcome"]["changed"] or result.get("status") == "pending")
