"""Read the NPUs and the identity of the host that this runs on."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from .._host.machine import machine_ids
from .evidence import collect
from .facts import npu_facts
from .smi import find_npu_smi, run_npu_smi


def result(npu_smi: str | None, sysfs_root: str, timeout: int, brief: bool) -> dict[str, Any]:
    """Return the result of npu_detect."""
    program = find_npu_smi(npu_smi and _expanded(npu_smi))
    evidence = collect(_expanded(sysfs_root), partial(run_npu_smi, program, timeout) if program else None)
    machine = os.uname()
    facts = {**npu_facts(evidence), "architecture": machine.machine, "host_name": machine.nodename}
    found = {"npu": _brief(facts)} if brief else {"ansible_facts": {"npu": facts}}
    return {**found, "machine_ids": machine_ids()}


def _brief(facts: dict[str, Any]) -> dict[str, Any]:
    """Return only what labelling and the report read."""
    kept = ("findings", "generation", "chip_count", "products", "driver_version", "architecture", "host_name")
    return {
        **{name: facts[name] for name in kept},
        "unhealthy_chips": sum(chip["health"] not in ("OK", None) for chip in facts["chips"]),
        "evidence": {"board_id": facts["evidence"]["board_id"]},
    }


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
