"""Flags in a container's lists and in its shell string. A real shell says what the program gets."""

import re
import subprocess

import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.command import Command
from hypothesis import given, settings
from hypothesis import strategies as st

PROGRAMS = ("vc-scheduler", "clusterd")


def in_shell(script, **more):
    return Command({"command": ["/bin/ash"], "args": ["-c", script], **more}, PROGRAMS)


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        ("umask 027;/vc-scheduler -v=2 2>&1", {"qps": "5"}, "umask 027;/vc-scheduler -v=2 --qps=5 2>&1"),
        ("/vc-scheduler 2>&1; echo --qps=1", {"qps": "5"}, "/vc-scheduler --qps=5 2>&1; echo --qps=1"),
        ("/vc-scheduler --t=6  -v=2 --t=3;", {"t": "9"}, "/vc-scheduler --t=9  -v=2 --t=9;"),
        ("/vc-scheduler --t=6  -v=2 --t=3;", {"t": "3"}, "/vc-scheduler --t=6  -v=2 --t=3;"),
        ("/vc-scheduler --t=6 -v=2 --t=3 2>&1", {"t": None}, "/vc-scheduler -v=2 2>&1"),
        ("/vc-scheduler --log_file x >/l -v 2|tee", {"log-file": "y"}, "/vc-scheduler --log_file=y >/l -v 2|tee"),
        ("exec clusterd \\\n  -a=1 \\\n  -b=2 # -c=3\n", {"b": None}, "exec clusterd \\\n  -a=1 # -c=3\n"),
        ("clusterd -a 2 -b=1>/l", {"b": None}, "clusterd -a 2 >/l"),
        ("clusterd -a=1 stops -b=2", {"c": "3"}, "clusterd -a=1 --c=3 stops -b=2"),
        ("mkdir /l/clusterd && clusterd", {"a": "$(B); c"}, "mkdir /l/clusterd && clusterd --a='$$(B); c'"),
    ],
)
def test_only_the_flag_changes_in_a_shell_string(before, changes, after):
    assert in_shell(before).edited(changes) == {"command": ["/bin/ash"], "args": ["-c", after]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"args": ["--logtostderr", "2>&1"]}, {"args": ["--logtostderr", "--a=$$ b", "2>&1"]}),
        (
            {"command": ["/vc-scheduler", "--a", "1"], "args": ["-v=3"]},
            {"command": ["/vc-scheduler", "--a=$$ b"], "args": ["-v=3"]},
        ),
        ({"command": ["tini", "--", "/vc-scheduler"]}, {"command": ["tini", "--", "/vc-scheduler", "--a=$$ b"]}),
        (
            {"command": ["bash", "-c", "--"], "args": ["clusterd"]},
            {"command": ["bash", "-c", "--"], "args": ["clusterd --a='$$ b'"]},
        ),
    ],
)
def test_a_flag_goes_where_the_program_reads_it(before, after):
    assert Command(before, PROGRAMS).edited({"a": "$ b"}) == after


@pytest.mark.parametrize(
    "script",
    [
        "/start.sh --qps=5",
        "/vc-scheduler $FLAGS",
        '/vc-scheduler "$@"',
        "/vc-scheduler $(FROM_A_SECRET)",
        "/vc-scheduler '$(FROM_A_SECRET)'",
        "/vc-scheduler $(TWO)",
        "/vc-scheduler `cat /flags`",
        "/vc-scheduler --qps=1 || /vc-scheduler --qps=2",
        "/vc-scheduler --qps='5",
        "cat >/run.sh <<END\n/vc-scheduler\nEND\nsh /run.sh",
    ],
)
def test_a_script_or_a_variable_hides_the_flags(script):
    assert in_shell(script, env=[{"name": "TWO", "value": "--a=1 --b=2"}]).hides_flags


@pytest.mark.parametrize("container", [{}, {"command": ["/start.sh"], "args": ["--a=1"]}, {"args": ["--a=1", "$(B)"]}])
def test_lists_can_hide_them_too(container):
    assert Command(container, PROGRAMS).hides_flags


def test_a_variable_as_a_value_is_read_where_the_manifest_shows_it_and_comes_back_as_a_variable():
    command = in_shell('/vc-scheduler --a=$(A) --b="${B}" --c=$(C)', env=[{"name": "A", "value": "50"}])
    assert (command.flags, command.hides_flags) == ({"a": "50", "b": "$(B)", "c": "$(C)"}, False)
    edited_by_hand = command.on(command.edited({"a": "1", "b": "2", "new": "3"}))
    restored = edited_by_hand.edited({"a": "50", "b": "$(B)"}, command.line)
    assert restored["args"][1] == '/vc-scheduler --a=$(A) --b="${B}" --c=$(C) --new=3'


NAMES = st.sampled_from(["qps", "burst", "v", "log-file"])
TEXT = st.lists(st.sampled_from([*"a1 ;'\"\\$()`#&|<>*\n\t=é~{}", "$(HOME)", "$$", "2>&1", "--x"]), max_size=5).map(
    "".join
)
CHANGES = st.dictionaries(NAMES, st.none() | TEXT, min_size=1)
WRITTEN = st.lists(st.tuples(NAMES, st.sampled_from(["=1", " 2", "='a b'", '="c;d"', "=e\\ f", "=$$$$"])), max_size=5)


@st.composite
def scripts(draw):
    gaps = st.sampled_from([" ", "   ", "\t", " \\\n "])
    flags = "".join(f"{draw(gaps)}{draw(st.sampled_from(['-', '--']))}{name}{value}" for name, value in draw(WRITTEN))
    head = draw(st.sampled_from(["", "umask 027;", "umask 027; ", ": --qps=7 &&\n", "A=1 "]))
    return (
        head,
        f"clusterd{flags.replace('$$$$', "'$$'")}",
        draw(st.sampled_from(["", " 2>&1", ";", " | cat", "; : --v=7"])),
    )


def as_the_kubelet_passes_it(text):
    return re.sub(r"\$\$|\$\(HOME\)", lambda match: "$" if match[0] == "$$" else "/root", text)


def flags_received(script):
    program = r"""clusterd() { for word; do printf '%s\0' "$word"; done; }; """
    output = subprocess.run(["sh", "-c", program + as_the_kubelet_passes_it(script)], capture_output=True, check=True)
    words, flags = iter(output.stdout.decode().split("\0")[:-1]), {}
    for word in words:
        name, has_value, value = word.lstrip("-").partition("=")
        flags[name] = value if has_value else next(words)
    return flags


@settings(max_examples=150)
@given(scripts(), CHANGES)
def test_a_real_shell_passes_on_exactly_the_values_given_and_the_way_back_is_exact(parts, changes):
    command = in_shell("".join(parts), env=[{"name": "HOME", "value": "/root"}])
    wanted = {name: value for name, value in (command.flags | changes).items() if value is not None}
    after = command.on(command.edited(changes))
    script = after.line["args"][1]
    assert flags_received(script) == after.flags == wanted
    assert script.startswith(parts[0] + "clusterd")
    assert script.endswith(parts[2])
    assert after.edited(changes) == after.line
    assert after.edited({name: command.flags.get(name) for name in changes}, command.line) == command.line


@given(st.lists(st.tuples(NAMES, st.booleans()), max_size=5), CHANGES)
def test_lists_get_exactly_the_values_given_and_the_way_back_is_exact(written, changes):
    args = [*([f"--{name}", "1"] if is_split else [f"-{name}=2"]) for name, is_split in written]
    command = Command({"command": ["/vc-scheduler"], "args": [*args, "2>&1"]}, PROGRAMS)
    after = command.on(command.edited(changes))
    assert after.flags == {name: value for name, value in (command.flags | changes).items() if value is not None}
    words = [as_the_kubelet_passes_it(word).lstrip("-") for items in after.line.values() for word in items]
    assert all(f"{name}={value}" in words for name, value in changes.items() if value not in (None, "1"))
    assert words[-1] == "2>&1"
    assert after.edited({name: command.flags.get(name) for name in changes}, command.line) == command.line
