"""The real programs that tests run, fetched once into a cache and never installed on the machine.

Every function returns a finished directory and may be called from several processes at once.
"""

import asyncio
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import rattler

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "npuops-lab"
OWN_PYTHON = Path(sys.executable).resolve()

KUBERNETES = {
    "1.17": "1.17.5",
    # The kubelet of 1.20.3 takes over a minute to start its first static pod.
    "1.20": "1.20.1",
    "1.25": "1.25.3",
    "1.30": "1.30.3",
    "1.33": "1.33.4",
    "1.34": "1.34.3",
}
# Where conda-forge has no kubectl of the same version.
_KUBECTL = {"1.20.1": "1.20.3"}


def kubernetes(minor: str) -> Path:
    """Return the directory with kubeadm, kubelet, kubectl and the control plane of a version such as "1.34"."""
    version = KUBERNETES[minor]
    client = _KUBECTL.get(version, version)
    return conda(f"kubernetes-server=={version}", f"kubernetes-node=={version}", f"kubernetes-client=={client}") / "bin"


def etcd(version: str) -> Path:
    """Return the directory with etcd, etcdctl and, from 3.5, etcdutl."""
    if version.startswith("3.4."):
        return conda(f"etcd=={version}") / "bin"
    # The pattern admits Debian's own revisions, which replace each other on the mirrors.
    return debian("trixie", f"etcd-server={version}-*", f"etcd-client={version}-*") / "usr/bin"


def python(minor: str) -> Path:
    """Return an interpreter, such as "3.9", that has the standard library alone."""
    return conda(f"python={minor}") / "bin/python"


def pins(group: str) -> list[str]:
    """Return one of pyproject.toml's dependency groups, as pinned."""
    return (Path(__file__).parents[1] / f"pins/{group}.txt").read_text().split()


def virtualenv(*requirements: str, interpreter: Path = OWN_PYTHON) -> Path:
    """Return the bin directory of an environment with these Python packages."""

    def install(directory: Path) -> None:
        _run(interpreter, "-m", "venv", directory)
        _run(directory / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *requirements)

    digest = hashlib.sha256(repr((interpreter, requirements)).encode()).hexdigest()[:8]
    return cached(("virtualenv", digest), install) / "bin"


def before(version: tuple[int, int]) -> str:
    """Return the release before this one, such as "3.9" for (3, 10)."""
    return f"{version[0]}.{version[1] - 1}"


def conda(*specs: str) -> Path:
    """Return a prefix with these conda-forge packages and what they need."""

    async def install(prefix: Path) -> None:
        packages = CACHE / "conda-packages"
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=packages / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=packages, show_progress=False)

    return cached(specs, lambda prefix: asyncio.run(install(prefix)))


def debian(suite: str, *packages: str, dependencies: Literal["none", "missing", "all"] = "none") -> Path:
    """Return a root with these packages of a Debian suite unpacked in it. No maintainer script runs.

    Of their dependencies it holds "none", those "missing" from this machine, or "all", which makes a chroot.
    """

    def unpack(root: Path) -> None:
        archives = root / "archives"
        (archives / "partial").mkdir(parents=True)
        apt = [
            "apt-get",
            f"--config-file={_apt_state(suite) / 'apt.conf'}",
            "-qq",
            f"-oDir::Cache::Archives={archives}",
        ]
        if dependencies == "all":
            apt.append("-oDir::State::status=/dev/null")
        if dependencies == "none":
            _run(*apt, "download", *packages, cwd=archives)
        else:
            _run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        # Debian's /bin, /sbin and /lib are links into /usr, though older packages still name them.
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for archive in archives.glob("*.deb"):
            files = _run("dpkg-deb", "--fsys-tarfile", archive)
            subprocess.run(["tar", "-xp", "--keep-directory-symlink", "-C", root], input=files, check=True)
        shutil.rmtree(archives)

    return cached((*packages, suite, f"(dependencies: {dependencies})"), unpack)


def machine_suite() -> str:
    return platform.freedesktop_os_release()["VERSION_CODENAME"]


def cached(key: tuple[str, ...], fill: Callable[[Path], object]) -> Path:
    """Return the cache's directory for `key`, which `fill` is given, empty, the first time."""
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:10]
    directory = CACHE / f"{key[0].partition('=')[0]}-{digest}"
    finished = directory.with_name(directory.name + ".done")
    CACHE.mkdir(parents=True, exist_ok=True)
    with directory.with_name(directory.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"lab: caching {' '.join(key)}", file=sys.stderr, flush=True)
            # Filled in place, since a conda prefix cannot be moved.
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            finished.touch()
    return directory


def _apt_state(suite: str) -> Path:
    """Return fresh package lists of one suite, from the mirror that this machine uses."""
    mirror = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)").decode()
    uri = next(line.split()[0] for line in mirror.splitlines() if line.split()[1] == machine_suite())

    def configure(state: Path) -> None:
        (state / "lists/partial").mkdir(parents=True)
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (state / "sources.list").write_text(f"deb [signed-by={keyring}] {uri} {suite} main\n")
        (state / "apt.conf").write_text(
            f'Dir::Etc::SourceList "{state}/sources.list"; Dir::Etc::SourceParts "/dev/null";\n'
            f'Dir::State::Lists "{state}/lists"; Dir::Cache "{state}";\n'
            'APT::Sandbox::User "root"; Debug::NoLocking "true"; Acquire::Retries "3";\n'
            # The machine's hooks would tidy its own archive directory.
            "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
        )

    state = cached((f"apt-{suite}", uri), configure)
    _run("flock", state / "apt.conf", "apt-get", f"--config-file={state / 'apt.conf'}", "-qq", "update")
    return state


def _run(*command: str | Path, cwd: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout
