import re

from tests.lab.ansible import REPOSITORY

PUBLIC = {"npu_detect", "static_pod_patch", "etcd_maintenance", "numa_facts"}


def test_every_other_module_says_that_it_is_private():
    modules = REPOSITORY.glob("plugins/modules/*.py")
    private = r"^short_description: \(Private\) "
    assert {file.stem for file in modules if not re.search(private, file.read_text(), re.MULTILINE)} == PUBLIC
