"""A real HTCondor pool, in a network namespace that has loopback and nothing else.

Each host is Debian's package in a chroot of its own, with the stock configuration, daemons started by root, token
security and jobs owned by a plain user. Its /sys is an empty directory that tests fill with a stand-in layout.
"""

import json
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.lab import downloads
from tests.lab.ansible import Controller
from tests.lab.waiting import wait_for

SUITES = {"23.9": "trixie", "25": "forky"}
TOOLS = ("base-files", "bash", "coreutils", "dash", "grep", "sed", "python3")
MANAGER = "manager"
USER, USER_ID = "alice", 1500
CONFIG_DIR = "/etc/condor/config.d"

# What running in a chroot calls for. Nothing here bears on scheduling.
BASE_CONFIG = """\
CONDOR_HOST = manager.pool.test
NETWORK_INTERFACE = {address}
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
SEC_USE_FAMILY_SESSION = false
DAEMON_LIST = MASTER {daemons}
UID_DOMAIN = pool.test
FILESYSTEM_DOMAIN = pool.test
TRUST_DOMAIN = pool.test
ENABLE_KERNEL_TUNING = false
DISCARD_SESSION_KEYRING_ON_STARTUP = false
RUNBENCHMARKS = false
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
SINGULARITY =
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
"""
# For tests that would otherwise spend their time waiting for a match or a restart.
QUICK = {
    "NEGOTIATOR_INTERVAL": 2,
    "NEGOTIATOR_CYCLE_DELAY": 1,
    "NEGOTIATOR_MIN_INTERVAL": 1,
    "SCHEDD_MIN_INTERVAL": 1,
    "MASTER_BACKOFF_CONSTANT": 1,
    "MASTER_BACKOFF_CEILING": 1,
}

# The shell is PID 1, and ends the host when its standard input closes.
BOOT = """
set -e
mount -t overlay overlay -o lowerdir="$IMAGE",upperdir="$HOST/upper",workdir="$HOST/work" "$HOST/root"
cd "$HOST/root"
mkdir -p "./$POOL"
mount --bind "$POOL" "./$POOL"
mount --bind "$HOST/sys" sys
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
for device in null zero random urandom; do touch dev/$device; mount --bind /dev/$device dev/$device; done
echo "$NAME.pool.test" > /proc/sys/kernel/hostname
exec env -i PATH=/usr/sbin:/usr/bin chroot . bash -ec '
    install -d -o condor -g condor /var/{run,lock,log,spool}/condor /var/lib/condor/execute
    (umask 077; condor_token_create -identity condor@pool.test > /etc/condor/tokens.d/pool)
    condor_master -f &
    echo up
    read'
"""


def image(version: str) -> Path:
    return downloads.debian(SUITES[version], f"condor={version}.*", *TOOLS, dependencies="all")


@dataclass(frozen=True)
class Host:
    name: str
    directory: Path
    pid: int

    @property
    def sysfs(self) -> Path:
        return self.directory / "sys"

    @property
    def enter(self) -> list[str]:
        """The prefix that runs a command on this host."""
        namespaces = ["--net", "--mount", "--uts", "--pid", "--root", "--wd"]
        return ["nsenter", f"--target={self.pid}", *namespaces, "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin"]

    def path(self, path: str) -> Path:
        """One of this host's files, as the tests reach it."""
        return Path(f"/proc/{self.pid}/root{path}")

    def run(self, *command: str, stdin: str = "", user: bool = False) -> str:
        become = ["chroot", f"--userspec={USER}:{USER}", "/"] if user else []
        done = subprocess.run(
            [*self.enter, *become, *command], input=stdin, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{shlex.join(command)} failed on {self.name}: {done.stdout}{done.stderr}")
        return done.stdout

    def ads(self, *command: str) -> list[dict[str, Any]]:
        ads: list[dict[str, Any]] = json.loads(self.run(*command, "-json").strip() or "[]")
        return ads

    def configure(self, name: str, settings: Mapping[str, object]) -> None:
        """Write one of the site's own files in config.d."""
        self.path(f"{CONFIG_DIR}/{name}").write_text(_config(settings))

    def our_files(self) -> dict[str, str]:
        return {path.name: path.read_text() for path in self.path(CONFIG_DIR).glob("*npuops*")}

    def log(self, name: str) -> str:
        return self.path(f"/var/log/condor/{name}").read_text()


@dataclass(frozen=True)
class Pool:
    directory: Path
    hosts: Mapping[str, Host]
    execute: Sequence[str]

    @property
    def manager(self) -> Host:
        """The central manager, which is the submit host too."""
        return self.hosts[MANAGER]

    @property
    def inventory(self) -> dict[str, Any]:
        def group(names: Sequence[str]) -> dict[str, Any]:
            return {
                "hosts": {name: {"ansible_python_interpreter": f"{self.directory}/{name}/python"} for name in names}
            }

        return {
            "all": {"vars": {"ansible_connection": "local", "ansible_remote_tmp": f"{self.directory}/ansible"}},
            "htcondor_manager": group([MANAGER]),
            "htcondor_submit": group([MANAGER]),
            "htcondor_execute": group(self.execute),
        }

    @property
    def controller(self) -> Controller:
        return Controller(self.inventory)

    def slots(self, constraint: str = "true") -> list[dict[str, Any]]:
        return sorted(self.manager.ads("condor_status", "-constraint", constraint), key=lambda ad: ad["Name"])

    def jobs(self, constraint: str = "true") -> list[dict[str, Any]]:
        attributes = "ClusterId,ProcId,JobStatus,NumJobStarts,RequestMemory,RemoteHost"
        return self.manager.ads("condor_q", "-allusers", "-attributes", attributes, "-constraint", constraint)

    def submit(self, script: str, *commands: str, count: int = 1) -> Path:
        """Queue a shell script. Returns the jobs' working directory, where job N prints to N.out."""
        directory = Path(tempfile.mkdtemp(prefix="job-", dir=self.directory))
        directory.chmod(0o777)
        (directory / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
        (directory / "job.sh").chmod(0o755)
        description = [
            f"initialdir = {directory}",
            f"executable = {directory}/job.sh",
            "output = $(Process).out",
            "log = events.log",
            "should_transfer_files = no",
            "request_memory = 32",
            "request_disk = 1024",
            *commands,
            f"queue {count}\n",
        ]
        self.manager.run("condor_submit", "-terse", "-", stdin="\n".join(description), user=True)
        return directory


@contextmanager
def pool(version: str, settings: Mapping[str, object], execute: Sequence[str] = (MANAGER,)) -> Iterator[Pool]:
    """Run a pool whose hosts all have `settings` as the site's own, and a startd on those named in `execute`."""
    names = list(dict.fromkeys([MANAGER, *execute]))
    addresses = {name: f"127.0.0.{number}" for number, name in enumerate(names, 2)}
    key = secrets.token_hex(32)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pool-")))
        directory.chmod(0o755)
        network = stack.enter_context(
            _held(["unshare", "--net", "sh", "-c", "ip link set lo up && echo up && read line"])
        )
        hosts = {}
        for name in names:
            daemons = ["COLLECTOR NEGOTIATOR SCHEDD"] * (name == MANAGER) + ["STARTD"] * (name in execute)
            config = BASE_CONFIG.format(address=addresses[name], daemons=" ".join(daemons))
            _install(directory / name, addresses, key, {"10-pool": config, "20-site": _config(settings)})
            hosts[name] = stack.enter_context(_booted(image(version), directory, name, network))
        started = Pool(directory, hosts, execute)
        wait_for("the pool's daemons", lambda: _all_reported(started))
        yield started


def _all_reported(started: Pool) -> bool:
    try:
        machines = {slot["Machine"] for slot in started.slots()}
        daemons = [started.manager.ads("condor_status", kind) for kind in ("-schedd", "-negotiator")]
    except RuntimeError:
        return False
    return len(machines) == len(started.execute) and all(daemons)


def _install(host: Path, addresses: Mapping[str, str], key: str, config: Mapping[str, str]) -> None:
    """Do what the package's maintainer scripts and an administrator would."""
    accounts = {"root": 0, "condor": 900, USER: USER_ID, "nobody": 65534}
    files = {
        "etc/passwd": "".join(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n" for name, uid in accounts.items()),
        "etc/group": "".join(f"{name}:x:{uid}:\n" for name, uid in accounts.items()),
        "etc/hosts": "".join(f"{address} {name}.pool.test {name}\n" for name, address in addresses.items()),
        "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "etc/condor/passwords.d/POOL": key,
        **{f"{CONFIG_DIR[1:]}/{name}": text for name, text in config.items()},
    }
    for name, text in files.items():
        (host / "upper" / name).parent.mkdir(parents=True, exist_ok=True)
        (host / "upper" / name).write_text(text)
    (host / "upper/etc/condor/passwords.d/POOL").chmod(0o600)
    for name in ("work", "root", "sys", "upper/etc/condor/tokens.d", "upper/usr/local/bin"):
        (host / name).mkdir(parents=True)


@contextmanager
def _booted(root: Path, directory: Path, name: str, network: int) -> Iterator[Host]:
    variables = [f"IMAGE={root}", f"POOL={directory}", f"HOST={directory / name}", f"NAME={name}"]
    namespaces = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child"]
    with _held(["nsenter", f"--target={network}", "--net", *namespaces, "env", *variables, "sh", "-c", BOOT]) as parent:
        host = Host(name, directory / name, int(Path(f"/proc/{parent}/task/{parent}/children").read_text()))
        # Ansible's local connection reaches the host through this interpreter.
        (host.directory / "python").write_text(f'#!/bin/sh\nexec {shlex.join(host.enter)} python3 "$@"\n')
        (host.directory / "python").chmod(0o755)
        yield host


@contextmanager
def _held(command: Sequence[str]) -> Iterator[int]:
    """Run a command that prints a line when it is ready and ends with its standard input, so with this process."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(f"{command[0]} could not set up the pool's namespaces")
        yield process.pid


def _config(settings: Mapping[str, object]) -> str:
    return "".join(f"{name} = {value}\n" for name, value in settings.items())
