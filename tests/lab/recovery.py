"""Back up and restore a lab's etcd, as a user does."""

import json
import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.lab.ansible import Run
from tests.lab.cluster import Lab
from tests.lab.etcd import restore_steps
from tests.lab.host import Host


def back_up(lab: Lab, directory: Path, **variables: object) -> Path:
    lab.ansible.playbook("backup_etcd.yml", variables={"etcd_backup_dir": directory, **variables}).succeeded()
    return max(directory.glob("npuops-backup-*.db"), key=lambda path: path.stat().st_mtime)


def name_in(backup: Path) -> str:
    return str(json.loads(backup.with_suffix(".json").read_text())["cluster"])


def restore(lab: Lab, snapshot: Path | str, *arguments: str, confirm: str | None = None, **variables: object) -> Run:
    confirm = name_in(Path(snapshot)) if confirm is None else confirm
    variables = {"etcd_restore_snapshot": snapshot, "etcd_restore_confirm": confirm, **variables}
    return lab.ansible.playbook("restore_etcd.yml", *arguments, variables=variables)


def restore_by_hand(lab: Lab, snapshot: Path) -> None:
    """Follow the docs' manual steps, each on all masters at once."""
    stop, _example, replace_data, start = restore_steps()
    cluster = ",".join(f"{master.name}=https://{master.address}:2380" for master in lab.masters)

    def replace(master: Host) -> None:
        shutil.copy(snapshot, master.path("/var/lib/snapshot.db"))
        own = f"NAME={master.name} PEER_URL=https://{master.address}:2380 CLUSTER={cluster}"
        shared = "SNAPSHOT=/var/lib/snapshot.db DATA_DIR=/var/lib/etcd PATH=/opt/etcd:$PATH"
        master.run("sh", "-c", f"{own} {shared}\n{replace_data}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda master: master.run("sh", "-c", stop), lab.masters))
        list(pool.map(replace, lab.masters))
        list(pool.map(lambda master: master.run("sh", "-c", start), lab.masters))


def kill_restore(lab: Lab, snapshot: Path, task: str) -> None:
    """Kill the controller when one host has finished a task, and the others have not."""
    variables = json.dumps({"etcd_restore_snapshot": str(snapshot), "etcd_restore_confirm": name_in(snapshot)})
    arguments = ("restore_etcd.yml", "-i", str(lab.inventory_file), "-e", variables, "--forks=1")
    with lab.ansible.start("ansible-playbook", *arguments) as controller:
        assert controller.stdout
        output = ""
        while not re.search(rf" : {re.escape(task)}\].*^(ok|changed): ", output, re.DOTALL | re.MULTILINE):
            line = controller.stdout.readline()
            assert line, output
            output += line
        # Ansible's workers are in sessions of their own, and would outlive it.
        os.kill(controller.pid, signal.SIGSTOP)
        workers = "".join(path.read_text() for path in Path(f"/proc/{controller.pid}/task").glob("*/children"))
        for pid in map(int, workers.split()):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        os.killpg(controller.pid, signal.SIGKILL)
