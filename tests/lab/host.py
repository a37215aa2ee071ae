"""A small virtual host: a root directory and namespaces of its own, whose first process keeps its services running.

It sees the machine's /usr, read through an overlay, and its /dev. Everything else is private.
"""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.lab import cgroups, downloads
from tests.lab.spec import LabError
from tests.lab.waiting import wait_for

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
PACKAGES = (
    *("containerd", "runc", "containernetworking-plugins", "iptables", "busybox-static"),
    *("haproxy", "openssh-server", "sudo", "procps"),
)


def tools() -> Path:
    """Return the root of the Debian packages that hosts have beyond the machine's own."""
    return downloads.debian(downloads.machine_suite(), *PACKAGES, dependencies="missing")


@dataclass(frozen=True)
class Host:
    directory: Path
    address: str = ""

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def pid(self) -> int:
        return int((self.directory / "pid").read_text())

    def path(self, path: str) -> Path:
        """Return where the machine finds one of the host's files, to read or write it."""
        return Path(f"/proc/{self.pid}/root{path}")

    def command(self, *argv: str | Path) -> list[str]:
        """Return the command line that runs a program on the host, as root."""
        env = [f"PATH={PATH}", "HOME=/root", "KUBECONFIG=/etc/kubernetes/admin.conf"]
        return ["nsenter", f"--target={self.pid}", "--all", "env", "-i", *env, *map(str, argv)]

    def run(self, *argv: str | Path, stdin: str = "", check: bool = True) -> str:
        """Run a program on the host, as root, and return what it printed."""
        done = subprocess.run(self.command(*argv), input=stdin, capture_output=True, text=True, check=False)
        if check and done.returncode:
            raise LabError(f"{self.name}: {shlex.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def processes(self, program: str) -> dict[int, list[str]]:
        """Map the host's own id of each process of a program to its command line."""
        found = {}
        for entry in self.path("/proc").glob("[0-9]*"):
            with suppress(FileNotFoundError, ProcessLookupError):
                argv = (entry / "cmdline").read_text().split("\0")[:-1]
                if argv and Path(argv[0]).name == program:
                    found[int(entry.name)] = argv
        return found

    @contextmanager
    def network(self) -> Iterator[None]:
        """Put this thread, with the threads and programs that it starts meanwhile, on the host's network."""
        with open("/proc/thread-self/ns/net") as before, open(f"/proc/{self.pid}/ns/net") as inside:
            os.setns(inside)
            try:
                yield
            finally:
                os.setns(before)

    def install(self, files: Mapping[str, str], mode: int = 0o644) -> None:
        """Write files before the host starts."""
        for name, content in files.items():
            path = self.directory / f"root{name}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
            path.chmod(mode)

    def start(self, mounts: Mapping[str, Path], services: Mapping[str, str], lifeline: int, lock: int) -> None:
        """Boot with these bind mounts and services. The host runs until `lifeline` ends, and holds `lock` so long."""
        root = self.directory / "root"
        for name in ("usr", "proc", "sys", "dev", "run", "root", "tmp", "var/tmp", "var/log", "etc", "old"):
            (root / name).mkdir(parents=True, exist_ok=True)
        for name in ("tmp", "var/tmp"):
            (root / name).chmod(0o1777)
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        (root / "var/run").symlink_to("/run")
        for name in ("upper", "work", "local/bin"):
            (self.directory / name).mkdir(parents=True, exist_ok=True)
        (self.directory / "tools").symlink_to(tools())
        shutil.copytree("/etc/alternatives", root / "etc/alternatives", symlinks=True)

        groups = cgroups.create(f"npuops-{self.directory.parent.name}-{self.name}")
        (self.directory / "cgroups").write_text("".join(f"{group}\n" for group in groups))
        (self.directory / "init").write_text(self._init(mounts, services))
        launch = """
            while read -r group; do echo $$ > "$group/cgroup.procs"; done < cgroups
            exec unshare --net --mount --uts --ipc --cgroup --pid --fork bash -e init
        """
        with (self.directory / "init.log").open("w") as log:
            process = subprocess.Popen(
                ["setsid", "--fork", "sh", "-ec", launch],
                cwd=self.directory,
                env={"PATH": PATH},
                stdin=lifeline,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
            )
        process.wait()
        wait_for(f"{self.name} to boot", self._booted, timeout=30, interval=0.02)

    def stop(self) -> None:
        """End every process on the host, which works on a crashed or half-started one too."""
        with suppress(FileNotFoundError, ProcessLookupError):
            # After a crash the number may belong to a stranger.
            if self.path("/").samefile(self.directory / "root"):
                os.kill(self.pid, signal.SIGKILL)
        with suppress(FileNotFoundError):
            for group in (self.directory / "cgroups").read_text().splitlines():
                cgroups.remove(Path(group))

    def _booted(self) -> bool:
        log = (self.directory / "init.log").read_text()
        if "boot failed" in log:
            raise LabError(f"{self.name} did not boot:\n{log}")
        return "booted" in log

    def _init(self, mounts: Mapping[str, Path], services: Mapping[str, str]) -> str:
        binds = "\n".join(
            shlex.join(["mount", "--bind", *(["--mkdir"] if source.is_dir() else []), str(source), f"root{target}"])
            for target, source in mounts.items()
        )
        loops = "\n".join(
            f"while :; do {command}; sleep 1; done < /dev/null &> /var/log/{name}.log &"
            for name, command in services.items()
        )
        return f"""
            trap 'echo boot failed' ERR
            # This is still the machine's /proc, so the id is the one that the machine uses.
            read -r pid _ < /proc/self/stat
            echo $pid > pid
            hostname {self.name}
            ip link set lo up
            mount --bind root root
            mount -t overlay -o lowerdir=tools/usr:/usr,upperdir=upper,workdir=work overlay root/usr
            mount --bind local root/usr/local
            mount -t proc proc root/proc
            mount -t tmpfs -o mode=755 tmpfs root/run
            mount --rbind /dev root/dev
            mount -t sysfs sysfs root/sys
            {binds}
            cd root
            pivot_root . old
            cd /
            umount --lazy /old
            mount --make-rshared /
            {cgroups.mount_script()}
            mkdir /run/sshd
            trap - ERR
            set +e
            {loops}
            echo booted
            cat
        """
