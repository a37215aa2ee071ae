"""The plans as a summary and a diff that stay short on any fleet, and as data that leaves nothing out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._host.text import table
from .._inventory.inventory import some
from .model import Finding, NodePlan

_MOST_ENTRIES = 30
_MOST_OF_A_KIND = 10


def changes(plans: Sequence[NodePlan]) -> list[dict[str, Any]]:
    """Group the Nodes that change alike. The smallest groups come first, as they most need a look."""
    alike = defaultdict(list)
    for plan in plans:
        if plan.node and plan.relabels:
            steps = tuple((key, plan.present.get(key), value) for key, value in sorted(plan.changes.items()))
            taints = sorted(plan.taint_changes.items())
            steps += tuple((f"taint {name}", plan.node.taint_values.get(name), value) for name, value in taints)
            alike[steps].append(plan.node.name)
    return [
        {
            "nodes": names,
            "before": {key: old for key, old, _new in steps if old is not None},
            "after": {key: new for key, _old, new in steps if new is not None},
        }
        for steps, names in sorted(alike.items(), key=lambda entry: len(entry[1]))
    ]


def diff(entries: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    shown = [
        {
            **{f"{side}_header": _nodes(entry["nodes"]) for side in ("before", "after")},
            **{side: "".join(f"{key}={value}\n" for key, value in entry[side].items()) for side in ("before", "after")},
        }
        for entry in entries[:_MOST_ENTRIES]
    ]
    rest = [name for entry in entries[_MOST_ENTRIES:] for name in entry["nodes"]]
    return shown + ([{"prepared": f"Other changes, which -v lists, on {_nodes(rest)}\n"}] if rest else [])


def findings(plans: Sequence[NodePlan]) -> dict[Finding, list[str]]:
    hosts = defaultdict(list)
    for plan in plans:
        for finding in plan.findings:
            hosts[finding].append(plan.host.name)
    return hosts


def problems(plans: Sequence[NodePlan]) -> list[str]:
    """Return the problems, with the name of every host that fails the run."""
    return _lines({finding: hosts for finding, hosts in findings(plans).items() if finding.fails}, len(plans))


def report(plans: Sequence[NodePlan], check_mode: bool) -> list[str]:
    matched = [plan for plan in plans if plan.node]
    changing = [plan for plan in matched if plan.relabels]
    lines = [f"Labels {'would change' if check_mode else 'changed'} on {len(changing)} of {len(matched)} Nodes."]
    lines += _about_records(matched, check_mode)
    fleet = Counter((_product(plan), _selector(plan.after)) for plan in matched if plan.host.worker)
    if fleet:
        rows = [(product, count, selector) for (product, selector), count in sorted(fleet.items())]
        lines += table(("Product", "Nodes", "nodeSelector for jobs"), rows).splitlines()
    if any(plan.changes.get("accelerator-type") not in (None, "module") for plan in changing):
        lines.append(
            "Volcano places a 910 job on these Nodes only if it selects their accelerator-type or names a policy."
        )
    plugins = [name for plan in changing for name in plan.plugins_to_restart]
    if plugins:
        lines.append(f"Restart the device plugin, which reads server-usage only when it starts: {some(plugins, 20)}.")
    return lines + _lines({finding: hosts for finding, hosts in findings(plans).items() if not finding.fails}, 20)


def _about_records(plans: Sequence[NodePlan], check_mode: bool) -> Iterator[str]:
    if count := sum(bool(plan.hardware_change) for plan in plans):
        yield f"The record of the hardware {'would change' if check_mode else 'changed'} on {count} Node(s)."
    if count := sum(plan.host.is_recalled for plan in plans):
        yield f"{count} unchanged worker(s) were not probed. To probe them, set worker_labels_force_probe=true."


def _lines(found: Mapping[Finding, list[str]], most_hosts: int) -> list[str]:
    """Yield a line for each finding. After a few of one kind, only name the other hosts."""
    by_kind = defaultdict(list)
    for finding, hosts in found.items():
        by_kind[finding.kind].append((finding, hosts))
    lines = []
    for kind, entries in by_kind.items():
        lines += [f"{some(hosts, most_hosts)}: {finding.message}" for finding, hosts in entries[:_MOST_OF_A_KIND]]
        rest = dict.fromkeys(host for _text, hosts in entries[_MOST_OF_A_KIND:] for host in hosts)
        if rest:
            lines.append(f"{some(rest, most_hosts)}: more of the kind '{kind}', which -v lists.")
    return lines


def _product(plan: NodePlan) -> str:
    return " or ".join(plan.products) or "(not settled)"


def _selector(labels: Mapping[str, str]) -> str:
    keys = ["accelerator-type" if "accelerator-type" in labels else "accelerator", "host-arch"]
    keys += ["servertype"] if labels.get("servertype") == "soc" else []
    return "{" + ", ".join(f"{key}: {labels[key]}" for key in keys if key in labels) + "}"


def _nodes(names: Sequence[str]) -> str:
    return f"Node {names[0]}" if len(names) == 1 else f"{len(names)} Nodes: {some(names)}"
