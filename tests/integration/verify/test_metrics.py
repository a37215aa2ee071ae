"""verify.prom and the example rules, checked by Prometheus' own tool."""

import json
import re
import subprocess

import pytest
import yaml
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.metrics import render_metrics

from tests.lab import downloads
from tests.lab.ansible import REPOSITORY
from tests.unit.verify.reports import full_report

RULES = REPOSITORY / "docs/alerts.yml"


@pytest.fixture(scope="module")
def promtool():
    program = downloads.debian("trixie", "promtool") / "usr/bin/promtool"

    def run(*arguments, stdin=""):
        done = subprocess.run([program, *arguments], input=stdin, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def samples(text):
    return [line.rpartition(" ")[::2] for line in text.split("\n") if line.startswith("npuops_")]


def test_the_file_is_valid_whatever_the_names_and_does_not_grow_with_the_fleet(promtool):
    text = render_metrics(full_report(1250, name='m"1\\\n'))
    promtool("check", "metrics", stdin=text)
    assert len(dict(samples(text))) == len(samples(text)) == len(samples(render_metrics(full_report(3))))
    assert dict(samples(text))['npuops_chips{product="atlas_800t_a2"}'] == str(1248 * 8 + 7.0)


def test_the_docs_name_every_metric():
    names = {series.partition("{")[0] for series, _value in samples(render_metrics(full_report(3)))}
    section = (REPOSITORY / "docs/verifying.md").read_text().partition("## Prometheus")[2]
    assert set(re.findall(r"npuops_\w+", section)) == names
    assert set(re.findall(r"npuops_\w+", RULES.read_text())) <= names


def test_the_rules_fire_on_a_report(promtool, tmp_path):
    promtool("check", "rules", RULES)
    series = [{"series": name, "values": f"{value}+0x20"} for name, value in samples(render_metrics(full_report(3)))]
    rules = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
    firing = {
        "NpuopsFault": {"level": "fault"},
        "NpuopsEtcdNearQuota": {"member": "npu"},
        "NpuopsChipsLost": {"product": "atlas_800t_a2"},
        "NpuopsBackupOld": {},
    }

    def expected(name):
        labels = firing.get(name, {}) | rules[name]["labels"]
        return [{"exp_labels": labels, "exp_annotations": rules[name]["annotations"]}] * (name in firing)

    alerts = [{"eval_time": "20m", "alertname": name, "exp_alerts": expected(name)} for name in rules]
    test = {
        "rule_files": [str(RULES)],
        "tests": [{"interval": "1m", "input_series": series, "alert_rule_test": alerts}],
    }
    (tmp_path / "test.yml").write_text(json.dumps(test))
    promtool("test", "rules", tmp_path / "test.yml")
