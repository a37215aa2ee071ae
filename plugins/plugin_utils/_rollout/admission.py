"""Asks the API, before anything is stopped, whether it would create a Deployment's new pod, and the old one again."""

from collections import Counter
from collections.abc import Iterator

from ...module_utils._host.errors import NpuopsError
from .._kube.api import ApiError, Json, KubeApi
from .._planning.deployment import Deployment
from .._planning.namespace import counts, limit_rules, quota_amounts, quotas_of, resource_of, usage, with_defaults
from .._planning.value import spoken
from .change import Change, Order, Step


def is_over_quota(error: ApiError) -> bool:
    """Return whether a quota refused the pod. The API checks that last, so the pod passed all other checks."""
    return error.status == 403 and "exceeded quota" in error.cause


def reason_of(error: ApiError) -> str:
    return error.cause.partition(f"({error.status}): ")[2] or error.cause


class Admission:
    """The namespace as it is now. Each proof books its pods in the quotas, so that the next one allows for them."""

    def __init__(self, api: KubeApi, namespace: str) -> None:
        self._api = api
        self._rules = limit_rules(api, namespace)
        self._quotas = quotas_of(api, namespace)
        self._booked: dict[str, Counter[str]] = {quota["metadata"]["name"]: Counter() for quota in self._quotas}
        # By Deployment: the specs of its new pods and of its old ones.
        self._tried: dict[str, tuple[list[Json], list[Json]]] = {}
        self.has_quota = bool(self._quotas)

    def must_stop_first(self, change: Change, old_pods: list[Json]) -> bool:
        """Say whether a quota has room for the new pods only once the old ones are gone. Refuse if it never has."""
        deployment, old = change.deployment, [pod["spec"] for pod in old_pods]
        new, refusal = self._try(change.after, old)
        if refusal:
            raise NpuopsError(
                f"{deployment.name} was not changed: Kubernetes would refuse its new pod: {refusal}",
                f"Allow that pod in the namespace {deployment.namespace}. If its size is the cause, "
                f"you can set another in {deployment.variable}.",
            )
        if old and (refusal := self._try(deployment, old)[1]):
            raise NpuopsError(
                f"{deployment.name} was not changed: if its new pod failed, Kubernetes would refuse to create "
                f"the present one again: {refusal}",
                f"Allow the present pod in the namespace {deployment.namespace} until the change is done.",
            )
        stop_first = any(self._excesses(new, []))
        for quota in self._quotas:
            self._booked[quota["metadata"]["name"]].update(_taken(quota, new))
            self._booked[quota["metadata"]["name"]].subtract(_taken(quota, old))
        self._tried[deployment.path] = new, old
        return stop_first

    def holds_together(self, steps: list[Step]) -> bool:
        """Say whether the quotas allow each of these rollouts its most at the same moment."""
        for quota in self._quotas:
            more = Counter[str]()
            for change, order in steps:
                new, old = (_taken(quota, specs) for specs in self._tried.get(change.deployment.path, ([], [])))
                more += new if order is Order.BESIDE else new - old
            used = Counter(quota_amounts(quota.get("status", {}).get("used")))
            limits = quota_amounts(quota["spec"].get("hard"))
            if any(more[key] and used[key] + more[key] > hard for key, hard in limits.items()):
                return False
        return True

    def _try(self, deployment: Deployment, old: list[Json]) -> tuple[list[Json], str | None]:
        """Return the specs of its pods, and why they could not take the place of `old`."""
        pod = deployment.pod()
        try:
            spec = self._api.try_creating(deployment.pods_path, pod)["spec"]
        except ApiError as error:
            if error.status in (0, 401):
                raise
            if "cannot create resource" in error.cause:
                raise NpuopsError(
                    f"{deployment.name} was not changed, as its new pod could not be tried first: {reason_of(error)}",
                    f"Use a kubeconfig whose user may create and delete pods in {deployment.namespace}.",
                ) from None
            if not is_over_quota(error):
                return [], reason_of(error)
            spec = with_defaults(pod["spec"], self._rules)
            if not any(self._excesses([spec], [], booked=False)):
                return [], reason_of(error)  # the API counts more than we can see, so we cannot say what is freed
        specs = [spec] * deployment.replicas
        return specs, next(self._excesses(specs, old), None)

    def _excesses(self, new: list[Json], gone: list[Json], booked: bool = True) -> Iterator[str]:
        for quota in self._quotas:
            name, needed, freed = quota["metadata"]["name"], _taken(quota, new), _taken(quota, gone)
            used = Counter(quota_amounts(quota.get("status", {}).get("used")))
            used.update(self._booked[name] if booked else {})
            for key, hard in quota_amounts(quota["spec"].get("hard")).items():
                left = max(0, hard - max(0, used[key] - freed[key]))
                if needed[key] > left:
                    need, room = (spoken(resource_of(key), value) for value in (needed[key], left))
                    yield f"it needs {need} of {key}, and the ResourceQuota {name} leaves {room}"


def _taken(quota: Json, specs: list[Json]) -> Counter[str]:
    return sum((usage(spec) for spec in specs if counts(quota, spec)), Counter[str]())
