"""Which product a worker is, from its declaration, its hardware and its Node's architecture."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._npu.products import ACCELERATORS, PRODUCTS, Product
from .model import Finding, Host

_PROBE_BROKE = ("npu_smi_failed", "npu_smi_timeout", "no_evidence")
_CHIP_TROUBLE = ("lost_chips", "unhealthy")


@dataclass
class Verdict:
    # It is one of these. Empty when only the generation is known, or not even that.
    products: tuple[str, ...] = ()
    generation: str | None = None
    findings: list[Finding] = field(default_factory=list)
    # None if neither a declaration nor the hardware tells.
    has_npus: bool | None = True

    @property
    def conflict(self) -> bool:
        return any(finding.kind == "conflict" for finding in self.findings)


def judge(host: Host, architecture: str) -> Verdict:
    if host.declared:
        verdict = _check_declared(PRODUCTS[host.declared], host, architecture)
    elif host.npu:
        verdict = _detect(host.npu, architecture)
        if host.is_plain_node and verdict.has_npus is False:
            verdict.findings = []
    else:
        message = f"its product is unknown, because {host.probe_failure}. Correct that, or put it in a product group."
        verdict = Verdict(findings=[Finding("undetected", message, fails=True)], has_npus=None)
    if host.npu:
        verdict.findings += [Finding("hardware", f"{message}.") for message in _messages(host.npu, *_CHIP_TROUBLE)]
    return verdict


def choose_from(groups: tuple[str, ...]) -> str:
    return f"Put it in one of these groups: {', '.join(groups)}."


def _check_declared(product: Product, host: Host, architecture: str) -> Verdict:
    objection = _objection(product, host.npu, architecture)
    if objection:
        message = (
            f"conflict: it is declared as {product.group}, but {objection}. "
            "Its labels are left as they are. Correct its group or its hardware."
        )
        return Verdict(findings=[Finding("conflict", message, fails=True)])
    findings = []
    doubt = host.probe_failure
    if host.npu:
        # Finding no NPU is no objection to the SoC board alone, which has none on PCI.
        doubt = "; ".join(_messages(host.npu, *_PROBE_BROKE, "no_npu"))
        if 0 < host.npu["chip_count"] < (product.chips or 0):
            message = f"it has {host.npu['chip_count']} of the {product.chips} chips of {product.group}."
            findings.append(Finding("hardware", message))
    if doubt:
        findings.append(Finding("unverified", f"taken as declared, but unverified: {doubt}."))
    return Verdict((product.group,), product.generation, findings)


def _objection(product: Product, npu: Mapping[str, Any] | None, architecture: str) -> str | None:
    if architecture not in product.architectures:
        return f"its Node is {architecture}, and that product is {' or '.join(product.architectures)}"
    if npu is None or product.group in npu["products"]:
        return None
    if npu["products"] or npu["chip_count"]:
        fitting = " or ".join(_on(architecture, npu["products"])) or "no known product"
        return "; ".join(_messages(npu, "mixed_families", "unknown_chip")) or f"its {_describe(npu)} fit {fitting}"
    return None if product.soc else "; ".join(_messages(npu, "no_npu"))


def _detect(npu: Mapping[str, Any], architecture: str) -> Verdict:
    generation = npu["generation"]
    fitting = _on(architecture, npu["products"])
    broken = _messages(npu, "mixed_families", "unknown_chip", *_PROBE_BROKE)
    findings = []
    if broken:
        message = f"{'; '.join(broken)}. The labels that depend on this are left as they are. Check the host."
        findings.append(Finding("undetected", message, fails=True))
    if not npu["products"] and broken:
        return Verdict(findings=findings, has_npus=True if npu["chip_count"] else None)
    if not npu["products"] and not npu["chip_count"]:
        message = f"{'; '.join(_messages(npu, 'no_npu'))}. It needs no workerselector. Product labels stay as found."
        return Verdict(findings=[Finding("no_npu", message)], has_npus=False)
    if not fitting:
        message = f"its {_describe(npu)} on {architecture} fit no product in MindCluster's label table."
        return Verdict((), generation, [*findings, Finding("unknown_product", message, generation in ACCELERATORS)])

    # A count that no product has is a broken server or a guest with some of its chips: neither is that product.
    whole = not npu["chip_count"] or any(PRODUCTS[group].chips in (None, npu["chip_count"]) for group in fitting)
    if not whole or _messages(npu, "unknown_board"):
        message = f"its {_describe(npu)} do not settle the product. {choose_from(fitting)}"
        return Verdict((), generation, [*findings, Finding("unsettled", message)])
    return Verdict(fitting, generation, findings)


def _on(architecture: str, groups: list[str]) -> tuple[str, ...]:
    return tuple(group for group in groups if architecture in PRODUCTS[group].architectures)


def _describe(npu: Mapping[str, Any]) -> str:
    board = npu["evidence"]["board_id"]
    return f"{npu['chip_count']} {npu['generation']} chips" + (f" (board {board})" if board else "")


def _messages(npu: Mapping[str, Any], *kinds: str) -> list[str]:
    return [finding["message"] for finding in npu["findings"] if finding["kind"] in kinds]
