"""The list of changes that a run's plan is made from, and the silent pass that precedes the real one."""

import json

from tests.lab.labels import worker

PRODUCT = "atlas_310p"


def two_passes(fleet, **variables):
    """Return the run, and what the preview and then the real pass left behind."""

    def note(name):
        kept = {key: f"{{{{ __npuops_{key} | default(none) }}}}" for key in ("label_changes", "label_problems")}
        kept |= {"outcome": "{{ __npuops_outcome_worker_labels | default(none) }}", "pending": "{{ result.pending }}"}
        return {"ansible.builtin.copy": {"content": kept, "dest": str(fleet.folder / name)}, "changed_when": False}

    tasks = [
        {"npuops.cluster.node_labels": {"preview": True}, "register": "result", "diff": True},
        note("preview"),
        {"npuops.cluster.node_labels": {}, "register": "result", "when": "result.pending"},
        {**note("real"), "when": "result is not skipped"},
    ]
    run = fleet.run(playbook=[{"hosts": "localhost", "gather_facts": False, "tasks": tasks}], **variables).succeeded()
    return run, *(json.loads((fleet.folder / name).read_text()) for name in ("preview", "real"))


def test_the_preview_lists_what_the_real_pass_then_does(fleet):
    fleet.variables["worker_labels_detect"] = False
    labels = worker(PRODUCT) | {"accelerator": "huawei-Ascend910", "server-usage": "infer"}
    fleet.add("npu1", PRODUCT, labels=labels, worker_labels_taints=["pool=a:NoSchedule"])
    fleet.add("npu2", PRODUCT, labels=worker(PRODUCT) | {"rack": "1"}, worker_labels_extra={"rack": "2"})
    writes = fleet.writes()

    run, preview, real = two_passes(fleet)
    product = f"Its product is {PRODUCT}, as declared."
    assert preview["label_changes"] == [
        {"host": "npu1", "node": "npu1", "setting": setting, "present": present, "planned": planned, "reason": reason}
        for setting, present, planned, reason in (
            ("label accelerator", "huawei-Ascend910", "huawei-Ascend310P", product),
            ("label server-usage", "infer", None, product),
            ("taint pool:NoSchedule", None, "a", "It is in worker_labels_taints."),
        )
    ]
    assert real["label_changes"] == preview["label_changes"]
    assert ["npu2: conflict" in problem for problem in preview["label_problems"]] == [True]
    assert (preview["pending"], preview["outcome"], real["outcome"]["changed"]) == (True, None, True)
    assert (run.changed, run.output.count("Nodes."), fleet.writes()) == (1, 1, writes + 1)
    assert "+accelerator" not in run.output

    run, preview, _real = two_passes(fleet)
    assert (preview["pending"], preview["label_changes"], "Nodes." in run.output) == (False, [], False)
    assert preview["outcome"]["lines"][0] == "Labels changed on 0 of 2 Nodes."
    assert preview["outcome"]["problems"] == preview["label_problems"]
