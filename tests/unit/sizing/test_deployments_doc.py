from pathlib import Path

from ansible_collections.npuops.cluster.plugins.plugin_utils._components.deployments import ROWS

PAGE = (Path(__file__).parents[3] / "docs/deployments.md").read_text()


def test_the_page_shows_every_row_as_it_is():
    for row in ROWS:
        assert f"| `{row.role}` | `{row.name}` | `{row.prefix}` | {row.pause} |" in PAGE
        assert all(f"`{name}`" in PAGE for name in filter(None, (*row.fixed_flags, row.mindcluster_chart)))
