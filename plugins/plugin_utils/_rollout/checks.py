"""Checks, before any pod is stopped, that each change can be made. It says in which order, and which together."""

from collections.abc import Iterator

from ...module_utils._host.errors import NpuopsError
from .._inventory.inventory import some
from .._kube.api import KubeApi
from .._planning.election import share_an_election
from .._planning.fit import main_container
from .admission import Admission
from .change import Change, Order, Step
from .coming import Coming
from .probe import Probes
from .references import check_references
from .rollout import has_ended, live_pods, own_pods
from .room import Room


class Checks:
    """The cluster at one moment. Each change that passes is booked, so that the next one allows for it."""

    def __init__(self, api: KubeApi, coming: Coming) -> None:
        self._api = api
        self._room = Room(api, coming)
        self._namespaces: dict[str, Admission] = {}

    def order(self, change: Change) -> Order:
        """Return how its pods are to be replaced. Refuse if the new ones could not follow the old."""
        deployment = change.deployment
        if deployment.body["spec"].get("paused"):
            raise NpuopsError(f"{deployment.name} is paused", "Resume its rollout and run again.")
        if not deployment.replicas:
            return Order.BESIDE
        self._check_election(change)
        tight = self._admission(change).must_stop_first(change, live_pods(self._api, deployment))
        check_references(self._api, deployment)
        stop_first = self._room.must_stop_first(change, may_overlap=change.may_overlap and not tight)
        if stop_first and deployment.row.is_webhook:
            return self._in_turn(change, "its namespace's quota" if tight else "the Nodes")
        if not change.watch.wait and (stop_first or deployment.recreates):
            self._refuse_a_stall(change)
        return Order.STOP_FIRST if stop_first else Order.BESIDE

    def groups(self, steps: list[Step]) -> Iterator[list[Step]]:
        """Split the steps, in their order, into groups whose members need no room from each other."""
        while steps:
            size = 1
            while size < len(steps) and self._are_independent(steps[: size + 1]):
                size += 1
            yield steps[:size]
            steps = steps[size:]

    def probes(self, change: Change) -> Probes | None:
        """Return None if no pod will be stopped."""
        # A pod that is still pending counts too: it may be serving by the time that it is stopped.
        old_pods = live_pods(self._api, change.deployment)
        if not old_pods or not change.deployment.replicas:
            return None
        return Probes(self._api, change.deployment, self._room.landings(change), old_pods, change.watch.timeout)

    def has_quota(self, change: Change) -> bool:
        return self._admission(change).has_quota

    def _admission(self, change: Change) -> Admission:
        namespace = change.deployment.namespace
        if namespace not in self._namespaces:
            self._namespaces[namespace] = Admission(self._api, namespace)
        return self._namespaces[namespace]

    def _are_independent(self, steps: list[Step]) -> bool:
        steps = [(change, order) for change, order in steps if change.deployment.replicas]
        return self._room.holds_together(steps) and all(one.holds_together(steps) for one in self._namespaces.values())

    def _check_election(self, change: Change) -> None:
        before, after, row = change.deployment, change.after, change.deployment.row
        if row.is_webhook:
            return
        is_lost = before.elects_leader and not change.may_overlap
        if before.replicas > 1 and not after.elects_leader:
            state = "no leader election" if after.elects_leader is False else "does not show a leader election"
            remedy = f", or set leader-elect: true in {row.prefix}_flags," if row.can_elect else ""
            raise NpuopsError(
                f"{before.name} {'would have' if is_lost else 'has'} {before.replicas} replicas and {state}",
                f"Scale it to 1{remedy} and run again.",
            )
        if not is_lost:
            return
        selector = f"app in ({','.join(row.apps)})"
        for pod in self._api.items("/api/v1/pods", labelSelector=selector, fieldSelector="status.phase=Running"):
            other = main_container(pod["spec"], row.name)
            if not before.owns(pod) and share_an_election(other, before.container):
                raise NpuopsError(
                    f"{before.name} was not changed: its new flags would take it out of the leader election that it "
                    f"holds with {pod['metadata']['namespace']}/{pod['metadata']['name']}, and both would work at once",
                    f"Remove that pod's Deployment, or keep the election's flags in {row.prefix}_flags as they are.",
                )

    def _in_turn(self, change: Change, place: str) -> Order:
        deployment = change.deployment
        if deployment.available < 2:
            raise NpuopsError(
                f"{deployment.name} was not changed: there is no room in {place} for its new pod beside the old one, "
                f"and while it has no pod, {deployment.row.pause}",
                f"Make room for a second pod, or ask for less in {deployment.variable}.",
            )
        return Order.IN_TURN

    def _refuse_a_stall(self, change: Change) -> None:
        deployment = change.deployment
        if ended := [pod["metadata"]["name"] for pod in own_pods(self._api, deployment) if has_ended(pod)]:
            raise NpuopsError(
                f"{deployment.name} was not changed: while its ended pods are listed ({some(ended, 3)}), "
                "Kubernetes may take ten minutes to start the new one",
                f"Delete them, or leave {deployment.row.role}_wait on, which sees the rollout through.",
            )
