import itertools
from functools import partial

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._npu.evidence import collect
from ansible_collections.npuops.cluster.plugins.module_utils._npu.facts import npu_facts
from ansible_collections.npuops.cluster.plugins.module_utils._npu.smi import run_npu_smi

from tests.lab import npus


@pytest.fixture
def detect(tmp_path):
    """The `npu` fact of a stand-in host. `prepare` may alter its sysfs first."""
    homes = (tmp_path / str(number) for number in itertools.count())

    def detect(hardware=None, prepare=None, timeout=30, **dmi):
        home = next(homes)
        if hardware:
            npus.install(hardware, home / "sys", home)
        for name, value in dmi.items():
            (home / "sys/class/dmi/id").mkdir(parents=True, exist_ok=True)
            (home / "sys/class/dmi/id" / name).write_text(value + "\n")
        if prepare:
            prepare(home / "sys")
        program = home / "npu-smi"
        npu_smi = partial(run_npu_smi, str(program), timeout) if program.exists() else None
        return npu_facts(collect(str(home / "sys"), npu_smi))

    return detect
