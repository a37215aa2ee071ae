"""A master's admin.conf stays in the controller's memory, however the run ends."""

import base64
import json
import os
import signal
import time
from contextlib import nullcontext

import pytest


@pytest.mark.parametrize(("route", "ending"), [("direct", None), ("direct", signal.SIGKILL), ("ssh", signal.SIGINT)])
def test_its_key_is_never_on_disk_or_in_the_output(lab, tmp_path, route, ending):
    inventory = lab.inventory()
    if ending:
        # The wait for this host's Node is the moment to interrupt.
        inventory["all"]["children"]["atlas_300i"] = {"hosts": {"unregistered": {}}}
    (tmp_path / "inventory.yml").write_text(json.dumps(inventory))
    key = lab.api.client_key.read_bytes()
    in_admin_conf = base64.b64encode(key)[200:300]
    # As the file has it, as its PEM has it, and as slurp would send it, at each of base64's three offsets.
    secrets = [in_admin_conf, key.splitlines()[3], *(base64.b64encode(in_admin_conf[n : n + 60]) for n in range(3))]
    seen = []

    def look_on_disk():
        seen.extend(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    arguments = ["-vvv", "--check", "-i", str(tmp_path / "inventory.yml"), "-e", "worker_labels_detect=false"]
    folders = dict.fromkeys(("HOME", "TMPDIR", "ANSIBLE_HOME"), str(tmp_path))
    with lab.only_ssh() if route == "ssh" else nullcontext():
        process = lab.ansible.start(
            "ansible-playbook", "worker_labels.yml", *arguments, **folders, ANSIBLE_LOG_PATH=str(tmp_path / "log")
        )
        output = ""
        for line in process.stdout:
            output += line
            if line.startswith("Waiting up to"):
                look_on_disk()
                # A worker that is interrupted while it prints dies with the lock of Ansible's queue, and Ansible hangs.
                time.sleep(1)
                os.killpg(process.pid, ending)
    look_on_disk()
    assert (process.wait() == 0) == (ending is None), output
    assert ("Waiting up to" if ending else "of 4 Nodes") in output, output
    assert not [secret for secret in secrets for text in (output.encode(), *seen) if secret in text]


@pytest.mark.parametrize("keywords", [{}, {"connection": "local"}])
def test_a_play_on_localhost_reads_it_on_the_master(lab, keywords):
    role = {"ansible.builtin.import_role": {"name": "npuops.cluster.worker_labels", "tasks_from": "label"}}
    play = {"hosts": "localhost", "gather_facts": False, "ignore_errors": True, "tasks": [role], **keywords}
    run = lab.ansible.playbook([play], "--check", variables={"worker_labels_detect": False})
    assert "of 3 Nodes" in run.text or "of 4 Nodes" in run.text
