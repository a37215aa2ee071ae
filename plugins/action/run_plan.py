"""Write the run's plan, or compare the run with a saved plan."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._report.summary import next_command
from ..plugin_utils._review.collect import LABELS, Collector, cluster_uid
from ..plugin_utils._review.compare import check_cluster, check_plan
from ..plugin_utils._review.model import RunPlan
from ..plugin_utils._review.store import DEFAULT_PATH, read_plan, write_plan
from ..plugin_utils._review.ticket import headline
from ..plugin_utils._task.action import ClusterAction


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "step": {"type": "str", "choices": ["write", "open", "check", "check_labels"], "required": True},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        given = self.settings("master_tuning")["npuops_plan"]
        if given == "":
            raise NpuopsError("npuops_plan is empty", "Give the path of a plan, or leave the variable out.")
        self._path = Path(given or DEFAULT_PATH).absolute()
        if args["step"] == "write":
            return self._write(Collector(self).everything())
        saved = read_plan(self._path) if given else None
        if saved and args["step"] == "open":
            return self._open(saved)
        collector = Collector(self)
        if saved and args["step"] == "check_labels":
            labels = replace(saved, changes=[change for change in saved.changes if change.component == LABELS])
            check_plan(labels, self._path, collector.labels(), collector.present)
        elif args["step"] == "check":
            self._check(collector, saved)
        return {}

    def _write(self, plan: RunPlan) -> dict[str, Any]:
        lines = headline(plan)
        if not self.check_mode:
            lines.append(f"Plan: {write_plan(plan, self._path)} to review, and {self._path} to apply.")
            if plan.due and not plan.refusals:
                lines.append(f"Next: {next_command(self.task_vars, 'site', npuops_plan=str(self._path))}")
        self.say("\n".join(lines))
        titled = {"Refused": plan.refusals, "Needs attention": plan.attention}
        problems = [f"{title}:\n" + "\n".join(found) for title, found in titled.items() if found]
        return {"failed": True, "msg": "\n".join(problems)} if problems else {}

    def _open(self, saved: RunPlan) -> dict[str, Any]:
        """Refuse what can be refused before an interrupted change is finished, or a full etcd is recovered."""
        if saved.refusals:
            raise NpuopsError(
                f"The plan {self._path} was refused: {saved.refusals[0]}", "Remove the cause, and plan again."
            )
        found = None
        with suppress(NpuopsError):  # an interrupted change may have the API down; the later check asks again
            found = (cluster_uid(self), self.api.server) if saved.cluster else None
        if found:
            check_cluster(saved, self._path, *found)
        return {"reclaims": any(change.setting == "free space" for change in saved.changes)}

    def _check(self, collector: Collector, saved: RunPlan | None) -> None:
        # The control plane's refusals have ended the run by now.
        if refusals := (self.kept("deployment_preview") or {}).get("refusals"):
            raise NpuopsError("\n".join(refusals).rstrip("."), "Nothing was changed.")
        if saved:
            plan = collector.everything()
            check_plan(saved, self._path, plan, collector.present)
            due = f"{len(plan.due):,} of its {len(saved.due):,} changes are due"
            self.say(f"This run is as the plan {self._path} says: {due}.")
