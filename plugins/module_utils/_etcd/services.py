"""The control plane's programs on this host, as static pods or systemd units: how they are set up, stopped and started.

A stopped program stays stopped through a reboot, so that members with different data never run together.
"""

from __future__ import annotations

import glob
import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from .._host import systemd
from .._host.cri import remove_containers
from .._host.errors import NpuopsError
from .._host.files import MAX_MANIFEST_BYTES, remove, rename, write_durably
from .._host.kubelet import find_kubelet, restart_kubelet
from .._host.logs import last_lines
from .._host.process import Process, find_processes
from .._host.systemd import systemctl
from .._host.waiting import within
from . import settings
from .local import running_members
from .tools import directory_of, version_in

ETCD, API_SERVER = "etcd", "kube-apiserver"
PROGRAMS = (ETCD, API_SERVER, "kube-controller-manager", "kube-scheduler")
# The kubelet skips a file whose name starts with a dot.
HELD = ".npuops-restore."
TOOLS_POD = "npuops-etcd-tools"
# An idle process, in an image that has no shell. It forwards to an address that nothing can have.
_IDLE = ("gateway", "start", "--listen-addr=127.0.0.1:0", "--endpoints=127.0.0.2:0")
_KUBELET_SECONDS = 75  # after that, it has lost the pod
_HUNG_KUBELET_SECONDS = 240  # beside an API server with no etcd, each of its calls can take a minute
_NOTICE_SECONDS = 1.5
_GRACE_SECONDS = 10


class Service:
    program: str
    argv: tuple[str, ...]
    environment: Mapping[str, str]
    owner: tuple[int, int] | None = None

    @property
    def held(self) -> bool:
        """Whether a restore has stopped it."""
        raise NotImplementedError

    def locate(self, path: str) -> str:
        """Return where one of its paths is on the host."""
        raise NotImplementedError

    def hold(self) -> None:
        """Begin to stop it."""
        raise NotImplementedError

    def wait_until_stopped(self) -> None:
        raise NotImplementedError

    def release(self) -> None:
        """Begin to start it."""
        raise NotImplementedError

    def last_words(self, since: float) -> list[str] | None:
        """Return the end of its log if it has ended since then, else None."""
        raise NotImplementedError

    def nudge(self) -> None:
        """Help a start that is overdue."""

    @property
    def version(self) -> str:
        """Empty if it is not known."""
        raise NotImplementedError

    @contextmanager
    def tools(self, may_start: bool) -> Iterator[str | None]:
        """Give the directory of its binary. None if that takes starting a pod, which is not allowed."""
        yield next(map(directory_of, self.processes()), None)

    @cached_property
    def flags(self) -> dict[str, str]:
        """The settings of its next start."""
        flags = settings.from_command(self.argv, self.environment)
        if self.program == ETCD and "config-file" in flags:
            in_file = settings.from_config_file(Path(self.locate(flags["config-file"])).read_text("utf-8-sig"))
            flags = {**in_file, "config-file": flags["config-file"]}
        return flags

    def processes(self) -> list[Process]:
        if self.program != ETCD:
            return find_processes(self.program)
        ours = (one for one in running_members() if one.flags.get("data-dir") == self.flags.get("data-dir"))
        return [member.process for member in ours if member.process]


class Pod(Service):
    def __init__(self, program: str, manifest: Path, document: Mapping[str, Any], container: Mapping[str, Any]) -> None:
        self.program, self._manifest, self._document, self._container = program, manifest, document, container
        self._parked = manifest.with_name(HELD + manifest.name)
        self.environment = {one["name"]: str(one["value"]) for one in container.get("env") or () if "value" in one}
        words = (*container["command"], *(container.get("args") or ()))
        self.argv = tuple(_expanded(r"\$\((\w+)\)", str(word), self.environment) for word in words)

    def __str__(self) -> str:
        return f"the static pod {self._manifest.name}"

    @property
    def held(self) -> bool:
        return not self._manifest.exists()

    def locate(self, path: str) -> str:
        volumes = {one["name"]: one.get("hostPath") for one in self._document["spec"].get("volumes") or ()}
        for mount in sorted(self._container.get("volumeMounts") or (), key=lambda one: -len(one["mountPath"])):
            if volumes.get(mount["name"]) and Path(path).is_relative_to(mount["mountPath"]):
                below = Path(path).relative_to(mount["mountPath"])
                return str(Path(volumes[mount["name"]]["path"], mount.get("subPath", ""), below))
        raise NpuopsError(f"In {self}, {path} is in no hostPath volume", "Restore by hand, as docs/etcd.md says.")

    def hold(self) -> None:
        self._since = time.monotonic()
        if not self.held:
            rename(self._manifest, self._parked)

    def wait_until_stopped(self) -> None:
        # A kubelet that has not reached the API since it started stops no pod, and an API server with no etcd uses up
        # its whole grace period. Only etcd has anything to save.
        time.sleep(max(self._since + _NOTICE_SECONDS - time.monotonic(), 0))
        for ending in (signal.SIGTERM, signal.SIGKILL) if self.program == ETCD else (signal.SIGKILL,):
            for process in self.processes():
                with suppress(ProcessLookupError):
                    os.kill(process.pid, ending)
            stopped = within(_GRACE_SECONDS, lambda: not self.processes())
        # A site's second scheduler has the same name as the first, and comes back.
        if not stopped and self.program in (ETCD, API_SERVER):
            raise NpuopsError(f"{self.program} still runs without its manifest", "Find what starts it, and stop that.")
        if kubelet := find_kubelet():
            remove_containers(kubelet.image_socket, *self._name)

    def release(self) -> None:
        if self.held:
            # A kubelet that is still clearing the old pod away can lose the new one, which has the same ID.
            kubelet = find_kubelet()
            within(_GRACE_SECONDS, lambda: not kubelet or not kubelet.holds(self._logs))
            rename(self._parked, self._manifest)
        remove(self._parked)

    def last_words(self, since: float) -> list[str] | None:
        lines = last_lines(self._logs, since)
        return lines if lines and not self.processes() else None

    def nudge(self) -> None:
        restart_kubelet()

    @property
    def version(self) -> str:
        return version_in(self._container["image"].partition("@")[0].rpartition("/")[2])

    @contextmanager
    def tools(self, may_start: bool) -> Iterator[str | None]:
        """Give the directory of etcd's tools. If no member runs, start an idle pod of its image to reach them."""
        with super().tools(may_start) as directory:
            if directory or not may_start:
                yield directory
                return
        container = {key: self._container[key] for key in ("image", "imagePullPolicy") if key in self._container}
        spec = {"hostNetwork": True, "priorityClassName": "system-node-critical", "terminationGracePeriodSeconds": 1}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            # Each is a new pod to the kubelet, with no back-off from an earlier one.
            "metadata": {"name": TOOLS_POD, "namespace": "kube-system", "labels": {"npuops": f"{time.time():.0f}"}},
            "spec": {**spec, "containers": [{**container, "name": "tools", "command": [self.argv[0], *_IDLE]}]},
        }

        def idle() -> list[Process]:
            return [process for process in find_processes(ETCD) if process.argv[1:] == _IDLE and process not in earlier]

        earlier = find_processes(ETCD)
        manifest = self._manifest.with_name(f"{TOOLS_POD}.yaml")
        since, logs = time.time(), f"kube-system_{TOOLS_POD}-*/tools/1.log"  # of a second start
        write_durably(manifest, json.dumps(pod))
        try:
            if not within(_HUNG_KUBELET_SECONDS, lambda: idle() or last_lines(logs, since)) or not idle():
                raise NpuopsError(
                    f"The kubelet could not run the image {container['image']}. {' '.join(last_lines(logs, since))}",
                    "Check that the host has the image, and read the kubelet's log.",
                )
            yield next(map(directory_of, idle()), "")
        finally:
            remove(manifest)

    @property
    def _name(self) -> tuple[str, str]:
        """The pod's namespace and name."""
        metadata, kubelet = self._document["metadata"], find_kubelet()
        return metadata.get("namespace", "default"), f"{metadata['name']}-{kubelet.pod_suffix if kubelet else ''}"

    @property
    def _logs(self) -> str:
        return f"{'_'.join(self._name)}_*/{self._container['name']}/*.log"


class Unit(Service):
    def __init__(self, program: str, name: str) -> None:
        self.program, self._name = program, name if name.endswith(".service") else f"{name}.service"
        self._drop_in = Path(systemd.UNITS, f"{self._name}.d/npuops-restore.conf")
        shown = systemd.show(self._name)
        self._shown = dict(shown)
        self.environment = dict(pair.strip('"').partition("=")[::2] for pair in self._get("Environment").split())
        for pattern in (value.rpartition(" (")[0] for key, value in shown if key == "EnvironmentFiles"):
            for path in sorted(glob.glob(pattern)):
                self.environment.update(systemd.variables(Path(path).read_text("utf-8", "replace")))
        command = self._get("ExecStart").partition("argv[]=")[2].partition(" ; ")[0]
        words = re.sub("[\"']", "", _expanded(r"\$\{?(\w+)\}?", command, self.environment, "")).split()
        # Some packages start it through a shell.
        first = next((index for index, word in enumerate(words) if os.path.basename(word) == program), 0)
        self.argv = tuple(words[first:])
        if self._get("User"):
            user = self._get("User")
            self.owner = (pwd.getpwuid(int(user)) if user.isdigit() else pwd.getpwnam(user))[2:4]

    def __str__(self) -> str:
        return f"the unit {self._name}"

    @property
    def exists(self) -> bool:
        return self._get("LoadState") == "loaded"

    @property
    def in_use(self) -> bool:
        return self.held or self._get("UnitFileState") == "enabled" or self._get("ActiveState") != "inactive"

    @property
    def held(self) -> bool:
        return self._drop_in.exists()

    def locate(self, path: str) -> str:
        return os.path.join(self._get("WorkingDirectory").lstrip("!") or "/", path)

    def hold(self) -> None:
        self._drop_in.parent.mkdir(exist_ok=True)
        note = "# restore_etcd.yml keeps this unit stopped while it replaces etcd's data. Run it again to finish."
        write_durably(self._drop_in, f"{note}\n[Unit]\nConditionPathExists=!{self._drop_in}\n")
        self._drop_in.chmod(0o644)
        systemctl("daemon-reload")
        systemctl("stop", "--no-block", self._name)

    def wait_until_stopped(self) -> None:
        systemctl("stop", self._name)
        if self.program in (ETCD, API_SERVER) and not within(_GRACE_SECONDS, lambda: not self.processes()):
            raise NpuopsError(f"{self.program} still runs outside {self}", "Find what starts it, and stop that.")

    def release(self) -> None:
        remove(self._drop_in)
        with suppress(OSError):  # it has other files
            self._drop_in.parent.rmdir()
        systemctl("daemon-reload")
        with suppress(NpuopsError):  # earlier crashes count toward its limit of starts
            systemctl("reset-failed", self._name)
        # It reports its start only once it has a quorum.
        systemctl("start", "--no-block", self._name)

    def last_words(self, since: float) -> list[str] | None:
        result = systemd.failure(self._name)
        return [f"systemd says {result}. `journalctl -u {self._name}` has its log."] if result else None

    @property
    def version(self) -> str:
        # Where the binary is a wrapper around a container, its tools still tell the version.
        with suppress(OSError), open(self._binary, "rb") as file:
            if file.read(2) != b"#!":
                return version_in(subprocess.run([self._binary, "--version"], capture_output=True, text=True).stdout)
        return ""

    @contextmanager
    def tools(self, may_start: bool) -> Iterator[str | None]:
        with super().tools(may_start) as directory:
            yield directory or os.path.dirname(os.path.realpath(self._binary))

    @property
    def _binary(self) -> str:
        return shutil.which(self.argv[0]) or self.argv[0]

    def _get(self, name: str) -> str:
        return self._shown.get(name, "")


def read_manifests(directory: Path) -> dict[str, str]:
    """Map each manifest's name to its text, also while a restore holds it."""
    paths = [*directory.glob(f"{HELD}*"), *directory.glob("[!.]*")]
    files = (path for path in paths if path.is_file() and path.stat().st_size <= MAX_MANIFEST_BYTES)
    return {path.name.removeprefix(HELD): path.read_text("utf-8-sig", "replace") for path in files}


def find_services(manifest_dir: Path, pods: Mapping[str, Any], etcd_unit: str | None) -> dict[str, Service]:
    """Find this host's control plane programs.

    `pods` are the manifests, parsed. `etcd_unit` is None on a host that is not one of etcd's.
    """
    services: dict[str, Service] = {}
    for name, document in pods.items():
        for container in document["spec"]["containers"] if document["metadata"]["name"] != TOOLS_POD else ():
            program = os.path.basename((container.get("command") or [""])[0])
            if program in services:
                raise NpuopsError(f"Both {services[program]} and {name} run {program}", "Move the spare one away.")
            if program in PROGRAMS and (etcd_unit or program != ETCD):
                services[program] = Pod(program, manifest_dir / name, document, container)
    for program in PROGRAMS if systemd.is_running() else ():
        unit_name = etcd_unit if program == ETCD else program
        if unit_name and program not in services:
            unit = Unit(program, unit_name)
            if unit.exists and (unit.in_use or program == ETCD):
                services[program] = unit
    return services


def wait_for(service: Service, is_up: Callable[[], bool], since: float, timeout: float) -> None:
    """Wait for a program that was released at `since`. Fail as soon as it ends."""
    last_words = None

    def has_ended() -> bool:
        nonlocal last_words
        last_words = service.last_words(since)
        return last_words is not None

    if not within(min(timeout, _KUBELET_SECONDS), lambda: service.processes() or has_ended()):
        service.nudge()
    if last_words is None and not within(timeout, lambda: is_up() or has_ended()):
        raise NpuopsError(f"{service.program} does not serve after {timeout:g} s", f"Read the log of {service}.")
    if last_words is not None:
        raise NpuopsError(f"{service.program} exited. {' '.join(last_words[-2:])}", f"Repair {service}.")


def ensure_running(service: Service) -> None:
    """Wait for a released program's process. A kubelet can lose its pod, or hold it back for minutes after crashes."""
    if not within(_KUBELET_SECONDS, service.processes):
        service.nudge()
        if not within(_KUBELET_SECONDS, service.processes):
            raise NpuopsError(f"{service.program} has not started", f"Read the log of {service}.")


def _expanded(pattern: str, text: str, variables: Mapping[str, str], missing: str | None = None) -> str:
    return re.sub(pattern, lambda match: variables.get(match[1], match[0] if missing is None else missing), text)
