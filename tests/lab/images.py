"""Container images made from the downloaded programs, since the lab reaches no registry."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from tests.lab import downloads, host
from tests.lab.spec import Spec
from tests.lab.waiting import wait_for

REPOSITORY = "lab.invalid"
PAUSE = f"{REPOSITORY}/pause:1"
BUSYBOX = f"{REPOSITORY}/busybox:1"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


def etcd_tag(spec: Spec) -> str:
    return f"{spec.etcd_version}-0"


def preload(spec: Spec, containerd_root: Path) -> None:
    """Give a node an image store. It is built once and hard-linked, which saves each node an import of 300 MB."""
    key = ("images", downloads.KUBERNETES[spec.version], f"etcd {spec.etcd_version}")
    store = downloads.cached(key, lambda directory: _build_store(spec, directory)) / "root"
    containerd_root.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "--archive", "--link", store, containerd_root], check=True)
    # Only the databases are ever written in place.
    for database in store.glob("*/*.db"):
        copy = containerd_root / database.relative_to(store)
        copy.unlink()
        shutil.copy(database, copy)


def _build_store(spec: Spec, directory: Path) -> None:
    programs = host.tools() / "usr/bin"
    # A relative path, as a socket's may not be long.
    ctr: list[str | Path] = [programs / "ctr", "--address=/proc/self/cwd/socket", "--namespace=k8s.io"]
    (directory / "config.toml").write_text(
        'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
        f'root = "{directory}/root"\nstate = "{directory}/state"\n[grpc]\naddress = "/proc/self/cwd/socket"\n'
    )
    daemon: list[str | Path] = ["unshare", "--mount", programs / "containerd", "--config=config.toml"]
    with subprocess.Popen(daemon, cwd=directory, stderr=subprocess.DEVNULL) as containerd:
        try:
            wait_for("containerd", (directory / "socket").exists, timeout=30)
            for image in _images(spec):
                subprocess.run(
                    [*ctr, "images", "import", "-"], cwd=directory, input=image, stdout=subprocess.DEVNULL, check=True
                )
        finally:
            containerd.terminate()


def _images(spec: Spec) -> Iterator[bytes]:
    busybox = host.tools() / "usr/bin/busybox"
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    shell = {f"bin/{applet}": busybox for applet in applets}
    yield _image([PAUSE, BUSYBOX], shell, ["sleep", "2147483647"])
    etcd = downloads.etcd(spec.etcd_version)
    yield _image([f"{REPOSITORY}/etcd:{etcd_tag(spec)}"], _with_libraries(etcd / "etcd", etcd / "etcdctl"))
    for name in CONTROL_PLANE:
        tag = f"{REPOSITORY}/{name}:v{downloads.KUBERNETES[spec.version]}"
        yield _image([tag], _with_libraries(downloads.kubernetes(spec.version) / name))


def _with_libraries(*programs: Path) -> dict[str, Path]:
    # Some programs need the loader though ldd calls them static, so the shell's libraries always come along.
    linked = subprocess.run(["ldd", "/bin/sh", *programs], capture_output=True, text=True, check=False).stdout
    libraries = {path.lstrip("/"): Path(path) for path in re.findall(r"(/\S+) \(0x", linked)}
    return {**libraries, **{f"usr/local/bin/{program.name}": program for program in programs}}


def _image(tags: list[str], files: Mapping[str, Path], command: list[str] | None = None) -> bytes:
    """Return an image of one layer, in the format of `docker save`."""
    layer = _tar(files)
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": [f"PATH={host.PATH}:/bin"], "Cmd": command},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return _tar({"layer.tar": layer, **documents})


def _tar(members: Mapping[str, Path | bytes]) -> bytes:
    """Return an archive of executable files, where a path that comes again is a hard link."""
    buffer = io.BytesIO()
    first_name: dict[Path, str] = {}
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, source in members.items():
            entry, content = tarfile.TarInfo(name), b""
            if isinstance(source, Path) and first_name.setdefault(source, name) != name:
                entry.type, entry.linkname = tarfile.LNKTYPE, first_name[source]
            else:
                content = source.read_bytes() if isinstance(source, Path) else source
            entry.mode, entry.size = 0o755, len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
