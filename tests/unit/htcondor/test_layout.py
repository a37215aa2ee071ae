import re
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor import slots_file
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.config import parse_sources
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.execute_dirs import check_execute_dirs
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.layout import Gpu, Machine, Size, plan_layout
from ansible_collections.npuops.cluster.plugins.module_utils._htcondor.machine import parse_gpus
from hypothesis import given
from hypothesis import strategies as st

NEW = (25, 14)


def node(number, cpus, memory_mb=1000, socket=0, npus=(), nearest=range(8), gpus=()):
    devices = [{"type": "npu", "address": f"npu{chip}", "ids": [chip]} for chip in npus]
    devices += [{"type": "gpu", "address": address, "ids": []} for address in gpus]
    return {
        "id": number,
        "cpus": list(cpus),
        "memory_mb": memory_mb,
        "sockets": [socket] if cpus and socket is not None else [],
        "nearest": list(nearest),
        "devices": devices,
    }


def plan(*nodes, per="node", unplaced=(), with_npus=True, execute_dirs=(), **site):
    cpus, memory = sum(len(node["cpus"]) for node in nodes), sum(node["memory_mb"] or 0 for node in nodes)
    machine = Machine(cpus, cpus, memory, memory)._replace(**site)
    numa = {"nodes": list(nodes), "unplaced_devices": list(unplaced)}
    return plan_layout(numa, machine, per, with_npus, execute_dirs)


def sizes(layout):
    return [layout.size(slot) for slot in layout.slots]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(0, 3)), max_size=7),
    st.sampled_from(["node", "socket"]),
    st.integers(0, 4),
)
def test_everything_goes_to_exactly_one_slot(shapes, per, unplaced):
    cpus, chips = iter(range(999)), iter(range(999))
    nodes = [
        node(
            number,
            [next(cpus) for _index in range(count)],
            1000 * gigabytes,
            number // 2,
            [next(chips) for _index in range(npus)],
        )
        for number, (count, gigabytes, npus) in enumerate([(1, 1, 0), *shapes])
    ]
    loose = [{"type": "npu", "address": None, "ids": [next(chips)]} for _index in range(unplaced)]
    layout = plan(*nodes, per=per, unplaced=loose)
    text = slots_file.render(layout, NEW)
    pinned = [int(cpu) for line in re.findall(r"SLOT\d+_CPU_AFFINITY = (.*)", text) for cpu in line.split(",")]
    assert sorted(pinned) == list(range(next(cpus)))
    assert sorted(chip for slot in layout.slots for chip in slot.npus) == list(range(next(chips)))
    for slot, size in zip(layout.slots, sizes(layout), strict=True):
        assert size.cpus == len(slot.cpu_ids)
        assert size.memory_mb == sum(nodes[number]["memory_mb"] for number in slot.nodes) > 0
        assert any(size.fits_in(largest) for largest in layout.largest_jobs())


def test_sibling_threads_stay_with_their_node():
    text = slots_file.render(plan(node(0, [0, 1, 4, 5]), node(1, [2, 3, 6, 7])), NEW)
    assert "SLOT1_CPU_AFFINITY = 0,1,4,5\n" in text
    assert "SLOT2_CPU_AFFINITY = 2,3,6,7\n" in text


def test_the_sites_reserves_are_shared_out():
    layout = plan(node(0, range(8), 1000), node(1, range(8, 16), 3000), cpus=13, memory_mb=3600)
    assert sizes(layout) == [Size(7, 900, 0, 0), Size(6, 2700, 0, 0)]
    assert layout.largest_jobs() == sizes(layout)


def test_nodes_that_lack_cpus_or_memory_lean_on_the_nearest():
    layout = plan(node(0, [0]), node(1, [1]), node(2, [2], 0, nearest=[1, 0]), node(3, [], npus=[0], nearest=[2, 1, 0]))
    assert [(slot.cpu_ids, slot.npus) for slot in layout.slots] == [([0], []), ([1, 2], [0])]
    assert [size.memory_mb for size in sizes(layout)] == [1000, 1000]
    assert "NPUs = 0\n" in slots_file.render(layout, NEW)


def test_gpus_follow_their_address_however_it_is_spelt():
    gpus = [Gpu("GPU-a", "0000:AF:00.0")] * 2 + [Gpu("GPU-b", "0000:01:00.0")]
    layout = plan(node(0, [0]), node(1, [1], gpus=["0000:af:00.0"]), gpus=gpus)
    assert [slot.gpus for slot in layout.slots] == [gpus[2:], gpus[:2]]
    assert 'GPUs = 2 : stringListIMember(DevicePciBusId, "0000:AF:00.0")' in slots_file.render(layout, NEW)
    assert "no NUMA node for GPU 0000:01:00.0" in layout.notes[0]


@pytest.mark.parametrize(("version", "ids"), [((23, 9), "0,08,09,10"), (NEW, "0,8,9,10")])
def test_ids_are_padded_only_where_the_startd_would_misorder_them(version, ids):
    text = slots_file.render(plan(node(0, [0], npus=[0]), node(1, [1], npus=[8, 9, 10])), version)
    assert f'DetectedNPUs=""{ids}""' in text


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [
        ([], {}, "no NUMA node with both"),
        ([node(0, [0], None)], {}, "memory of NUMA node 0"),
        ([node(0, [0], socket=None)], {"per": "socket"}, "socket of NUMA node 0"),
        ([node(0, [0]), node(1, [0])], {}, "under two NUMA nodes"),
        ([node(0, [0]), node(1, [1])], {"cpus": 1}, "NUM_CPUS is 1"),
        ([node(0, [0])], {"memory_mb": -5}, "RESERVED_MEMORY"),
        ([node(0, [0])], {"execute_dirs": ["/a", "/b"]}, "1 slots and 2 execute"),
        ([node(0, [0])], {"unplaced": [{"type": "npu", "address": "a", "ids": []}]}, "npu-smi does not list"),
    ],
)
def test_impossible_layouts(nodes, options, message):
    with pytest.raises(NpuopsError, match=message):
        plan(*nodes, **options)


@pytest.mark.parametrize(("memory_mb", "kept"), [(257400, True), (128000, False)])
def test_only_a_real_change_in_memory_changes_the_file(memory_mb, kept):
    present = slots_file.render(plan(node(0, [0], 257411), node(1, [1], 258010)), NEW)
    layout = plan(node(0, [0], memory_mb), node(1, [1], 258010))
    slots_file.keep_memory_shares(layout, present)
    assert (slots_file.render(layout, NEW) == present) == kept


def test_conflicts_depend_on_what_the_layout_uses():
    site = ["NUM_SLOTS", "SLOT_TYPE_3", "SLOT_WEIGHT", "SLOT1_USER", "SLOT1_EXECUTE", "MACHINE_RESOURCE_NPUS"]
    assert slots_file.conflicts(site, plan(node(0, [0]))) == ["NUM_SLOTS", "SLOT_TYPE_3"]
    assert len(slots_file.conflicts(site, plan(node(0, [0], npus=[0]), execute_dirs=["/a"]))) == 4


def test_sources_skip_defaults_other_daemons_and_the_inside_of_long_values():
    dump = (
        "MAX_SLOT_TYPES = 10\n # at: <Default>\n"
        "SCHEDD.NUM_CPUS = 1\n # at: /a, line 1\n"
        "slot_type_1 @=end\nNUM_SLOTS = 2\n@end\n # at: /a, line 2\n # expanded: \n"
        "STARTD.MEMORY = \n # at: /a, line 5, use FEATURE:X+2\n"
    )
    assert parse_sources(dump, "STARTD") == {"SLOT_TYPE_1": "/a, line 2", "MEMORY": "/a, line 5, use FEATURE:X"}


def test_gpu_discovery():
    assert parse_gpus("DetectedGPUs=0\n") == []
    lone = 'DetectedGPUs="GPU-a"\nCommon=[ DevicePciBusId="0000:40:00.0"; ]\nGPU_a=[ id="GPU-a"; ]\n'
    assert parse_gpus(lone) == [Gpu("GPU-a", "0000:40:00.0")]
    with pytest.raises(NpuopsError, match="no DevicePciBusId for CUDA0"):
        parse_gpus('DetectedGPUs="CUDA0"\n')


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["relative"], "not an absolute path"),
        (["/a/$(LOG)"], "not an absolute path"),
        (["/a\nSTART = false"], "not an absolute path"),
        (["{0}/a", "{0}/a/"], "the same as"),
        (["{0}/a", "{0}/a/b"], "inside it"),
        (["{0}/execute/a"], "one inside the other"),
        (["{0}/link"], "not empty"),
        (["{0}/data/file"], "something else"),
    ],
)
def test_unsafe_execute_directories(tmp_path, names, message):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/file").touch()
    (tmp_path / "link").symlink_to("data")
    config = SimpleNamespace(sources={}, value={"EXECUTE": f"{tmp_path}/execute"}.get)
    with pytest.raises(NpuopsError, match=message):
        check_execute_dirs([name.format(tmp_path) for name in names], config)
