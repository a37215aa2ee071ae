"""docs/inventory.md against the tables that it shows."""

import re
from pathlib import Path

import yaml
from ansible_collections.npuops.cluster.plugins.module_utils._npu.products import PRODUCTS
from ansible_collections.npuops.cluster.plugins.plugin_utils._labels.wanted import product_labels

REPOSITORY = Path(__file__).resolve().parents[3]
ROWS = [
    [cell.strip(" `") for cell in line.strip("|").split("|")]
    for line in re.findall(r"^\| `.*", (REPOSITORY / "docs/inventory.md").read_text(), re.MULTILINE)
]


def test_the_product_table():
    expected = []
    for product in PRODUCTS.values():
        labels = product_labels(product)
        columns = [labels.pop(key) or "" for key in ("accelerator", "accelerator-type")]
        also = ", ".join(f"{key}={value}" for key, value in labels.items() if value)
        expected.append(
            [product.group, product.name, product.generation, ", ".join(product.architectures), *columns, also]
        )
    assert [row for row in ROWS if len(row) == 7] == expected


def test_the_variable_table():
    spec = yaml.safe_load((REPOSITORY / "roles/worker_labels/meta/argument_specs.yml").read_text())
    options = spec["argument_specs"]["main"]["options"]
    shown = {row[0]: row[1] for row in ROWS if len(row) == 3}
    assert shown.keys() == options.keys()
    for name, option in options.items():
        assert "default" not in option or yaml.safe_load(shown[name]) == option["default"]
