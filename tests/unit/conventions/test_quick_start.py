import re

from tests.lab.ansible import REPOSITORY


def commands(name):
    blocks = re.findall(r"```console\n(.*?)```", (REPOSITORY / name).read_text(), re.DOTALL)
    return [line.partition("#")[0].strip() for block in blocks for line in block.splitlines()]


def test_the_chinese_quick_start_has_the_commands_of_the_english_one():
    english = [command for command in commands("README.md") if not command.startswith("make ")]
    assert commands("README.zh-CN.md") == english
    playbooks = [command.split()[1] for command in english if command.startswith("ansible-playbook")]
    assert playbooks == ["plan.yml", "site.yml", "verify.yml", "revert.yml"]
    assert all((REPOSITORY / name).is_file() for name in playbooks)
