"""Read the NPUs and the identity of the host that this runs on."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from .._host.machine import machine_ids
from .evidence import collect
from .facts import npu_facts
from .smi import find_npu_smi, run_npu_smi


def detect(npu_smi: str | None, sysfs_root: str, timeout: int) -> dict[str, Any]:
    """Return the `npu` fact."""
    program = find_npu_smi(npu_smi)
    facts = npu_facts(collect(sysfs_root, partial(run_npu_smi, program, timeout) if program else None))
    machine = os.uname()
    return {**facts, "architecture": machine.machine, "host_name": machine.nodename}


def probe(npu_smi: str, sysfs_root: str, timeout: int) -> dict[str, Any]:
    """Return only what labelling and the report read, because Ansible holds each host's result until the run ends."""
    facts = detect(_expanded(npu_smi), _expanded(sysfs_root), timeout)
    kept = ("findings", "generation", "chip_count", "products", "driver_version", "architecture", "host_name")
    npu = {
        **{name: facts[name] for name in kept},
        "unhealthy_chips": sum(chip["health"] not in ("OK", None) for chip in facts["chips"]),
        "evidence": {"board_id": facts["evidence"]["board_id"]},
    }
    return {"npu": npu, "machine_ids": machine_ids()}


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))
