"""Each etcd member's space, from what etcd_maintenance reports in check mode."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._etcd.plan import NEAR_QUOTA
from ...module_utils._host.text import human_bytes
from .report import FAULT, WARNING, Finding, Member


def members(result: Mapping[str, Any]) -> list[Member]:
    return [
        Member(m["name"], m["state"], m["leader"], m["version"], m["size_before"], _free_pages(m), m["quota"])
        for m in result["members"]
    ]


def etcd_findings(result: Mapping[str, Any]) -> Iterator[Finding]:
    for alarm in result["alarms"]:
        step = "Run maintain_etcd.yml." if alarm == "NOSPACE" else "Follow etcd's guide to recovery."
        yield Finding(FAULT, "etcd", f"The alarm {alarm} is on, so writes are refused. {step}")
    for member in members(result):
        if member.state != "healthy":
            level = WARNING if member.state == "lagging" else FAULT
            yield Finding(level, "etcd", f"The member is {member.state}.", (member.name,))
        if member.size and member.quota and member.size >= NEAR_QUOTA * member.quota:
            text = (
                f"Its file fills {member.size / member.quota:.0%} of its quota, and a defrag would free "
                f"{human_bytes(member.reclaimable or 0)}. Run maintain_etcd.yml, or raise the quota."
            )
            yield Finding(WARNING, "etcd", text, (member.name,))


def _free_pages(member: Mapping[str, Any]) -> int | None:
    return None if member["size_before"] is None else max(0, member["size_before"] - member["in_use"])
