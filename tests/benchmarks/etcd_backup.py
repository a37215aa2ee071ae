"""backup_etcd.yml beside etcdctl and scp, and restore_etcd.yml beside the manual steps.

python -m tests.benchmarks.etcd_backup [backup [MEGABYTES] | restore]
"""

import base64
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

from plugins.module_utils._host.text import table
from tests.benchmarks.etcd import QUOTA, ROUNDS, VALUE
from tests.lab.cluster import Lab
from tests.lab.recovery import back_up, restore, restore_by_hand
from tests.lab.spec import Spec, masters
from tests.lab.systemd import PKI, EtcdHosts
from tests.lab.waiting import wait_for


def by_hand(hosts: EtcdHosts, directory: Path) -> None:
    host, file = hosts.masters[0], "/home/ansible/snapshot.db"
    tls = f"--cacert={PKI}/ca.crt --cert={PKI}/member.crt --key={PKI}/member.key"
    save = f"sudo /opt/etcd/etcdctl --endpoints=https://{host.address}:2379 {tls} snapshot save {file}"
    options, login = ["-F", str(hosts.directory / "ssh/config")], f"ansible@{host.address}"
    for command in (
        ["ssh", *options, login, f"{save} && sudo chown ansible {file}"],
        ["scp", *options, f"{login}:{file}", str(directory)],
    ):
        subprocess.run([*hosts.ansible.prefix, *command], check=True, capture_output=True)


def peak_memory(hosts: EtcdHosts, directory: Path) -> dict[str, int]:
    """Return the most memory that all of a backup's processes had together, counting a shared page once."""

    def total(processes: list[Path]) -> int:
        kib = 0
        for process in processes:
            with suppress(OSError, TypeError):
                kib += int(re.search(r"Pss:\s+(\d+)", (process / "smaps_rollup").read_text())[1])
        return kib * 1024

    def on_controller() -> list[Path]:
        network, found = Path(f"/proc/{hosts.controller.pid}/ns/net").readlink(), []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                found += [process] * ((process / "ns/net").readlink() == network)
        return found

    def on_host() -> list[Path]:
        return list(hosts.masters[0].path("/proc").glob("[0-9]*"))

    sides = {"controller": on_controller, "host": on_host}
    before = {side: set(processes()) for side, processes in sides.items()}
    peaks = dict.fromkeys(sides, 0)
    arguments = ("backup_etcd.yml", "-i", str(hosts.inventory_file), "-e", f"etcd_backup_dir={directory}")
    with hosts.ansible.start("ansible-playbook", *arguments) as run:
        while run.poll() is None:
            for side, processes in sides.items():
                peaks[side] = max(peaks[side], total([one for one in processes() if one not in before[side]]))
            time.sleep(0.05)
        assert run.returncode == 0, run.communicate()[0]
    return peaks


@contextmanager
def filled(megabytes: int) -> Iterator[EtcdHosts]:
    with EtcdHosts(count=1, settings={"QUOTA_BACKEND_BYTES": str(QUOTA), "UNSAFE_NO_FSYNC": "true"}) as hosts:
        with hosts.network():
            store, number = hosts.store(), 0
            while store.size < megabytes * 1_000_000:
                keys = (base64.b64encode(f"/registry/{n}".encode()).decode() for n in range(number, number + 128))
                store.call("kv/txn", success=[{"request_put": {"key": key, "value": VALUE}} for key in keys])
                number += 128
        yield hosts


def time_backups(hosts: EtcdHosts, rounds: int = ROUNDS) -> None:
    trials = defaultdict(list)
    for trial in [by_hand, back_up] * rounds + [peak_memory]:
        with tempfile.TemporaryDirectory() as directory:
            hosts.masters[0].run("sh", "-c", "rm -f /home/ansible/snapshot.db; sync -f /home")
            began = time.monotonic()
            peaks = trial(hosts, Path(directory))
            trials[trial].append(time.monotonic() - began)
        print(f"{trial.__name__}: {trials[trial][-1]:.1f} s", file=sys.stderr)
    ours, theirs = median(trials[back_up]), median(trials[by_hand])
    row = [f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.2f}", *(f"{n / 1e6:.0f} MB" for n in peaks.values())]
    print(table(("BACKUP", "ETCDCTL AND SCP", "RATIO", "CONTROLLER'S MEMORY", "HOST'S MEMORY"), [row]))


def time_restores(lab: Lab) -> None:
    """Each from its first command until every API server is ready."""
    row = []
    with tempfile.TemporaryDirectory() as directory:
        backup = back_up(lab, Path(directory))
        for trial in (lambda: restore(lab, backup).succeeded(), lambda: restore_by_hand(lab, backup)):
            began = time.monotonic()
            trial()
            for master in lab.masters:
                wait_for(master.name, lab.api_at(f"{master.address}:6443").ready, 300)
            row.append(f"{time.monotonic() - began:.0f} s")
    print(table(("RESTORE", "MANUAL STEPS"), [row]))


def main() -> None:
    if sys.argv[1:2] != ["restore"]:
        with filled(int(sys.argv[2]) if sys.argv[2:] else 2000) as hosts:
            time_backups(hosts)
    if sys.argv[1:2] != ["backup"]:
        with Lab(Spec(masters=masters(3))) as lab:
            time_restores(lab)


if __name__ == "__main__":
    main()
