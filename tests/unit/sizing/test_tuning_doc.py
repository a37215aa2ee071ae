from pathlib import Path

from ansible_collections.npuops.cluster.plugins.module_utils.quantity import format_amount
from ansible_collections.npuops.cluster.plugins.plugin_utils.sizing.flags import SHUTDOWN_FLAGS, WATCH_CACHE_SIZES
from ansible_collections.npuops.cluster.plugins.plugin_utils.sizing.tiers import STATIC_PODS, TIERS, VOLCANO

PAGE = (Path(__file__).parents[3] / "docs/tuning.md").read_text()


def test_the_page_shows_every_tier_as_it_is():
    for tier in TIERS:
        requests = [
            f"{tier.request(name, 'cpu') / 1000:g}"
            + (f", {format_amount('memory', memory)}" if (memory := tier.request(name, "memory")) else "")
            for name in (*STATIC_PODS, *VOLCANO)
        ]
        inflight = " / ".join(map(str, tier.inflight.values()))
        cells = [f"{tier.cards:,}", f"{tier.serves_up_to:,}", inflight, format_amount("memory", tier.quota), *requests]
        assert f"| {' | '.join(cells)} |" in PAGE


def test_the_page_shows_the_fixed_flags_as_they_are():
    assert all(f"`--{flag}={value}`" in PAGE for flag, (value, _reason) in SHUTDOWN_FLAGS.items())
    assert ",".join(f"{name}#{size}" for name, size in WATCH_CACHE_SIZES.items()) in PAGE
