"""A unit's files, as installers and people write them, read and edited."""

import pytest
from ansible_collections.npuops.cluster.plugins.module_utils._change.units import Unit
from ansible_collections.npuops.cluster.plugins.module_utils._host.errors import NpuopsError
from ansible_collections.npuops.cluster.plugins.plugin_utils._definitions.unit import definition
from hypothesis import given, settings
from hypothesis import strategies as st

UNITS = "/etc/systemd/system"
DROP_IN, VARIABLES = (f"{UNITS}/etcd.service.d/zz-npuops.{end}" for end in ("conf", "env"))
SERVERS = {
    "one line": ("ExecStart=/bin/kube-apiserver --v=2 --names=a,b --profiling\n", None),
    "lines": ('ExecStart=/bin/kube-apiserver \\\n  --v=2 \\\n  --names="a,b" \\\n  --profiling\nType=notify\n', None),
    "sloppy": ("ExecStart = -/bin/kube-apiserver  \\\n#  --v=9 \\\n\t--v 2 \\\n --names=a,b --profiling \\\n\n", None),
    "variable": (
        "EnvironmentFile=-/etc/api.conf\nExecStart=/bin/kube-apiserver $OPTIONS\n",
        '# --v=9\nOPTIONS="--v=2 \\\n--names=a,b \\\n--profiling"\n',
    ),
    "variables": (
        'Environment="MORE=--profiling" N=a,b\nEnvironmentFile=/etc/api.conf\n'
        "ExecStart=/bin/kube-apiserver $LOG --names=${N} $MORE\n",
        "LOG='--v=2'\r\n",
    ),
}


def unit(name, service, environment=None, systemd=252, **drop_ins):
    path = f"{UNITS}/{name}.service"
    files = {path: f"[Unit]\nDescription=x\n[Service]\n{service}[Install]\nWantedBy=multi-user.target\n"}
    files |= {f"{path}.d/{file}.conf": f"[Service]\n{text}" for file, text in drop_ins.items()}
    return definition(Unit(path, f"/bin/{name}", "1.34.3", systemd, files, environment or {}).text, path)


def server(shape, **more):
    service, variables = SERVERS[shape]
    return unit("kube-apiserver", service, variables and {"/etc/api.conf": variables}, **more)


def etcd(variables="ETCD_NAME=one\nETCD_QUOTA_BACKEND_BYTES=100\nETCDCTL_KEY=/key\n"):
    return unit("etcd", "EnvironmentFile=/etc/etcd.env\nExecStart=/bin/etcd\n", {"/etc/etcd.env": variables})


def files(manifest):
    return Unit.parse(manifest.text).files


@pytest.mark.parametrize("shape", SERVERS)
def test_each_shape_reads_alike_and_a_flag_is_changed_where_it_stands(shape):
    before = server(shape)
    assert (before.flags, before.version) == ({"v": "2", "names": "a,b", "profiling": "true"}, (1, 34))
    after = before.edited({"v": ["4"]}, {})
    old, new = ("".join(files(one).values()) for one in (before, after))
    assert new == old.replace("--v=2", "--v=4").replace("--v 2", "--v=4")
    assert "v" not in before.edited({"v": []}, {}).flags


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(list(SERVERS)), st.text("ab1 ,=#;'\"\\%é-", max_size=8))
def test_any_value_stays_text_and_goes_without_a_trace(shape, value):
    before = server(shape)
    after = before.edited({"new": [value]}, {"requests": {"cpu": "35"}})
    assert (after.flags, after.requests) == ({**before.flags, "new": value}, {"cpu": 35000})
    assert after.edited({"new": [value]}, {"requests": {"cpu": "35000m"}}).text == after.text
    assert after.edited({"new": []}, {"requests": {"cpu": None}}).text == before.text
    assert before.edited({"v": [value]}, {}).flags == {**before.flags, "v": value}


def test_etcds_variables_go_in_a_drop_in_and_the_installers_files_stay():
    before = etcd()
    assert before.flags == {"name": "one", "quota-backend-bytes": "100"}
    after = before.edited({"quota-backend-bytes": ["800"], "log-level": ['a"$b']}, {"requests": {"cpu": "20"}})
    assert files(after).keys() - files(before).keys() == {DROP_IN, VARIABLES}
    assert files(before).items() <= files(after).items()
    assert files(after)[DROP_IN].endswith(f"[Service]\nEnvironmentFile=-{VARIABLES}\nCPUWeight=2000\n")
    assert files(after)[VARIABLES].endswith('ETCD_LOG_LEVEL="a\\"\\$b"\nETCD_QUOTA_BACKEND_BYTES="800"\n')
    assert (
        after.edited({"quota-backend-bytes": ["100"], "log-level": []}, {"requests": {"cpu": None}}).text == before.text
    )


def test_the_way_back_leads_to_what_the_installer_has_set_since():
    tuned = etcd().edited({"quota-backend-bytes": ["800"]}, {})
    upgraded = definition(tuned.text.replace("BYTES=100", "BYTES=900"), tuned.path)
    assert upgraded.originals({"flags": {"quota-backend-bytes": ["100"]}}) == {
        "flags": {"quota-backend-bytes": ["900"]}
    }


def test_a_drop_in_of_the_site_counts():
    before = server("one line", site="ExecStart=\nExecStart=/bin/kube-apiserver --v=5\nCPUShares=4096\n")
    assert (before.flags, before.requests) == ({"v": "5"}, {"cpu": 4000})
    assert "--v=6" in files(before.edited({"v": ["6"]}, {}))[f"{UNITS}/kube-apiserver.service.d/site.conf"]


def test_an_old_systemd_gets_shares():
    after = server("one line", systemd=219).edited({}, {"requests": {"cpu": "2550m"}})
    assert "CPUShares=2611\n" in "".join(files(after).values())
    assert after.requests == {"cpu": 2550}


@pytest.mark.parametrize(
    ("flags", "resources", "said"),
    [
        ({}, {"limits": {"cpu": "4"}}, "has no limits.cpu"),
        ({}, {"requests": {"memory": "8Gi"}}, "has no requests.memory"),
        ({}, {"requests": {"cpu": "101"}}, "no CPU weight"),
        ({"v": ["2\nExecStartPre=/bin/true"]}, {}, "a line break"),
        ({"profiling": []}, {}, "cannot be edited"),
    ],
)
def test_what_a_unit_cannot_have_is_refused(flags, resources, said):
    with pytest.raises(NpuopsError, match=said):
        server("variables").edited(flags, resources)
