"""Which hosts take each step of a restore, given how the steps before it went. Pure functions.

The rule behind it: a member starts only when every other member has the same data, or is known to be held stopped.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .plan import Plan

FORWARD = ("prepare", "stop", "swap", "start", "prove", "write", "open")
BACK = ("halt", "put_back", "start_old", "prove_old", "open_old")
STEPS = (*FORWARD, *BACK, "finish")


@dataclass(frozen=True)
class Course:
    plan: Plan
    # By step, then by each host that took it. A failure has an `error`.
    results: Mapping[str, Mapping[str, Mapping[str, Any]]]

    def hosts(self, step: str) -> list[str]:
        plan, passed = self.plan, self.passed
        is_due, hosts = {
            "prepare": (not plan.resumes, plan.hosts),
            "stop": (self._all("prepare"), plan.hosts),
            "swap": (self._all("stop"), plan.hosts),
            "start": (plan.resumes or self._all("swap"), plan.etcd_hosts),
            "prove": (self._quorum("start"), passed("start")),
            "write": (self._quorum("prove"), passed("prove")[:1]),
            "open": (bool(passed("write")), plan.hosts),
            "halt": (self._goes_back and self._tried("start"), plan.hosts),
            "put_back": (self._goes_back and self._is_quiet, plan.hosts),
            "start_old": (True, [host for host in passed("put_back") if host in plan.etcd_hosts]),
            "prove_old": (self._quorum("start_old"), passed("start_old")),
            "open_old": (True, passed("put_back")),
            "finish": (self.serves or self._all("put_back") or not self._is_open, plan.hosts),
        }[step]
        return hosts if is_due else []

    def passed(self, step: str) -> list[str]:
        return [host for host, result in self.results.get(step, {}).items() if "error" not in result]

    @property
    def serves(self) -> bool:
        """A quorum takes writes, and an API server is ready if there is any."""
        api = self.plan.api_hosts
        return bool(self.passed("write")) and (not api or not set(api).isdisjoint(self.passed("open")))

    @property
    def old_data_serves(self) -> bool:
        return self._quorum("prove_old")

    @property
    def leaves_clients_ahead(self) -> bool:
        """Whether the old data is back after an API server may have served the restored data, at higher revisions."""
        was_open = self._tried("open") or bool(self.plan.pending) or self.plan.resumes
        return bool(self.plan.api_hosts) and was_open and self._all("put_back") and self.old_data_serves

    @property
    def errors(self) -> list[str]:
        return [
            f"{host}, at {step}: {result['error']}"
            for step in STEPS
            for host, result in self.results.get(step, {}).items()
            if "error" in result
        ]

    @property
    def outcome(self) -> str:
        if self.serves:
            rest = " A host has a fault. Repair it; it needs no second restore." if self.errors else ""
            if any(result.get("unfinished") or "error" in result for result in self.results["finish"].values()):
                rest = " Not every host finished. Correct that, and run again to finish there."
            return f"The snapshot is restored, and the cluster serves it.{rest}"
        if not self._is_open:
            return "The restore failed before it stopped anything."
        if self._all("put_back"):
            state = "serves again" if self.old_data_serves else "does not serve"
            return f"The restore failed, and the old data is back. It {state}."
        if self._goes_back:
            return "The restore failed, and could not be undone on every host. Correct that, and run again."
        return "The restored cluster does not serve, and the old data would not either. Correct that, and run again."

    @property
    def _is_open(self) -> bool:
        """Whether this run has left something to finish or undo."""
        return self._tried("stop") or self.plan.resumes

    @property
    def _is_untouched(self) -> bool:
        return not (self._tried("swap") or self.plan.pending or self.plan.resumes)

    @property
    def _goes_back(self) -> bool:
        """Not to empty disks, nor for an API server that failed on the old data too."""
        helps = self.plan.has_old_data and (self.plan.api_served or not self.passed("write"))
        return self._is_open and not self.serves and (helps or self._is_untouched)

    @property
    def _is_quiet(self) -> bool:
        return self._is_untouched or self._all("halt" if self._tried("start") else "stop")

    def _tried(self, step: str) -> bool:
        return bool(self.results.get(step))

    def _all(self, step: str) -> bool:
        return len(self.passed(step)) == len(self.plan.hosts)

    def _quorum(self, step: str) -> bool:
        return len(self.passed(step)) > len(self.plan.etcd_hosts) // 2
