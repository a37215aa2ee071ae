"""The labels that a Node should have, and so what must change on it."""

from collections.abc import Iterable, Mapping
from functools import cache

from ...module_utils._npu.products import ACCELERATORS, ARM, TABLES, X86, Product
from .hardware_record import record_change
from .mindcluster import MindCluster
from .model import Changes, Finding, Host, Node, NodePlan
from .ownership import WORKER_ROLE, is_device_plugins, is_foreign
from .product import Verdict, choose_from, judge
from .site_plan import plan_site_values

MASTER_LABELS = {"masterselector": "dls-master-node"}
WORKER_LABELS = {WORKER_ROLE: "worker", "workerselector": "dls-worker-node"}
HOST_ARCH = {ARM: "huawei-arm", X86: "huawei-x86"}
PRODUCT_KEYS = ("accelerator", "accelerator-type", "server-usage", "servertype")
_CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
# On A5 the type is optional and follows the cabling, which no probe shows, so it is the user's to set.
_A5_TYPES = ("350-", "850-", "950-")


def product_labels(product: Product) -> Changes:
    return {
        "accelerator": ACCELERATORS[product.generation],
        "accelerator-type": product.accelerator_type,
        "server-usage": "infer" if product.inference else None,
        "servertype": "soc" if product.soc else None,
    }


def plan_node(host: Host, node: Node, mindcluster: MindCluster) -> NodePlan:
    plan = NodePlan(host, node)
    wanted = _master_labels(host, node)
    if host.worker:
        if node.architecture not in HOST_ARCH:
            message = (
                f"its Node's architecture is {node.architecture or 'not reported'}, and MindCluster knows "
                f"{ARM} and {X86}. Its labels are left as they are. Check its kubelet, or take it out of the workers."
            )
            plan.findings.append(Finding("conflict", message, fails=True))
            return plan
        verdict = judge(host, node.architecture)
        plan.products, plan.findings = verdict.products, verdict.findings
        if verdict.conflict:
            plan.hardware_change = record_change(host, node, is_conflict=True)
            return plan
        wanted |= {WORKER_ROLE: WORKER_LABELS[WORKER_ROLE], "host-arch": HOST_ARCH[node.architecture]}
        wanted |= _npu_labels(plan, verdict, mindcluster)
        wanted |= _daemon_labels(plan, verdict, mindcluster)
    elif host.worker is False:
        wanted |= dict.fromkeys([*WORKER_LABELS, "host-arch", "nodeDEnable", *PRODUCT_KEYS])

    for key, value in wanted.items():
        if node.labels.get(key) == value:
            continue
        if is_foreign(key, node.labels):
            # No component reads the role's value, so KubeKey's empty one serves as well as ours.
            if value is not None and key != WORKER_ROLE:
                message = (
                    f"conflict: it needs {key}={value}, but has {key}={node.labels[key]}, which is not "
                    f"MindCluster's and is kept. If nothing uses that, run `kubectl label node NAME {key}-` "
                    "and run again."
                )
                plan.findings.append(Finding("foreign", message, fails=True))
        elif not is_device_plugins(key, node.labels):
            plan.changes[key] = value
        elif value is not None or (host.worker and key == "accelerator-type"):
            message = (
                f"{key}={node.labels[key]} is the device plugin's and is kept, though its product has "
                f"{value or 'none'}. Check its group; if that is right, remove the label by hand and run again."
            )
            plan.findings.append(Finding("kept", message))
    plan_site_values(plan, node)
    plan.hardware_change = record_change(host, node)
    return plan


@cache
def agreed_labels(groups: tuple[str, ...], tables: tuple[str, ...]) -> Mapping[str, str | None]:
    """Return the product labels that are the same whichever of these groups and tables applies."""
    return _agreed(product_labels(TABLES[table][group]) for group in groups for table in tables)


def _agreed(label_sets: Iterable[Changes]) -> Changes:
    first, *others = label_sets
    return {key: value for key, value in first.items() if all(other[key] == value for other in others)}


def _master_labels(host: Host, node: Node) -> Changes:
    if host.master:
        return dict(MASTER_LABELS)
    if host.master is None and any(role in node.labels for role in _CONTROL_PLANE_ROLES):
        return {}
    return dict.fromkeys(MASTER_LABELS)


def _npu_labels(plan: NodePlan, verdict: Verdict, mindcluster: MindCluster) -> Changes:
    """Return the product labels that are certain, and add a finding to the plan for the others."""
    if not verdict.products:
        return {"accelerator": ACCELERATORS[verdict.generation]} if verdict.generation in ACCELERATORS else {}
    tables = (plan.host.table,) if plan.host.table else mindcluster.tables
    labels = dict(agreed_labels(verdict.products, tables))
    open_keys = " and ".join(key for key in PRODUCT_KEYS if key not in labels)
    if any(len(agreed_labels((group,), tables)) < len(PRODUCT_KEYS) for group in verdict.products):
        message = (
            f"{open_keys} depend on the MindCluster release, which the device plugin's image "
            f"({', '.join(mindcluster.plugin_images)}) does not tell. Set npuops_mindcluster_version."
        )
        plan.findings.append(Finding("version", message, fails=True))
    elif open_keys:
        message = f"the hardware does not settle {open_keys}, left as found. {choose_from(verdict.products)}"
        plan.findings.append(Finding("unsettled", message))
    if verdict.generation == "A5" and plan.present.get("accelerator-type", "").startswith(_A5_TYPES):
        del labels["accelerator-type"]
    return labels


def _daemon_labels(plan: NodePlan, verdict: Verdict, mindcluster: MindCluster) -> Changes:
    """Return the labels that bring NodeD and the NPU exporter to a Node, and that make Volcano expect NodeD there."""
    noded = plan.host.noded
    labels: Changes = {"nodeDEnable": None} if noded is False else {}
    if verdict.has_npus:
        labels["workerselector"] = WORKER_LABELS["workerselector"]
        if noded or (noded is None and mindcluster.has_noded):
            labels["nodeDEnable"] = "on"
    # The SoC board has no NPU on PCI, so finding none there proves nothing.
    elif verdict.has_npus is False and plan.present.get("servertype") != "soc":
        labels |= {"workerselector": None, "nodeDEnable": None}
    return labels
