"""The inventory that a survey writes."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...module_utils._npu.products import ARM, PRODUCTS, TABLES, X86
from .model import Host
from .product import choose_from, judge
from .wanted import PRODUCT_KEYS, agreed_labels

HEADING = "# Written by npuops.cluster.survey."
UNSETTLED = "npu_unsettled"
# How to reach a host and find its Node. Passwords and all else stay in the user's own inventory.
COPIED_VARIABLES = (
    "ansible_host",
    "ansible_port",
    "ansible_user",
    "ansible_ssh_host",
    "ansible_ssh_port",
    "ansible_ssh_user",
    "ansible_ssh_private_key_file",
    "ansible_connection",
    "ansible_python_interpreter",
    "npuops_node_name",
    "set_hostname",
)
_ARCHITECTURES = {"aarch64": ARM, "x86_64": X86}


class Placement(NamedTuple):
    group: str
    remark: str = ""


def place(host: Host) -> Placement:
    """Choose a worker's group. The user's own declaration stays, with any objection beside it."""
    if not host.npu:
        return Placement(host.declared or UNSETTLED, f"Not surveyed: {host.probe_failure or 'left out of the run'}.")
    verdict = judge(host, _ARCHITECTURES.get(host.npu["architecture"], host.npu["architecture"]))
    remarks = [finding.message for finding in verdict.findings]
    if host.declared:
        return Placement(host.declared, " ".join(remarks))
    if not verdict.products:
        return Placement(UNSETTLED, " ".join(remarks))
    first, *others = verdict.products
    if any(len(agreed_labels(verdict.products, (table,))) < len(PRODUCT_KEYS) for table in TABLES):
        return Placement(UNSETTLED, " ".join([*remarks, choose_from(verdict.products)]))
    if others:
        remarks.append(f"Or {' or '.join(others)}, with the same labels.")
    return Placement(first, " ".join(remarks))


def render(
    variables: Mapping[str, Mapping[str, Any]], roles: Mapping[str, Sequence[str]], placed: Mapping[str, Placement]
) -> str:
    """Return the inventory as YAML. Hosts that need the same decision stand under one comment."""
    lines = [
        HEADING,
        f"# Move the hosts under {UNSETTLED} to the product groups that their comments name.",
        "# It holds no passwords or settings: give it as a second -i, after the inventory that has them.",
        "---",
        "all:",
        "  hosts:",
        *(f"    {_scalar(host)}: {_scalar(values)}" for host, values in variables.items()),
        "  children:",
    ]
    blocks: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for host, placement in placed.items():
        blocks[placement.group][placement.remark].append(host)
    of_workers = {group: blocks[group] for group in (*PRODUCTS, UNSETTLED) if group in blocks}
    lines += ["    worker:", "      children:", *(f"        {group}:" for group in of_workers)]
    groups = {**{role: {"": list(hosts)} for role, hosts in roles.items() if hosts}, **of_workers}
    for group, by_remark in groups.items():
        lines += [f"    {group}:", "      hosts:"]
        for remark, hosts in sorted(by_remark.items()):
            if remark:
                lines.append("        # " + "".join(letter if letter.isprintable() else " " for letter in remark))
            lines += [f"        {_scalar(host)}:" for host in hosts]
    return "\n".join(lines) + "\n"


def _scalar(value: object) -> str:
    """Write a value as JSON, which is valid YAML and quotes names that look like numbers or booleans."""
    return json.dumps(value, ensure_ascii=False, default=str)
