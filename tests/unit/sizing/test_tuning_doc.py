from pathlib import Path

from ansible_collections.npuops.cluster.plugins.module_utils._host.quantity import format_amount
from ansible_collections.npuops.cluster.plugins.plugin_utils._components.table import COMPONENTS
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.flags import SHUTDOWN_FLAGS, WATCH_CACHE_SIZES
from ansible_collections.npuops.cluster.plugins.plugin_utils._planning.tiers import TIERS

PAGE = (Path(__file__).parents[3] / "docs/tuning.md").read_text()


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def size(tier, name):
    memory = tier.request(name, "memory")
    return f"{tier.request(name, 'cpu') / 1000:g}" + (f", {format_amount('memory', memory)}" if memory else "")


def tier_rows():
    return [
        row("Up to (cards)", *(f"{tier.serves_up_to:,}" for tier in TIERS)),
        row("In flight: reads / writes", *(" / ".join(map(str, tier.seats)) for tier in TIERS)),
        row("etcd's quota", *(format_amount("memory", tier.quota) for tier in TIERS)),
        *(row(name, *(size(tier, name) for tier in TIERS)) for name in COMPONENTS),
    ]


def rate_rows():
    return [row(name, one.rate.default[0], *one.rate.by_tier) for name, one in COMPONENTS.items() if one.rate]


def test_the_page_shows_every_tier_as_it_is():
    assert "\n".join(tier_rows()) in PAGE
    assert "\n".join(rate_rows()) in PAGE


def test_the_page_shows_the_fixed_flags_as_they_are():
    assert all(f"`--{flag}={value}`" in PAGE for flag, (value, _reason) in SHUTDOWN_FLAGS.items())
    assert ",".join(f"{name}#{size}" for name, size in WATCH_CACHE_SIZES.items()) in PAGE
