"""Take the Deployments through their changes: every check first, then the rollouts, together where they can be."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from ...module_utils._host.errors import NpuopsError
from .._inventory.inventory import some
from .._kube.api import KubeApi
from .._planning.deployment import ORIGINAL, UNPROVEN
from .._planning.plan import stops_first
from . import patches
from .change import Change, Order, Step
from .checks import Checks
from .coming import Coming
from .interrupt import Interrupted, deferred_interrupt, never
from .probe import Probes, clear_probes, left_probes
from .proof import Prover

# For the estimate: what a pod usually takes to stop and start, and what the probe pods take.
_REPLACE_SECONDS, _PROBE_SECONDS = 5, 5


@dataclass
class Outcome:
    """What happened to one role's Deployments."""

    changed: bool = False
    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class Resize:
    api: KubeApi
    say: Callable[[str], None]
    waiting: Callable[[str], AbstractContextManager[None]]
    outcomes: dict[str, Outcome]
    reverting: bool
    # The API only tries each patch.
    dry_run: bool
    starts_probes: bool
    coming: Coming
    steps: list[Step] = field(default_factory=list)
    done: list[Change] = field(default_factory=list)
    # What only the probe pods of a real run can find out.
    notes: list[str] = field(default_factory=list)
    seconds: int = 0

    @property
    def has_failed(self) -> bool:
        return any(outcome.problems for outcome in self.outcomes.values())

    def run(self, changes: list[Change]) -> None:
        """Apply the changes, if every new pod can be created, placed and started. Those that free room go first."""
        self._clear_probes(changes)
        real = sorted((change for change in changes if change.summary), key=lambda change: change.growth >= 0)
        checks = Checks(self.api, self.coming)
        self.steps = self._checked(checks, real)
        for change, order in self.steps:
            with self._guarded(change):
                patch = patches.change(change.deployment, change.setup, change.pace(order), self.reverting)
                Prover(self.api, self.say, change.watch, dry_run=True).send(change.deployment, patch)
        self._probe(checks, [change for change, _order in self.steps])
        groups = list(checks.groups(self.steps))
        self.seconds += sum(max(_seconds(*step) for step in group) for group in groups)
        if self.has_failed:
            return
        self._finish_earlier_run([change for change in changes if not change.summary])
        has_settled = not self.dry_run
        while groups and not self.has_failed:
            if has_settled:
                # Time has passed, and an earlier pod may have landed elsewhere than it was booked.
                checks = Checks(self.api, self.coming)
                groups = list(checks.groups(self._checked(checks, [step[0] for group in groups for step in group])))
            if not self.has_failed:
                has_settled &= all(change.watch.wait for change, _order in groups[0])
                self._change(groups.pop(0))
        for change, _order in (step for group in groups for step in group):
            self._outcome(change).lines.append(f"{change.deployment.name}: not changed, because of that failure")

    def _outcome(self, change: Change) -> Outcome:
        return self.outcomes[change.deployment.row.role]

    @contextmanager
    def _guarded(self, change: Change) -> Iterator[None]:
        try:
            yield
        except NpuopsError as error:
            self._outcome(change).problems.append(str(error))

    def _checked(self, checks: Checks, changes: list[Change]) -> list[Step]:
        steps = []
        for change in changes:
            with self._guarded(change):
                steps.append((change, checks.order(change)))
        return steps

    def _clear_probes(self, changes: list[Change]) -> None:
        for namespace, change in {change.deployment.namespace: change for change in changes}.items():
            with self._guarded(change):
                if (left_probes if self.dry_run else clear_probes)(self.api, namespace):
                    self._outcome(change).changed = True
                    self._outcome(change).lines.append("Deleted the probe pods of a run that was killed")

    def _probe(self, checks: Checks, changes: list[Change]) -> None:
        # The probes of one namespace would compete for its quota, so there they take turns.
        queues: dict[str, list[tuple[Change, Probes]]] = {}
        for change in changes:
            with self._guarded(change):
                probes = checks.probes(change)
                if probes and not self.starts_probes:
                    for line in probes.preview():
                        self.say(line)
                        self.notes.append(line)
                        self._outcome(change).lines.append(line)
                if probes and probes.names:
                    key = change.deployment.namespace if checks.has_quota(change) else change.deployment.path
                    queues.setdefault(key, []).append((change, probes))
        self.seconds += _PROBE_SECONDS * max(map(len, queues.values()), default=0)
        if not queues or not self.starts_probes or self.has_failed:
            return

        def take_turns(queue: list[tuple[Change, Probes]]) -> None:
            for turn, (change, probes) in enumerate(queue):
                self.say(f"{change.deployment.name}: checking that its pod can start on {some(probes.names)}.")
                with self._guarded(change):
                    probes.run(interrupted, follows_others=bool(turn))

        names = _names(change for queue in queues.values() for change, _probes in queue)
        with deferred_interrupt() as interrupted, self.waiting(f"{names}: waiting for the probe pods"):
            _together(take_turns, list(queues.values()))

    def _change(self, group: list[Step]) -> None:
        for change, order in group:
            self.say(f"{change.deployment.name}: {change.summary}; {_in_words(change, order)}.")
        watched = [change for change, _order in group if change.watch.wait and not self.dry_run]
        if watched:
            # Said now, as Ansible prints nothing from a task after Ctrl-C.
            self.say(f"{_names(watched)}: Ctrl-C now puts the previous spec back, and waits for that pod.")
            with deferred_interrupt() as interrupted, self._waiting_for(watched):
                _together(lambda step: self._apply(*step, interrupted), group)
        else:
            for change, order in group:
                self._apply(change, order, never)
        for change, order in (step for step in group if step[0] in self.done):
            line, pace = f"{change.deployment.name}: {change.summary}", change.pace(order)
            if not change.watch.wait:
                kept = f", so it keeps the strategy {pace.strategy['type']} that was set for this until a run waits"
                line += "; not waited for" + kept * (pace != patches.pace_of(change.deployment))
            self._outcome(change).lines.append(line)

    def _apply(self, change: Change, order: Order, interrupted: Interrupted) -> None:
        deployment = change.deployment
        with self._proving(change) as prover:
            sent = prover.send(deployment, patches.change(deployment, change.setup, change.pace(order), self.reverting))
            if change.watch.wait and not self.dry_run:
                prover.prove(sent, bool(deployment.available), self.reverting, interrupted)
            self.done.append(change)

    def _finish_earlier_run(self, changes: list[Change]) -> None:
        def finish(change: Change) -> None:
            with self._proving(change) as prover:
                prover.changed = True
                if not self.dry_run:
                    prover.prove(change.deployment, True, self.reverting, never)
                self._outcome(change).lines.append(f"{change.deployment.name}: finished the change of an earlier run")

        unproven = [change for change in changes if change.watch.wait and change.deployment.record(UNPROVEN)]
        if unproven:
            self.seconds += max(change.watch.stable_seconds for change in unproven)
            if not self.dry_run:
                self.say(f"{_names(unproven)}: Ctrl-C now leaves an earlier run's change in place, and unproven.")
            with self._waiting_for(unproven):
                _together(finish, unproven)
        for change in (change for change in changes if self.reverting and change not in unproven):
            deployment = change.deployment
            if deployment.record(ORIGINAL):
                with self._proving(change) as prover:
                    prover.send(deployment, patches.forget_original(deployment))
            else:
                line = f"{deployment.name}: it has no record of a change, so nothing was reverted"
                self._outcome(change).lines.append(line)

    @contextmanager
    def _proving(self, change: Change) -> Iterator[Prover]:
        prover = Prover(self.api, self.say, change.watch, self.dry_run)
        with self._guarded(change):
            yield prover
        if prover.changed:
            self._outcome(change).changed = True

    def _waiting_for(self, changes: list[Change]) -> AbstractContextManager[None]:
        seconds = max(change.watch.stable_seconds for change in changes)
        return self.waiting(f"{_names(changes)}: waiting for each new pod to start and stay up for {seconds} s")


def _together[Item](work: Callable[[Item], None], items: list[Item]) -> None:
    with ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(work, items))


def _names(changes: Iterable[Change]) -> str:
    return ", ".join(change.deployment.name for change in changes)


def _in_words(change: Change, order: Order) -> str:
    if order is Order.STOP_FIRST:
        return stops_first(change.deployment.component)
    if order is Order.IN_TURN:
        return "its pods are replaced one at a time, while the others serve"
    return "its new pod starts before the old one stops"


def _seconds(change: Change, order: Order) -> int:
    turns = change.deployment.replicas if order is Order.IN_TURN else min(1, change.deployment.replicas)
    return change.watch.wait * turns * (_REPLACE_SECONDS + change.watch.stable_seconds)
