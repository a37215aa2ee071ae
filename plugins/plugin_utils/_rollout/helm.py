"""The Helm values that keep a change through an upgrade of the release."""

import json
import re

from .._planning.deployment import Deployment

# By the prefix in Volcano's chart: the flags that have a key of their own there.
_VOLCANO_FLAGS = {
    "scheduler": (
        "kube-api-qps",
        "kube-api-burst",
        "schedule-period",
        "node-worker-threads",
        "percentage-nodes-to-find",
    ),
    "controller": (
        "kube-api-qps",
        "kube-api-burst",
        "worker-threads",
        "worker-threads-for-gc",
        "worker-threads-for-podgroup",
    ),
}


def helm_values(deployment: Deployment) -> str | None:
    """Return them for the values that are ours. None if Helm does not manage it."""
    release, row, ours = deployment.annotations.get("meta.helm.sh/release-name"), deployment.row, deployment.ours()
    if not release or not ours:
        return None
    flags = {name: deployment.value((section, name)) for section, name in ours if section == "flags"}
    values: dict[str, object] = {}
    # Only MindCluster starts Volcano through a shell.
    if row.mindcluster_chart and (deployment.command.in_shell or not row.volcano_chart):
        chart, resources_key = "MindCluster's chart", f"{row.mindcluster_chart}.resources"
        values |= {f"{row.mindcluster_chart}.args": deployment.command.line.get("args")} if flags else {}
        # An unset key keeps the shipped figure.
        lost = [".".join(key) for key in ours if key[0] != "flags" and deployment.value(key) is None]
    else:
        chart, resources_key = "Volcano's own chart", f"custom.{row.volcano_chart}_resources"
        keys = {name: _volcano_key(str(row.volcano_chart), name) for name in flags}
        values |= {key: _typed(flags[name]) for name, key in keys.items() if key}
        lost = [f"--{name}" for name, key in keys.items() if not key]
    if len(flags) < len(ours):
        values = {resources_key: deployment.resources, **values}
    lines = [f"Helm manages {deployment.name}, and may undo this at its next upgrade."]
    if values:
        lines[0] += f" Add to the values of {release} ({chart}; each dot is a level):"
        lines += [f"  {key}: {json.dumps(value)}" for key, value in values.items()]
    if lost:
        lines.append(f"  {chart} cannot keep the change to {', '.join(lost)}: run site.yml after each upgrade.")
    return "\n".join(lines)


def _volcano_key(part: str, flag: str) -> str | None:
    if flag in _VOLCANO_FLAGS.get(part, ()):
        return f"custom.{part}_{flag.replace('-', '_')}"
    return {"v": f"custom.{part}_log_level", "leader-elect": "custom.leader_elect_enable"}.get(flag)


def _typed(value: str | None) -> object:
    """Return a value with its YAML type, because a chart's `if` treats the text "false" as true."""
    return json.loads(value) if value and re.fullmatch(r"true|false|0|[1-9][0-9]*", value) else value
