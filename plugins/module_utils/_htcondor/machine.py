"""What HTCondor has to hand out on this host."""

from __future__ import annotations

import re
import shlex

from .._host.errors import NpuopsError
from . import tools
from .config import Config
from .layout import Gpu, Machine


def read_machine(site: Config, gpu_inventory: str) -> Machine:
    detected_memory = site.integer("DETECTED_MEMORY") or 0
    offline = site.words("OFFLINE_MACHINE_RESOURCE_GPUs")
    return Machine(
        detected_cpus=site.integer("DETECTED_CORES") or 0,
        cpus=site.integer("NUM_CPUS") or site.integer("DETECTED_CPUS") or 0,
        detected_memory_mb=detected_memory,
        memory_mb=(site.integer("MEMORY") or detected_memory) - (site.integer("RESERVED_MEMORY") or 0),
        gpus=[gpu for gpu in parse_gpus(gpu_inventory) if gpu.id not in offline],
    )


def discover_gpus(site: Config) -> str:
    """Return what the startd's own GPU discovery prints."""
    command = site.value("MACHINE_RESOURCE_INVENTORY_GPUs")
    if site.value("MACHINE_RESOURCE_GPUs") == "0":
        return ""
    if site.value("MACHINE_RESOURCE_GPUs"):
        raise NpuopsError(
            f"{site.cite('MACHINE_RESOURCE_GPUs')} gives no PCI addresses, so the GPUs' NUMA nodes are unknown",
            "Replace it with `use FEATURE : GPUs`.",
        )
    if command.startswith('"'):
        return tools.run(shlex.split(command[1:-1].replace('""', '\\"')))
    if command:
        return tools.run(command.split())
    options = site.value("STARTD_DETECT_GPUS").split()
    if not options or options[0].lower() == "false":
        return ""
    return tools.run([f"{site.value('LIBEXEC')}/condor_gpu_discovery", *options])


def parse_gpus(inventory: str) -> list[Gpu]:
    detected = re.search(r'^DetectedGPUs\s*=\s*"(.*)"', inventory, re.MULTILINE | re.IGNORECASE)
    addresses = {}
    for name, body in re.findall(r"^(\w+)\s*=\s*\[(.*)\]", inventory, re.MULTILINE):
        properties = {key.lower(): value for key, value in re.findall(r'(\w+)\s*=\s*"([^"]*)"', body)}
        addresses[properties.get("id", name)] = properties.get("devicepcibusid")
    gpus = []
    for gpu in detected.group(1).replace(",", " ").split() if detected else ():
        # What all devices have in common is printed once, and for a lone GPU that is everything.
        address = addresses.get(gpu) or addresses.get("Common") or ""
        if not re.fullmatch(r"[\da-fA-F:.]+", address):
            raise NpuopsError(
                f"HTCondor's GPU discovery gives no DevicePciBusId for {gpu}, so its NUMA node is unknown",
                "Run condor_gpu_discovery with -properties and without -not-nested, or leave this host out.",
            )
        gpus.append(Gpu(gpu, address))
    return gpus
