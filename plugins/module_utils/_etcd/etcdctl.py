"""Take a snapshot with the member's own etcdctl, which is three times as fast as the JSON gateway."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .._host.errors import NpuopsError
from .cluster import Cluster
from .survey import Member
from .tools import Tool, directory_of, open_tool

# etcdctl writes to a name with this ending, and takes the ending off when it has finished.
UNFINISHED = ".part"
SILENCE_TIMEOUT = 60.0
_BLOCK_BYTES = 1 << 20
_POLL_SECONDS = 0.02


@contextmanager
def own_etcdctl(cluster: Cluster, member: Member) -> Iterator[Tool | None]:
    """Give the etcdctl beside the member's binary. None if the member is on another host, or has none to trust."""
    here = (local.process for local in cluster.on_this_host if set(local.client_urls) & set(member.client_urls))
    with open_tool(next(map(directory_of, filter(None, here)), ""), "etcdctl") as tool:
        # Any user of the host can start a program named etcd, and we run as root.
        yield tool if tool and os.fstat(tool.descriptor).st_uid in (0, os.geteuid()) else None


def start_saving(tool: Tool, cluster: Cluster, source: Member, path: str) -> subprocess.Popen[str]:
    files = (cluster.access.ca_cert, cluster.access.client_cert, cluster.access.client_key)
    # Not the gateway's address, which may be a port that takes no gRPC.
    url = source.url if source.url in source.client_urls else source.client_urls[0]
    tls = [f"--{flag}={name}" for flag, name in zip(("cacert", "cert", "key"), files) if name and "https:" in url]
    return tool.start(f"--endpoints={url}", *tls, "snapshot", "save", path)


def save_into(tool: Tool, cluster: Cluster, source: Member, file: IO[bytes], path: Path) -> Generator[bytes]:
    """Let etcdctl fill `file`, which is open at `path`, and yield the bytes as they arrive. Closing this ends it."""
    with start_saving(tool, cluster, source, str(path).removesuffix(UNFINISHED)) as saving:
        try:
            heard = time.monotonic()
            while True:
                has_ended = saving.poll() is not None  # asked first, so that its last bytes are read
                if block := file.read(_BLOCK_BYTES):
                    yield block
                    heard = time.monotonic()
                elif has_ended:
                    tool.finish(saving)
                    return
                elif time.monotonic() - heard > SILENCE_TIMEOUT:
                    raise NpuopsError(f"It sent nothing for {SILENCE_TIMEOUT:g} s", "Read its log, and run again.")
                else:
                    time.sleep(_POLL_SECONDS)
        finally:
            saving.kill()
