"""Each private part of Ansible that we use, called from an action of the test's own. An upgrade breaks these first."""

import json
import os
import shutil
import sys

import pytest

from tests.lab import ansible

ACTION = """
import json

from ansible.plugins.action import ActionBase
from ansible_collections.npuops.cluster.plugins.plugin_utils._ansible.internals import *

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        self._execute_module("ansible.builtin.ping", {}, task_vars=task_vars)
        sources, local = VariableSources(self), HostConnection(self, "b")
        seen = {
            "own": TaskVariables(sources, "b")["own"],
            "templated": TaskVariables(sources, "b")["templated"],
            "owners": sources.names(["a", "b"])["own"],
            "limit": sorted(within_limit(task_vars)),
            "playbooks": command_line_playbooks(),
            "play": play_id(self),
            "conditional": is_conditional(self),
            "python": used_python(self),
            "tmp": remote_tmp(self),
            "command": run_command(self, "echo plain")["stdout"],
            "secret": local.run_unlogged("echo sec''ret-output")["stdout"],
            "is_ssh": [local.is_ssh, HostConnection(self, "far").is_ssh],
            "ssh": [word.decode() for word in HostConnection(self, "far").ssh_command("true")],
        }
        with open(self._task.args["dest"], "w") as file:
            json.dump(seen, file)
        return {}
"""
LOCAL = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "ansible_become": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("internals")
    (folder / "action_plugins").mkdir()
    (folder / "action_plugins/look.py").write_text(ACTION)
    (folder / "host_vars").mkdir()
    (folder / "host_vars/b.yml").write_text("own: from the file")
    hosts = {
        "a": {**LOCAL, "ansible_remote_tmp": "~/.ansible/tmp"},
        "b": LOCAL,
        "far": {"ansible_host": "192.0.2.1", "ansible_port": 2222, "ansible_user": "ops"},
    }
    tasks = [{"look": {"dest": str(folder / "1")}}, {"block": [{"look": {"dest": str(folder / "2")}}], "when": True}]
    play = {"hosts": "a", "gather_facts": False, "vars": {"templated": "{{ inventory_hostname }}!"}, "tasks": tasks}
    (folder / "play.yml").write_text(json.dumps([play]))
    controller = ansible.Controller({"all": {"hosts": hosts}}, env={"ANSIBLE_DEBUG": "1"})
    output = controller.playbook(folder / "play.yml", "--limit", "a,b", "-vvv").succeeded().output
    return *(json.loads((folder / name).read_text()) for name in "12"), output, folder


def test_another_hosts_variables_are_those_that_the_task_would_have_there(run):
    assert (run[0]["own"], run[0]["templated"], run[0]["owners"]) == ("from the file", "b!", ["b"])


def test_the_command_line_and_the_play_are_known(run):
    first, second, _output, folder = run
    assert (first["limit"], first["playbooks"]) == (["a", "b"], [str(folder / "play.yml")])
    assert first["play"] == second["play"]
    assert (first["conditional"], second["conditional"]) == (False, True)


def test_the_hosts_python_directory_and_shell_are_reached(run):
    expected = (sys.executable, os.path.expanduser("~/.ansible/tmp"), "plain\n")
    assert (run[0]["python"], run[0]["tmp"], run[0]["command"]) == expected


def test_another_host_is_reached_with_its_own_settings_and_its_output_is_not_logged(run):
    seen, _second, output, _folder = run
    assert (seen["secret"], seen["is_ssh"]) == ("secret-output\n", [False, True])
    assert "plain" in output
    assert "secret-output" not in output
    assert shutil.which(seen["ssh"][0]) == shutil.which("ssh")
    assert {"Port=2222", 'User="ops"'} <= set(seen["ssh"])
    assert seen["ssh"][-2:] == ["192.0.2.1", "true"]
