"""A restore's steps on one host. The controller runs each on every host before the next, and each may be repeated.

The journal lists the restores that have stopped this host and not finished, oldest first.
"""

from __future__ import annotations

import base64
import json
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from .._host.errors import NpuopsError
from .._host.files import locked, remove, write_durably
from .._host.kubelet import find_kubelet
from .._host.probes import api_server_ready, readyz_url
from .._host.process import find_processes
from .bolt import Database
from .cluster import Cluster
from .disk import read_disk
from .gateway import Refused, RequestFailed, encode
from .generations import Generation, unused
from .keys import ENCRYPTION, fingerprints, write_key
from .local import LocalMember, member_of, split_urls
from .lock import PATIENCE, Lock
from .maintenance import Maintenance, Options
from .outcome import Outcome
from .plan import Policy
from .retention import KEEP
from .services import API_SERVER, ETCD, TOOLS_POD, Pod, Service, ensure_running, find_services, wait_for
from .tools import Tool, open_tool, release, version_in

Reply = dict[str, Any]
T = TypeVar("T")

FORMAT = 1
_STEADY_SECONDS = 1


class Restore:
    def __init__(self, request: Mapping[str, Any]) -> None:
        self._request = request
        self._id = request.get("id", "")
        self._journal = Path(request["state_dir"], "restore.json")
        self._manifest_dir = Path(request["manifest_dir"])
        self._services = find_services(self._manifest_dir, request["pods"], request["etcd_unit"])
        self._etcd = self._services.get(ETCD)

    def read(self) -> Reply:
        """Return what the plan needs to know. Nothing is changed."""
        api = self._services.get(API_SERVER)
        if self._request["etcd_unit"] and not self._etcd:
            raise NpuopsError(
                f"It has neither a static pod of etcd in {self._manifest_dir} nor a unit {self._request['etcd_unit']}",
                "Put its manifest back, name its unit in etcd_restore_unit, or correct the inventory's group `etcd`.",
            )
        if not api and find_processes(API_SERVER):
            raise NpuopsError("Its API server is neither a static pod nor a unit", "Stop it, and run again.")
        if any(isinstance(service, Pod) for service in self._services.values()) and not find_kubelet():
            raise NpuopsError("No kubelet runs, so its static pods could not start again", "Start the kubelet.")
        reply: Reply = {
            "journal": self._read_journal(),
            "held": any(service.held for service in self._services.values()),
            "missing_keys": list(self._missing_keys().values()),
            "member": self._read_member(self._etcd) if self._etcd else None,
        }
        if api:
            names = re.findall(rb"""\bname["']? *: *["']?([^\s"',}]+)""", self._content(api, ENCRYPTION))
            reply["api"] = {
                "serves": self._api_serves(),
                "authorities": fingerprints([self._content(api, "client-ca-file")]),
                "encryption_keys": [name.decode() for name in names],
            }
        return reply

    def prepare(self) -> Reply:
        """Build the member's new data beside the old, while the cluster still runs."""
        for name, path in self._missing_keys().items():
            write_key(Path(path), self._request["keys"][name])
        if self._etcd:
            with self._locked():
                self._stage(self._etcd)
        return {}

    def _stage(self, etcd: Service) -> None:
        data, *wal = generations = self._generations(self._id)
        for generation in generations:
            for leftover in unused(generation.live):
                shutil.rmtree(leftover)
                with suppress(OSError):
                    leftover.parent.rmdir()
            if not generation.live.parent.exists():
                generation.live.parent.parent.mkdir(parents=True, exist_ok=True)
                generation.live.parent.mkdir(0o700)
                os.chown(generation.live.parent, *etcd.owner or (0, 0))
            generation.work.mkdir(0o700)
        with self._tool(etcd, may_start=True) as tool:
            self._restore(_present(tool), data, wal)
        for generation in generations:
            parent = generation.live.parent.stat()
            for path in (generation.new, *generation.new.rglob("*")):
                os.chown(path, *etcd.owner or (parent.st_uid, parent.st_gid))
                handle = os.open(path, os.O_RDONLY)
                os.fsync(handle)
                os.close(handle)

    def stop(self) -> Reply:
        entry = {key: self._request[key] for key in ("id", "sha256", "revision")}
        with self._locked():
            write_durably(self._journal, json.dumps({"format": FORMAT, "restores": [*self._request["pending"], entry]}))
        return self.halt()

    def halt(self) -> Reply:
        with self._turn():
            for service in self._services.values():
                service.hold()
            # etcd is slow to end while it has clients.
            for service in sorted(self._services.values(), key=lambda service: service is self._etcd):
                service.wait_until_stopped()
        return {}

    def swap(self) -> Reply:
        with self._turn():
            self._put_back(self._request["pending"])
            for generation in self._generations(self._id):
                generation.swap()
        return {}

    def put_back(self) -> Reply:
        with self._turn():
            self._put_back(self._read_journal())
        return {}

    def start(self) -> Reply:
        """Start the member. It cannot serve before the others have started too."""
        etcd = _present(self._etcd)
        with self._turn():
            etcd.release()
        since = time.time()

        def is_steady() -> bool:
            processes = etcd.processes()
            time.sleep(_STEADY_SECONDS if processes else 0)
            return any(process.alive for process in processes)

        wait_for(etcd, is_steady, since, self._request["timeout"])
        return {"since": since}

    def prove(self) -> Reply:
        """Wait until the member serves a linearizable read at the restored revision."""
        cluster = self._cluster()

        def serves() -> bool:
            with suppress(RequestFailed):
                header = cluster.call("kv/range", {"key": encode("/npuops/probe")})["header"]
                return int(header["revision"]) >= int(self._request["least_revision"])
            return False

        wait_for(_present(self._etcd), serves, self._request["since"], self._request["timeout"])
        return {}

    def write(self) -> Reply:
        """Prove a write. A snapshot of a full etcd is restored full, and no API server starts on that."""
        cluster = self._cluster()
        try:
            cluster.prove_write()
        except Refused as error:
            if "space exceeded" not in error.cause:
                raise
            cluster.survey_until(lambda survey: survey.has_alarm("NOSPACE"), 5)
            snapshots = os.path.join(self._request["state_dir"], "snapshots")
            options = Options(Policy("nospace", False, 0, 0), snapshots, KEEP, self._request["timeout"], 0, {}, True)
            Maintenance(cluster, options, Outcome(False)).run()
            cluster.prove_write()
        return {}

    def open(self) -> Reply:
        """Start the API server and wait for it. Its clients follow, as they exit without it and are then held back."""
        api = self._services.get(API_SERVER)
        try:
            if api:
                with self._turn():
                    api.release()
                if self._request["wait"]:
                    wait_for(api, self._api_serves, time.time(), self._request["timeout"])
        finally:
            with self._turn():
                for client in self._clients:
                    client.release()
        return {}

    @property
    def _clients(self) -> list[Service]:
        return [service for name, service in self._services.items() if name not in (ETCD, API_SERVER)]

    def finish(self) -> Reply:
        remove(self._manifest_dir / f"{TOOLS_POD}.yaml")
        is_ours = any(entry["id"] == self._id for entry in self._read_journal())
        if is_ours and not any(service.held for service in self._services.values()):
            # Checked here and not in `open`, because the old data would not bring them back either.
            for client in self._clients if self._api_serves() else ():
                ensure_running(client)
            remove(self._journal)
        for generation in self._generations(self._id):
            generation.discard()
        kept = [str(one.work) for one in self._generations(self._id) if any(one.old.glob("*"))]
        return {"kept": kept, "unfinished": self._journal.exists()}

    def _read_member(self, etcd: Service) -> Reply:
        flags, version = etcd.flags, etcd.version
        with self._tool(etcd, may_start=False) as tool:
            version = version_in(tool.run("version")) if tool else version
        is_off = "config-file" in flags and release(version) == (3, 4)
        if flags.get("enable-grpc-gateway", str(not is_off)).lower() == "false":
            raise NpuopsError(
                f"The JSON gateway is off in {etcd}, so a restore could not be proven",
                "Set 'enable-grpc-gateway: true' in etcd's config file, or --enable-grpc-gateway=true.",
            )
        if flags.get("force-new-cluster", "").lower() in ("true", "1"):
            raise NpuopsError(f"With --force-new-cluster, {etcd} would leave the other members", "Remove that flag.")
        if "$(" in flags.get("name", ""):
            raise NpuopsError(f"The member's --name in {etcd} is a variable", "Write the name itself there.")
        data = self._generations("")[0].live
        # What each way back would bring: that of an interrupted restore, or with no ID the data that is there.
        olds = {entry["id"]: self._generations(entry["id"])[0].old for entry in self._read_journal()}
        upload = Path(self._request["upload"])
        return {
            "name": flags.get("name", "default"),
            "peer_urls": split_urls(flags.get("initial-advertise-peer-urls", "")),
            "runs_as": str(etcd),
            "is_pod": isinstance(etcd, Pod),
            "version": version,
            "tool": tool.name if tool else None,
            "data_dir": str(data.parent),
            "has_data": {key: (path / "snap/db").exists() for key, path in {**olds, "": data}.items() if path.exists()},
            "authorities": fingerprints([self._content(etcd, "trusted-ca-file")]),
            "disks": {
                str(data.parent): _room(data.parent, unused(data)),
                str(upload.parent): _room(upload, [upload.parent]),
            },
            "live": self._read_cluster(),
        }

    def _read_cluster(self) -> Reply | None:
        """Return what etcd says of itself, or None if this member does not answer."""
        if self._missing_keys() and not (self._etcd and self._etcd.processes()):
            return None
        try:
            cluster = self._cluster()
            survey = cluster.survey()
        except NpuopsError as error:
            if isinstance(error, RequestFailed) or "learner" in error.cause or self._missing_keys():
                return None
            raise
        here = cluster.local(survey)
        if here and here.healthy:
            with suppress(RequestFailed):
                Lock(cluster, "restore", "", wait=0).wait_for_turn()
        return {
            "cluster_id": f"{survey.cluster_id:x}",
            "revision": survey.revision,
            "serves": bool(here and here.healthy),
            "members": {member.name: member.peer_urls for member in survey.voters},
            "answering": [member.name for member in survey.members if member.url],
        }

    @contextmanager
    def _tool(self, etcd: Service, may_start: bool) -> Iterator[Tool | None]:
        # A member that keeps crashing can end before its image is open.
        for _attempt in range(2):
            with etcd.tools(may_start) as directory, open_tool(directory or "", "etcdutl", "etcdctl") as tool:
                if tool or directory is None:
                    _check_release(tool, etcd)
                    yield tool
                    return
        raise NpuopsError(f"There is no etcdutl or etcdctl beside the binary of {etcd}", "Put its release's there.")

    def _restore(self, tool: Tool, data: Generation, wal: Sequence[Generation]) -> None:
        request, name = self._request, _present(self._etcd).flags.get("name", "default")
        members = ",".join(f"{member}={url}" for member, urls in request["members"].items() for url in urls)
        flags = [
            f"--data-dir={data.staging}",
            *(f"--wal-dir={generation.new}" for generation in wal),
            f"--name={name}",
            f"--initial-advertise-peer-urls={','.join(request['members'][name])}",
            f"--initial-cluster={members}",
            # A new cluster ID, so that a member with other data is turned away.
            f"--initial-cluster-token=npuops-{self._id}",
        ]
        can_bump = "--bump-revision" in tool.run("snapshot", "restore", "--help")
        if can_bump:
            flags += [f"--bump-revision={request['revision'] - request['last_write']}", "--mark-compacted"]
        tool.run("snapshot", "restore", request["upload"], *flags)
        if not can_bump:
            with open(data.new / "snap/db", "r+b") as file:
                Database(file).bump(request["revision"])

    def _put_back(self, restores: Sequence[Mapping[str, Any]]) -> None:
        moves = [one for entry in reversed(restores) for one in self._generations(entry["id"])]
        # A kubelet that was about to restart the member can still do so after it was stopped.
        if self._etcd and self._etcd.held and self._etcd.processes():
            self._etcd.hold()
            self._etcd.wait_until_stopped()
        for generation in moves:
            generation.put_back()

    def _generations(self, restore: str) -> list[Generation]:
        if not self._etcd:
            return []
        data = Path(self._cluster_member().data_dir, "member")
        wal = Path(self._etcd.locate(self._etcd.flags["wal-dir"])) if self._etcd.flags.get("wal-dir") else data
        return [Generation.of(live, restore) for live in ([data] if wal.is_relative_to(data) else [data, wal])]

    def _cluster_member(self) -> LocalMember:
        etcd = _present(self._etcd)
        return member_of(etcd.flags, etcd.locate, False)

    def _cluster(self) -> Cluster:
        member = self._cluster_member()
        return Cluster(member.access, [member])

    def _api_serves(self) -> bool:
        return any(api_server_ready(readyz_url(one.flags), one) for one in find_processes(API_SERVER))

    def _missing_keys(self) -> dict[str, str]:
        """Map each of the backup's files that this host lacks to its place here."""
        places: dict[str, str] = {}
        for service in self._services.values():
            for name in self._request["keys"]:
                with suppress(NpuopsError):  # this program does not see it
                    places.setdefault(name, service.locate(name))
        return {name: path for name, path in places.items() if not os.path.lexists(path)}

    def _content(self, service: Service, flag: str) -> bytes:
        """Return the file that a flag names, as it will be once the backup's keys are back."""
        name = service.flags.get(flag)
        if name in self._missing_keys():
            return base64.b64decode(self._request["keys"][name]["content"])
        return Path(service.locate(name)).read_bytes() if name else b""

    def _read_journal(self) -> list[Any]:
        if not self._journal.exists():
            return []
        with suppress(ValueError, LookupError, TypeError):
            journal = json.loads(self._journal.read_bytes())
            if journal["format"] == FORMAT:
                return list(journal["restores"])
        raise NpuopsError(
            f"{self._journal} is damaged, or from a later release of npuops.cluster",
            "Use that release, or move it away.",
        )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Lock the state directory. The last step of a killed run may still be running."""
        self._journal.parent.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self._journal.parent, PATIENCE):
            yield

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._locked():
            if any(entry["id"] != self._id for entry in self._read_journal()[-1:]):
                raise NpuopsError("Another restore has taken this host over", "Let it finish.")
            yield


def _present(value: T | None) -> T:
    """Return a value that every host with a member of etcd has."""
    if value is None:
        raise AssertionError("this host has no member of etcd")
    return value


def _check_release(tool: Tool | None, etcd: Service) -> None:
    version = version_in(tool.run("version")) if tool else etcd.version
    if tool and etcd.version and not isinstance(etcd, Pod) and release(version) != release(etcd.version):
        raise NpuopsError(f"The {tool.name} beside etcd {etcd.version} is {version}", "Put its release's there.")


def _room(path: Path, leftovers: Sequence[Path]) -> Reply:
    """Describe a disk, counting as free what an interrupted restore left there."""
    disk = read_disk(str(path))
    freed = sum(file.stat().st_size for directory in leftovers for file in directory.rglob("*"))
    return {**asdict(disk), "free": disk.free + freed}
