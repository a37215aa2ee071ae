"""The page in a real browser: on a large fleet, on a phone, in dark colours and on paper."""

from dataclasses import replace
from itertools import combinations
from math import dist

import pytest
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.page import render_page
from ansible_collections.npuops.cluster.plugins.plugin_utils._report.report import Budget, Setting, Usage

from tests.lab import browser
from tests.unit.verify.reports import full_report

FIND = """(() => {
  const found = page.defaultView.find('npu-12499'), row = page.getSelection().anchorNode.parentElement.closest('tr');
  const box = row.closest('[role=region]');
  box.focus();
  const rows = box.querySelectorAll('tbody tr'), texts = one => [...one.cells].map(cell => cell.innerText);
  const keyboard = box.tabIndex == 0 && page.activeElement == box;
  return {found, keyboard, row: texts(row), first: texts(rows[0]), rows: rows.length};
})()"""
OFF_THE_SCREEN = """({
  cut: [...page.querySelectorAll('body *')]
    .filter(one => one.getBoundingClientRect().right > page.documentElement.clientWidth
      || (one.clientWidth && one.scrollWidth > one.clientWidth + 1 && !one.matches('.bar')))
    .map(one => one.outerHTML.slice(0, 80)),
  heading: page.defaultView.getComputedStyle(page.querySelector('.workers td:nth-child(4)'), '::before').content,
})"""
# The lowest contrast of any text with what is behind it, by WCAG's formula.
CONTRAST = """(() => {
  const style = one => page.defaultView.getComputedStyle(one);
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, at) => sum + c * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = one => style(one).backgroundColor == 'rgba(0, 0, 0, 0)'
    ? behind(one.parentElement) : style(one).backgroundColor;
  const texts = [...page.querySelectorAll('body *')]
    .filter(one => [...one.childNodes].some(n => n.nodeType == 3 && n.data.trim()));
  const ratios = texts.map(one => light(style(one).color) / light(behind(one)))
    .map(ratio => Math.max(ratio, 1 / ratio));
  return {lowest: Math.min(...ratios), page: light(behind(page.body))};
})()"""
BROKEN_NUMBERS = """[...page.querySelectorAll('td')].flatMap(cell => [...cell.childNodes]).filter(text => text.data)
  .flatMap(text => [...text.data.matchAll(/\\d[\\d.]*\\w*/g)].filter(number => {
    const range = page.createRange();
    range.setStart(text, number.index);
    range.setEnd(text, number.index + number[0].length);
    return range.getClientRects().length > 1;
  }).map(number => number[0]))"""
COLOURS = """['.bar i', '.key'].map(kind => [...page.querySelector('.cards').querySelectorAll(kind)]
  .map(one => page.defaultView.getComputedStyle(one).backgroundColor.match(/\\d+/g).map(Number)))"""


def page_of(count, folder, **parts):
    (folder / "verify.html").write_text(render_page(replace(full_report(count), **parts)))
    return folder / "verify.html"


def test_the_browsers_search_and_the_keyboard_reach_any_of_12500_workers(tmp_path):
    assert browser.evaluate(page_of(12500, tmp_path), FIND) == {
        "found": True,
        "row": ["npu-12499", "atlas_800t_a2", "Ready", "8", "none", "25.2.0"],
        "first": ["npu-00001", "atlas_800t_a2", "not Ready", "7, 2 unhealthy, 1 missing", "warning", "-"],
        "keyboard": True,
        "rows": 12500,
    }


def test_on_a_phone_nothing_is_off_the_screen_and_each_figure_has_its_heading(tmp_path):
    seen = browser.evaluate(page_of(20, tmp_path), OFF_THE_SCREEN, width=360)
    assert seen["cut"] == []
    assert "Chips" in seen["heading"]


@pytest.mark.parametrize("dark", [False, True])
def test_all_text_can_be_read(tmp_path, dark):
    seen = browser.evaluate(page_of(20, tmp_path), CONTRAST, dark=dark)
    assert (seen["page"] < 0.5) == dark
    assert seen["lowest"] >= 4.5


def test_a_print_has_the_end_of_every_list(tmp_path):
    text = " ".join(browser.printed_text(page_of(100, tmp_path)).split())
    ends = ["Trouble number 29.", "far199", "npu-00099", "Reason number 39.", "Defrag frees", "Throttled"]
    assert [end for end in ends if end not in text] == []


@pytest.mark.parametrize("width", [360, 700, 1600])
def test_no_number_breaks_in_the_middle_and_a_long_value_still_fits(tmp_path, width):
    reason = "The vendor's value for this size, which leaves room for the burst after a fault. " * 4
    plan = [
        Setting("etcd", "master1", "--quota-backend-bytes", "2147483648", "8589934592", reason),
        Setting("kube-apiserver", "master1", "requests.memory", "10000Mi", "20000Mi", reason),
        Setting("kube-apiserver", "master1", "--tls-cipher-suites", "TLS_ECDHE_" * 30, None, reason),
        Setting("kube-apiserver", "master1", "--watch-cache-sizes", None, "pods#20000," * 12, reason),
    ]
    page = page_of(3, tmp_path, plan=plan)
    assert browser.evaluate(page, f"[{BROKEN_NUMBERS}, {OFF_THE_SCREEN}.cut]", width) == [[], []]


def test_nine_components_and_the_other_pods_have_colours_that_differ(tmp_path):
    usages = [Usage(f"component{number}", 1000, 1000, 0.1, None, 0, 0) for number in range(9)]
    bar, keys = browser.evaluate(page_of(3, tmp_path, masters=[Budget("m1", 96000, 300, usages)]), COLOURS)
    assert bar == keys
    assert [len(colour) for colour in bar] == [3] * 10  # a transparent one has four parts
    assert min(dist(*pair) for pair in combinations(bar, 2)) > 70
