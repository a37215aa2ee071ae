"""Try a layout on a scratch startd, the only thing that can tell whether HTCondor accepts it."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from .._host.errors import NpuopsError
from . import tools
from .config import Config
from .layout import Layout
from .slots_file import SLOT_ATTRIBUTES, differences

PATIENCE_SECONDS = 60
NOBODY = 65534
# The site's other settings stay out. A starting startd empties its execute directories, removes containers and
# volumes that it takes for leftovers, and runs the site's cron jobs.
BORROWED = ("RELEASE_DIR", "SBIN", "LIBEXEC", "MACHINE_RESOURCE_NAMES", "OFFLINE_MACHINE_RESOURCE_GPUs")
EMPTY = (
    "COLLECTOR_HOST",
    "LOCAL_CONFIG_DIR",
    "LOCAL_CONFIG_FILE",
    "USER_CONFIG_FILE",
    "STARTER_LIST",
    "STARTD_DETECT_GPUS",
    "BASE_CGROUP",
    "DOCKER",
    "SINGULARITY",
)
OFF = ("START", "RUNBENCHMARKS", "USE_SHARED_PORT", "USE_PROCD", "BIND_ALL_INTERFACES", "ENABLE_IPV6")


def try_layout(layout: Layout, text: str, site: Config, gpu_inventory: str) -> None:
    with tempfile.TemporaryDirectory(prefix="npuops-startd-") as name:
        scratch = Path(name)
        (scratch / "execute").mkdir()
        (scratch / "gpus").write_text(gpu_inventory)
        (scratch / "config").write_text(text + _scratch_settings(layout, site, scratch))
        env = {key: value for key, value in os.environ.items() if not key.upper().startswith(("_CONDOR_", "CONDOR_"))}
        env["CONDOR_CONFIG"] = str(scratch / "config")
        startd = _start(site, scratch, env)
        try:
            found = differences(_slot_ads(startd, scratch, env), layout, text)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(startd.pid, signal.SIGKILL)
            startd.wait()
    if found:
        raise _refusal("; ".join(found))


def _scratch_settings(layout: Layout, site: Config, scratch: Path) -> str:
    executes = ["EXECUTE", *(f"SLOT{number}_EXECUTE" for number in range(1, len(layout.slots) + 1))]
    settings: dict[str, object] = {
        **{name: site.value(name) for name in BORROWED},
        **dict.fromkeys(EMPTY, ""),
        **dict.fromkeys(OFF, "false"),
        **dict.fromkeys(("LOCAL_DIR", "LOG", "LOCK", "RUN", "SPOOL"), scratch),
        **dict.fromkeys(executes, scratch / "execute"),
        "STARTD_ADDRESS_FILE": scratch / "address",
        "NETWORK_INTERFACE": "127.0.0.1",
        "ALLOW_READ": "*",
        "SEC_DEFAULT_AUTHENTICATION": "OPTIONAL",
        "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS",
        "NUM_CPUS": layout.machine.cpus,
        "MEMORY": layout.machine.memory_mb,
        "MACHINE_RESOURCE_INVENTORY_GPUs": f"/bin/cat {scratch}/gpus" if layout.machine.gpus else "",
    }
    return "".join(f"{name} = {value}\n" for name, value in settings.items())


def _start(site: Config, scratch: Path, env: dict[str, str]) -> subprocess.Popen[bytes]:
    """Start the trial without root, so that it cannot touch the real startd's jobs or cgroups."""
    is_root = os.geteuid() == 0
    owner = os.stat(site.value("LOG"))
    uid, gid = owner.st_uid or NOBODY, owner.st_gid or NOBODY

    def drop_root() -> None:
        os.setgroups([])
        os.setgid(gid)
        os.setuid(uid)

    for path in [scratch, *scratch.iterdir()] if is_root else ():
        os.chown(path, uid, gid)
    with (scratch / "output").open("wb") as output:
        return subprocess.Popen(
            # -r makes it leave after two minutes, should this process be killed.
            [site.value("STARTD"), "-f", "-t", "-r", "2"],
            env=env,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=drop_root if is_root else None,
        )


def _slot_ads(startd: subprocess.Popen[bytes], scratch: Path, env: dict[str, str]) -> list[tools.Ad]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while startd.poll() is None and time.monotonic() < deadline:
        with suppress(FileNotFoundError, tools.ToolError):
            address = (scratch / "address").read_text().partition("\n")[0]
            ads = tools.status(SLOT_ATTRIBUTES, "-direct", address, env=env)
            if ads:
                return ads
        time.sleep(0.1)
    log = (scratch / "output").read_text("utf-8", "replace").splitlines()
    raise _refusal(" ".join([line for line in log if " ERROR" in line][-3:] or log[-3:]))


def _refusal(reason: str) -> NpuopsError:
    return NpuopsError(
        f"A trial startd did not take the new layout: {reason}",
        "Nothing was changed. Check the host's MACHINE_RESOURCE_* settings against that.",
    )
