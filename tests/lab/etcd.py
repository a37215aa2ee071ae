"""A real etcd cluster on loopback, with TLS as kubeadm sets it up. It needs no root.

with Etcd("3.5.16", members=3) as etcd:
    etcd.store.fragment(megabytes=40)
    ansible.module("etcd_maintenance", etcd.access)
"""

import base64
import hashlib
import os
import random
import re
import subprocess
import tempfile
import textwrap
import threading
import urllib.error
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate, count
from pathlib import Path
from typing import Any

from tests.lab import downloads
from tests.lab.ansible import REPOSITORY
from tests.lab.api import Api
from tests.lab.apiserver import free_port
from tests.lab.host import Host
from tests.lab.relay import Relay
from tests.lab.waiting import wait_for

MIB = 1 << 20


def _base64(data: str | bytes) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def _keys_under(prefix: str) -> dict[str, str]:
    return {"key": _base64(prefix), "range_end": _base64(prefix.encode() + b"\xff")}


@dataclass(frozen=True)
class Store:
    """The keys behind one member, through a client that shares no code with the collection's."""

    api: Api

    def call(self, path: str, **body: object) -> Any:
        return self.api.request("POST", f"/v3/{path}", body)

    def put(self, key: str, value: str | bytes, timeout: float = 30) -> None:
        self.api.text("POST", "/v3/kv/put", {"key": _base64(key), "value": _base64(value)}, timeout)

    def delete(self, prefix: str) -> None:
        self.call("kv/deleterange", **_keys_under(prefix))

    def contents(self) -> dict[str, str]:
        """Every key, with its value's digest."""
        entries = self.call("kv/range", key="AA==", range_end="AA==").get("kvs", [])
        return {
            base64.b64decode(entry["key"]).decode(): hashlib.sha256(entry.get("value", "").encode()).hexdigest()
            for entry in entries
        }

    def revisions(self, prefix: str) -> dict[str, str]:
        """When each key was last written. For more data than 3.4's gateway sends in one reply, which is 4 MiB."""
        entries = self.call("kv/range", **_keys_under(prefix), keys_only=True)["kvs"]
        return {entry["key"]: entry["mod_revision"] for entry in entries}

    @property
    def status(self) -> Any:
        return self.call("maintenance/status")

    @property
    def size(self) -> int:
        return int(self.status["dbSize"])

    @property
    def revision(self) -> int:
        return int(self.call("kv/range", key="AA==")["header"]["revision"])

    @property
    def alarms(self) -> set[str]:
        return {alarm["alarm"] for alarm in self.call("maintenance/alarm", action="GET").get("alarms", [])}

    def remembers(self, revision: int) -> bool:
        try:
            self.call("kv/range", key="AA==", revision=revision)
        except urllib.error.HTTPError as error:
            if b"compacted" not in error.read():
                raise
            return False
        return True

    def load(self, prefix: str, megabytes: int) -> None:
        value = random.Random(prefix).randbytes(MIB)
        for number in range(megabytes):
            self.put(f"{prefix}{number:05}", value)

    def fragment(self, megabytes: int) -> None:
        """Leave free pages in the file, as the API server's compaction of deleted objects does."""
        self.load("/garbage/", megabytes)
        self.delete("/garbage/")
        self.call("kv/compaction", revision=self.revision, physical=True)
        # etcd counts pages as free only some commits later, which a cluster in use makes all the time.
        wait_for("the pages to be free", lambda: self._tick() >= megabytes * MIB * 0.9, interval=0.12)

    def fill(self, live: bool = False) -> None:
        """Write until NOSPACE: new keys if `live`, else one key's history."""
        value = random.Random(0).randbytes(MIB // 4)
        for number in count(self.revision):  # above the keys of any earlier call
            try:
                self.put(f"/filler/{number if live else 0}", value)
            except urllib.error.HTTPError as error:
                if b"space exceeded" not in error.read():
                    raise
                break
        wait_for("the alarm", lambda: "NOSPACE" in self.alarms)

    def _tick(self) -> int:
        self.put("/tick", "")
        status = self.status
        return int(status["dbSize"]) - int(status["dbSizeInUse"])


def store_of(master: Host) -> Store:
    """The etcd on a lab's master, for use within `lab.network()`."""
    files = (master.path(f"/etc/kubernetes/pki/etcd/{name}") for name in ("ca.crt", "peer.crt", "peer.key"))
    return Store(Api(f"https://{master.address}:2379", *files))


def restore_steps() -> list[str]:
    """The shell of each step of a restore, as docs/etcd.md gives it."""
    section = (REPOSITORY / "docs/etcd.md").read_text().partition("## Restore a snapshot by hand")[2]
    return [textwrap.dedent(block) for block in re.findall(r"```sh\n(.*?) *```", section, re.DOTALL)]


@dataclass
class Member:
    name: str
    url: str
    peer_url: str
    data_dir: Path
    store: Store
    log: Path
    relay: Relay | None = None
    peer_relay: Relay | None = None
    command: list[str] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def wait_until_serving(self) -> None:
        try:
            wait_for(self.name, lambda: self.store.revision, timeout=60, interval=0.05)
        except TimeoutError as error:
            raise TimeoutError(f"{error}. Its log ends:\n{self.log.read_text()[-2000:]}") from error

    @property
    def id(self) -> int:
        return int(self.store.status["header"]["member_id"])

    @property
    def defrags(self) -> int:
        """How many it has begun, by its own log."""
        return len(self.roles_at_defrags)

    @property
    def roles_at_defrags(self) -> list[str]:
        """Whether it was "leader" or "follower" when it began each defragmentation, by its own log."""
        parts = self.log.read_text().split('"msg":"defragmenting"')[:-1]
        return [re.findall(r"became (\S+) at term", before)[-1] for before in accumulate(parts)]


class Etcd:
    """`data_root` holds the members' data instead of `directory`. If `relayed`, each advertises relays to itself."""

    def __init__(
        self,
        version: str = "3.5.16",
        members: int = 3,
        *,
        quota: int = 0,
        tls: bool = True,
        flags: Sequence[str] = (),
        data_root: Path | None = None,
        relayed: bool = False,
    ) -> None:
        self.bin = downloads.etcd(version)
        self.members: list[Member] = []
        self._count = members
        self._scheme = "https" if tls else "http"
        self._flags = [f"--quota-backend-bytes={quota}", "--logger=zap", *flags]
        self._data_root = data_root
        self._relayed = relayed

    def __enter__(self) -> Etcd:
        with ExitStack() as stack:
            self._stack = stack
            self.directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="npuops-etcd-")))
            stack.callback(self.stop)
            self.ca_cert, _key = self.certificate("ca")
            self._server = self.certificate("server", "serverAuth,clientAuth")
            self._client = self.certificate("client", "clientAuth")
            self.members = [self._member(number) for number in range(1, self._count + 1)]
            for member in self.members:
                member.command = self._command(member)
            self.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start(self) -> None:
        for member in self.members:
            member.start()
        for member in self.members:
            member.wait_until_serving()

    def stop(self) -> None:
        for member in self.members:
            member.kill()

    @property
    def store(self) -> Store:
        return self.members[0].store

    @property
    def access(self) -> dict[str, Any]:
        """The module's arguments for this cluster: one endpoint, and a directory for snapshots."""
        files = dict(
            zip(("ca_cert", "client_cert", "client_key"), map(str, (self.ca_cert, *self._client)), strict=True)
        )
        return {"endpoints": [self.members[0].url], "snapshot_dir": str(self.directory / "snapshots"), **files}

    @property
    def snapshots(self) -> list[Path]:
        return sorted(self.directory.glob("snapshots/*"))

    @property
    def leader(self) -> Member:
        leader = int(self.store.status["leader"])
        return next(member for member in self.members if member.id == leader)

    @property
    def initial_cluster(self) -> str:
        return ",".join(f"{member.name}={member.peer_url}" for member in self.members)

    def etcdctl(self, *arguments: str) -> str:
        tls = [f"--cacert={self.ca_cert}", f"--cert={self._client[0]}", f"--key={self._client[1]}"]
        command = [str(self.bin / "etcdctl"), f"--endpoints={self.members[0].url}", "--command-timeout=600s", *tls]
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout

    def restore(self, snapshot: str) -> None:
        """Follow the docs."""
        step = restore_steps()[2]
        if not (self.bin / "etcdutl").exists():
            step = step.replace("etcdutl", "etcdctl").replace("--bump-revision 1000000000 --mark-compacted", "")
        self.stop()
        for member in self.members:
            own = {"DATA_DIR": str(member.data_dir), "NAME": member.name, "PEER_URL": member.peer_url}
            shared = {"SNAPSHOT": snapshot, "CLUSTER": self.initial_cluster, "PATH": f"{self.bin}:{os.defpath}"}
            with member.log.open("a") as log:
                subprocess.run(["sh", "-c", step], env={**own, **shared}, stdout=log, stderr=log, check=True)
        self.start()

    def set_quota(self, quota: int) -> None:
        # A clean stop would be slower, and a write that was acknowledged survives this one.
        self.stop()
        for member in self.members:
            member.command.append(f"--quota-backend-bytes={quota}")
        self.start()

    def lead_with(self, member: Member) -> None:
        self.leader.store.call("maintenance/transfer-leadership", targetID=str(member.id))

    def cut_off(self, member: Member) -> None:
        """Part a member of a relayed cluster from its peers, though not from its clients."""
        sender = f"X-Server-From: {member.id:x}".encode()
        for other in self.members:
            assert other.peer_relay
            other.peer_relay.silence = (lambda sent: True) if other is member else (lambda sent: sender in sent)

    def add_learner(self) -> Member:
        member = self._member(len(self.members) + 1)
        # etcd takes no new member until the others have been connected for some seconds.
        wait_for("a learner", lambda: self.store.call("cluster/member/add", peerURLs=[member.peer_url], isLearner=True))
        self.members.append(member)
        member.command = [*self._command(member), "--initial-cluster-state=existing"]
        member.start()
        wait_for("the learner's data", lambda: int(member.store.status["header"]["revision"]) >= self.store.revision)
        return member

    def certificate(self, name: str, usage: str = "") -> tuple[Path, Path]:
        """A certificate for 127.0.0.1 from the cluster's CA, or with no usage a CA."""
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        extensions = ["keyUsage=keyCertSign"]
        if usage:
            command += ["-CA", "ca.crt", "-CAkey", "ca.key"]
            extensions = ["basicConstraints=CA:FALSE", f"extendedKeyUsage={usage}", "subjectAltName=IP:127.0.0.1"]
        command += [word for extension in extensions for word in ("-addext", extension)]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)
        return self.directory / f"{name}.crt", self.directory / f"{name}.key"

    def _member(self, number: int) -> Member:
        name = f"etcd{number}"
        url, peer_url = f"{self._scheme}://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        store = Store(Api(url, self.ca_cert, *self._client))
        data_dir = (self._data_root or self.directory) / name
        member = Member(name, url, peer_url, data_dir, store, self.directory / f"{name}.log")
        if self._relayed:
            member.relay, member.peer_relay = (self._stack.enter_context(Relay(url)) for url in (url, peer_url))
            member.url, member.peer_url = member.relay.url, member.peer_relay.url
        return member

    def _command(self, member: Member) -> list[str]:
        tls = [
            f"--cert-file={self._server[0]}",
            f"--key-file={self._server[1]}",
            f"--trusted-ca-file={self.ca_cert}",
            "--client-cert-auth=true",
        ]
        return [
            os.fspath(self.bin / "etcd"),
            f"--name={member.name}",
            f"--data-dir={member.data_dir}",
            f"--listen-client-urls={member.store.api.url}",
            f"--advertise-client-urls={member.url}",
            f"--listen-peer-urls={member.peer_relay.target if member.peer_relay else member.peer_url}",
            f"--initial-advertise-peer-urls={member.peer_url}",
            f"--initial-cluster={self.initial_cluster}",
            *(tls if self._scheme == "https" else []),
            *self._flags,
        ]


class Writers:
    """While entered, one client a member writes new keys, and notes each one that is acknowledged."""

    def __init__(self, members: Iterable[Member]) -> None:
        self.acknowledged: set[str] = set()
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=(member,)) for member in members]

    def __enter__(self) -> Writers:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _write(self, member: Member) -> None:
        for number in count():
            if self._stop.wait(0.02):
                return
            key = f"/written/{member.name}/{number}"
            try:
                # Raft drops proposals during a change of leader, and says nothing.
                member.store.put(key, "x", timeout=0.5)
            except OSError:
                continue
            self.acknowledged.add(key)
