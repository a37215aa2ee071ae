import json
from dataclasses import replace

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._ansible import masking
from ansible_collections.npuops.cluster.plugins.plugin_utils._review.compare import differences
from ansible_collections.npuops.cluster.plugins.plugin_utils._review.model import Change, Restart, RunPlan, shown
from ansible_collections.npuops.cluster.plugins.plugin_utils._review.store import read_plan, write_plan
from ansible_collections.npuops.cluster.plugins.plugin_utils._review.ticket import headline
from hypothesis import given
from hypothesis import strategies as st

CHANGE = Change("etcd", "m1", "--v", None, "2", "set in etcd_tuning_flags", "override", "restarts etcd")
PLAN = RunPlan("uid", "https://a", "now", "8 cards", {"npuops_settle_seconds": 60}, changes=[CHANGE])
STATES = st.fixed_dictionaries(dict.fromkeys(["--a", "--b", "--c"], st.sampled_from([None, "1", "2"])))


def plan_between(present, wanted):
    due = [replace(CHANGE, setting=name, present=present[name], planned=wanted[name]) for name in wanted]
    return replace(PLAN, changes=[change for change in due if change.present != change.planned])


@given(STATES, STATES, STATES, STATES)
def test_a_run_is_let_through_only_if_it_makes_planned_changes_and_leaves_none_out(start, goal, now, wanted):
    saved, run = plan_between(start, goal), plan_between(now, wanted)
    is_faithful = all(change in saved.changes for change in run.changes) and all(
        wanted[change.setting] == change.planned for change in saved.changes
    )
    assert (differences(saved, run, lambda change: now[change.setting]) == []) == is_faithful


def test_a_changed_option_and_a_part_left_out_are_named():
    now = replace(PLAN, options={"npuops_settle_seconds": 1}, changes=[])
    assert differences(PLAN, now, lambda change: {}[change.host]) == [
        "npuops_settle_seconds is 1, and was 60 in the plan",
        "etcd on m1: --v is in the plan, and not in this run: check the inventory, the tags and --limit",
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_plan_opens_as_it_was_written(tmp_path, saved):
    write_plan(PLAN, path := tmp_path / "plan.json")
    path.write_bytes(saved(path.read_text()))
    assert read_plan(path) == PLAN


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda text: text[:-40], "is damaged"),
        (lambda text: text.replace('"2"', '"3"'), "was edited"),
        (lambda text: json.dumps({**json.loads(text), "format": 2}), "from a later release"),
        (lambda _text: "[]", "is not a plan"),
        (lambda _text: "[" * 100_000, "is not a plan"),
    ],
)
def test_a_bad_plan_is_refused_by_name(tmp_path, harm, message):
    write_plan(PLAN, path := tmp_path / "plan.json")
    path.write_text(harm(path.read_text()))
    with pytest.raises(NpuopsError, match=f"{path} .*{message}"):
        read_plan(path)


def test_another_file_is_not_overwritten(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(NpuopsError, match=r"README\.md exists, and is not a plan"):
        write_plan(PLAN, tmp_path / "README.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_users_text_stays_text_in_the_ticket(tmp_path):
    plan = replace(PLAN, changes=[replace(CHANGE, planned="a|b\n# <img src=x> [c](d) _e_ f_g")])
    assert r"| a\|b # \<img src=x\> \[c\](d) \_e\_ f_g |" in write_plan(plan, tmp_path / "plan.json").read_text()


def test_a_secret_is_hidden_and_its_change_still_shows():
    masking.register([("token", "first-secret"), ("token", "other-secret")])
    first, other = shown("first-secret", "uid"), shown("other-secret", "uid")
    assert "secret" not in first + other
    assert first != other


def test_the_headline_adds_up_the_steps_and_says_what_pauses():
    pause = "Scheduling pauses for about 15 s."
    restarts = [Restart("m1", ["etcd"], 50, ""), Restart("a", ["b"], 40, pause), Restart("a", ["c"], 45, "", True)]
    assert headline(replace(PLAN, restarts=restarts))[:2] == ["1 change. 3 restarts, about 95 s in all.", pause]


def test_a_fleets_labels_share_one_row_of_the_ticket(tmp_path):
    labels = [replace(CHANGE, host=f"npu{number}", node=f"node{number}") for number in range(1250)]
    assert write_plan(replace(PLAN, changes=labels), tmp_path / "plan.json").read_text().count("| etcd |") == 1
