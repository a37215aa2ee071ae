"""Reads the inventory and the cluster into what the plan is computed from."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ansible.module_utils.common.validation import check_type_dict

from ...module_utils.errors import NpuopsError
from ..action import HostAction
from ..inventory import Identity, etcd_hosts, identify, masters, match_nodes, node_aliases, workers
from ..kube.api import Json, KubeApi
from ..kube.selectors import UNFINISHED, matches
from ..labels.wanted import MASTER_LABELS, WORKER_LABELS
from ..other_groups import check_worker_groups
from ..static_pod.manifest import API_SERVER, ETCD, Manifest
from .cluster import Cluster, Component, Machine, Note, Overrides, Quota, parse_overrides
from .election import elects_leader
from .environment import expanded_flags, hides_flags
from .fit import amounts, is_mirror, main_container, mirror_pod, pod_requests, pods_on
from .namespace import (
    PROBE,
    allowed,
    beside_main,
    counts,
    limit_rules,
    quota_amounts,
    quotas_of,
    resource_of,
    usage,
    with_defaults,
)
from .placement import lasting_taints, node_labels, selects
from .plan import Plan, make_plan
from .speaker import speaker, volcano_settings
from .tiers import CARDS_PER_WORKER, CONTROLLERS, RESOURCES, SCHEDULER, STATIC_PODS, VOLCANO

_MASTER_SELECTORS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", *MASTER_LABELS)
_VARIABLES = {
    API_SERVER: "master_tuning",
    ETCD: "etcd_tuning",
    SCHEDULER: "volcano_sizing_scheduler",
    CONTROLLERS: "volcano_sizing_controllers",
}
# The controllers' label is in the singular, in upstream's manifests and in the vendor's.
_APP_LABELS = {SCHEDULER: (SCHEDULER,), CONTROLLERS: (CONTROLLERS, "volcano-controller")}
# kubeadm's requests, which count while a mirror pod is being replaced too.
_OTHER_STATIC_PODS = {"kube-controller-manager": Counter(cpu=200), "kube-scheduler": Counter(cpu=100)}


def load_plan(action: HostAction) -> Plan:
    """The same plan for any selection of roles and hosts. It reads the API, and contacts no host."""
    return make_plan(_Reader(action).cluster())


def find_volcano(api: KubeApi, namespace: str) -> dict[str, Json]:
    """The Deployments that exist, by component. Helm puts the release's name where `volcano` is."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", namespace):
        raise NpuopsError(f"volcano_sizing_namespace is '{namespace}'", "Give the name of a namespace.")
    deployments = list(api.items(f"/apis/apps/v1/namespaces/{namespace}/deployments"))
    found = {}
    for name in VOLCANO:
        named = [one for one in deployments if one["metadata"]["name"] == name]
        candidates = named or [one for one in deployments if is_part(one, name)]
        if len(candidates) > 1:
            names = ", ".join(one["metadata"]["name"] for one in candidates)
            raise NpuopsError(
                f"The namespace {namespace} has several Deployments that could be {name}: {names}",
                "Remove the label `app` from those that are not, or delete them.",
            )
        if candidates:
            found[name] = candidates[0]
    return found


def is_part(deployment: Json, name: str) -> bool:
    metadata = deployment["metadata"]
    return metadata["name"] == name or (metadata.get("labels") or {}).get("app") in _APP_LABELS[name]


def pod_spec(workload: Json) -> Json:
    return dict(workload["spec"]["template"]["spec"])


class _Reader:
    def __init__(self, action: HostAction) -> None:
        self._action = action
        self._settings = volcano_settings(action)
        groups = action.task_vars["groups"]
        self._hosts = {API_SERVER: masters(groups), ETCD: etcd_hosts(groups)}
        self._workers = set(workers(groups))
        self._cards = self._cluster_size()
        self._api = action.api
        self._volcano = find_volcano(self._api, self._settings["volcano_sizing_namespace"])
        self._daemon_sets = list(self._api.items("/apis/apps/v1/daemonsets"))
        self._versions: list[tuple[int, int]] = []
        self._notes: list[Note] = []

    def cluster(self) -> Cluster:
        machines = [self._machine(host, node) for host, node in self._places()]
        machines += self._volcano_homes(machines)
        namespace = self._settings["volcano_sizing_namespace"]
        rules = limit_rules(self._api, namespace) if self._volcano else []
        volcano = {name: self._volcano_part(name, rules) for name in self._volcano}
        self._notes += [
            (name, f"{name} is not deployed in {namespace}: skipped.") for name in VOLCANO if name not in volcano
        ]
        version = min(self._versions) if self._versions else self._served_version()
        return Cluster(
            self._cards, version, tuple(machines), volcano, tuple(self._notes), tuple(self._quotas(namespace, rules))
        )

    def _volcano_part(self, name: str, rules: list[Json]) -> Component:
        spec, overrides = pod_spec(self._volcano[name]), self._overrides(name, speaker(self._action))
        container = main_container(spec, name)
        return replace(
            component_of(container, {}, overrides),
            elects_leader=elects_leader(container),
            allowed=allowed(rules, spec, name, overrides),
        )

    def _quotas(self, namespace: str, rules: list[Json]) -> Iterator[Quota]:
        """Count Volcano by its Deployments, and not by its pods, so that a rollout does not move the plan."""
        quotas = quotas_of(self._api, namespace) if self._volcano else []
        selectors = [deployment["spec"]["selector"] for deployment in self._volcano.values()]
        pods = f"/api/v1/namespaces/{namespace}/pods"
        others = [
            pod["spec"]
            for pod in (self._api.items(pods, fieldSelector=UNFINISHED, labelSelector=f"!{PROBE}") if quotas else ())
            if not any(matches(selector, pod["metadata"].get("labels") or {}) for selector in selectors)
        ]
        specs = {name: with_defaults(pod_spec(deployment), rules) for name, deployment in self._volcano.items()}
        for quota in quotas:
            replicas = {name: self._volcano[name]["spec"]["replicas"] for name in specs if counts(quota, specs[name])}
            taken = [usage(spec) for spec in others if counts(quota, spec)]
            taken += [beside_main(specs[name], name) for name, count in replicas.items() for _replica in range(count)]
            for key, hard in quota_amounts(quota["spec"].get("hard")).items():
                if resource_of(key) in RESOURCES:
                    section = "limits" if key.startswith("limits.") else "requests"
                    left = hard - sum(one[key] for one in taken)
                    yield Quota(quota["metadata"]["name"], section, resource_of(key), left, replicas)

    def _cluster_size(self) -> int:
        cards: int | None = self._settings.get("npuops_cards")
        if cards is None:
            check_worker_groups(self._action.task_vars["groups"])
            return CARDS_PER_WORKER * len(self._workers)
        if cards < 1:
            raise NpuopsError(f"npuops_cards is {cards}", "Give the number of NPU cards, or leave it out.")
        return cards

    def _served_version(self) -> tuple[int, int]:
        major, minor = re.findall(r"\d+", self._api.get("/version")["gitVersion"])[:2]
        return int(major), int(minor)

    def _places(self) -> list[tuple[str | None, Json | None]]:
        """Each control plane host with its Node, then the masters that the inventory leaves out."""
        hosts = list(dict.fromkeys(self._hosts[API_SERVER] + self._hosts[ETCD]))
        identities = [self._identity(host) for host in hosts]
        labelled = _by_name(
            node for selector in _MASTER_SELECTORS for node in self._api.items("/api/v1/nodes", labelSelector=selector)
        )
        nodes = labelled
        matched = match_nodes(identities, {name: node_aliases(node) for name, node in nodes.items()})
        if matched.problems:
            nodes = _by_name(self._api.items("/api/v1/nodes"))
            matched = match_nodes(identities, {name: node_aliases(node) for name, node in nodes.items()})
        for host, problem in matched.problems.items():
            # An etcd host need not be a Node.
            if host in self._hosts[API_SERVER] or host not in matched.absent:
                cause, _stop, next_step = problem.rpartition(". ")
                raise NpuopsError(f"{host}: {cause}", next_step)
        return [
            *((host, nodes.get(matched.nodes.get(host, ""))) for host in hosts),
            *((None, labelled[name]) for name in sorted(labelled.keys() - matched.nodes.values())),
        ]

    def _identity(self, host: str) -> Identity:
        read = self._action.kept("static_pod_host", host) or {}
        return identify(host, self._action.variables_of(host), read.get("node_name"))

    def _machine(self, host: str | None, node: Json | None) -> Machine:
        if node is None:
            return Machine(str(host), host, static_pods=self._static_pods(host, []))
        name, status = node["metadata"]["name"], node.get("status", {})
        pods = pods_on(self._api, name)
        static_pods = self._static_pods(host, pods)
        is_master = API_SERVER in static_pods or host in self._hosts[API_SERVER] or _has_master_label(node)
        # Where the inventory speaks for a host, its worker labels are only what worker_labels will set or remove.
        labelled = node_labels(node).get("workerselector") == WORKER_LABELS["workerselector"]
        runs_jobs = _has_npus(node) or (host in self._workers if host and self._workers else labelled)
        # Labels that this collection is about to set count already, so that their arrival moves nothing.
        coming = {**(MASTER_LABELS if is_master else {}), **(WORKER_LABELS if runs_jobs else {})}
        return Machine(
            name=host or name,
            host=host,
            node=name,
            cores=round(amounts(status.get("capacity") or status.get("allocatable")).get("cpu", 0) / 1000),
            allocatable=amounts(status.get("allocatable")),
            fixed=self._fixed_requests(node, pods, static_pods, coming),
            runs_jobs=runs_jobs,
            static_pods=static_pods,
            admits=frozenset(part for part in self._volcano if self._admits(part, node, coming)),
        )

    def _admits(self, name: str, node: Json, coming: Mapping[str, str]) -> bool:
        """A pod that is tied to the masters needs its room there even while one of them is tainted."""
        spec = pod_spec(self._volcano[name])
        tied = MASTER_LABELS.items() <= spec.get("nodeSelector", {}).items()
        return selects(spec, node, coming) and (tied or not lasting_taints(spec, node))

    def _volcano_homes(self, machines: list[Machine]) -> list[Machine]:
        """What no master admits, as upstream's Volcano on tainted masters, is fitted to the largest other Node."""
        homeless = [name for name in self._volcano if not any(name in machine.admits for machine in machines)]
        nodes = _by_name(self._api.items("/api/v1/nodes")) if homeless else {}
        homes: dict[str, set[str]] = {}
        for name in homeless:
            sizes = {
                node_name: amounts(node.get("status", {}).get("allocatable")).get("cpu", 0)
                for node_name, node in nodes.items()
                if self._admits(name, node, {})
            }
            if sizes:
                homes.setdefault(max(sizes, key=sizes.__getitem__), set()).add(name)
        return [
            replace(self._machine(None, nodes[node_name]), runs_jobs=True, admits=frozenset(names))
            for node_name, names in homes.items()
        ]

    def _fixed_requests(
        self, node: Json, pods: list[Json], planned: Mapping[str, Component], coming: Mapping[str, str]
    ) -> Counter[str]:
        """Static pods and DaemonSets, each once, whether or not its pod exists at this moment."""
        fixed = {**_OTHER_STATIC_PODS} if API_SERVER in planned else {}
        for pod in pods:
            metadata = pod["metadata"]
            owner: Json = next(iter(metadata.get("ownerReferences") or ()), {})
            if is_mirror(pod):
                name = metadata["name"].removesuffix(f"-{node['metadata']['name']}")
                fixed[name] = _beside_main(pod["spec"], name) if name in planned else pod_requests(pod["spec"])
            elif owner.get("kind") == "DaemonSet":
                fixed[f"{metadata['namespace']}/{owner['name']}"] = pod_requests(pod["spec"])
        for daemon_set in self._daemon_sets:
            spec = pod_spec(daemon_set)
            if selects(spec, node, coming) and not lasting_taints(spec, node):
                fixed["{namespace}/{name}".format_map(daemon_set["metadata"])] = pod_requests(spec)
        return sum(fixed.values(), Counter[str]())

    def _static_pods(self, host: str | None, pods: list[Json]) -> dict[str, Component]:
        found = {}
        for name in STATIC_PODS:
            if host and host not in self._hosts[name]:
                continue
            manifest = self._manifest(host, name, pods)
            if manifest:
                found[name] = component_of(manifest.container, manifest.flags, self._overrides(name, host))
                self._versions += [manifest.version] if name == API_SERVER and manifest.version else []
            elif host:
                self._notes.append((name, f"{name} is not a static pod on {host}, so nothing is planned for it."))
        return found

    def _manifest(self, host: str | None, name: str, pods: list[Json]) -> Manifest | None:
        """The file where it has been read: a mirror pod can be stale."""
        files = self._action.kept("static_pods", host) if host else None
        if files is not None:
            return Manifest(str(files[name]["content"]), f"{files[name]['path']} on {host}") if name in files else None
        mirror = mirror_pod(pods, name)
        return (
            Manifest(json.dumps({"kind": "Pod", "metadata": {"name": name}, "spec": mirror["spec"]}))
            if mirror
            else None
        )

    def _overrides(self, name: str, host: str | None) -> Overrides:
        prefix = _VARIABLES[name]
        return parse_overrides(prefix, *(self._variable(f"{prefix}_{kind}", host) for kind in ("flags", "resources")))

    def _variable(self, name: str, host: str | None) -> Any:
        value = self._action.variable(name, host)
        with suppress(TypeError):
            return check_type_dict(value)  # as Ansible does for a dict given on the command line
        return value


def component_of(container: Json, flags: Mapping[str, str], overrides: Overrides) -> Component:
    resources = container.get("resources") or {}
    environment = frozenset(variable["name"] for variable in container.get("env") or ())
    requests, limits = amounts(resources.get("requests")), amounts(resources.get("limits"))
    return Component(
        requests,
        limits,
        flags,
        environment,
        overrides,
        expanded={flag: value for flag, value in expanded_flags(container).items() if value != flags.get(flag)},
        hides_flags=hides_flags(container),
        environment_prefixes=tuple(source.get("prefix") or "" for source in container.get("envFrom") or ()),
    )


def _beside_main(spec: Json, name: str) -> Counter[str]:
    main = main_container(spec, name)
    return pod_requests({"containers": [container for container in spec["containers"] if container is not main]})


def _by_name(nodes: Iterable[Json]) -> dict[str, Json]:
    return {node["metadata"]["name"]: node for node in nodes}


def _has_master_label(node: Json) -> bool:
    return any(key in node_labels(node) for key in _MASTER_SELECTORS)


def _has_npus(node: Json) -> bool:
    capacity = amounts(node.get("status", {}).get("capacity"))
    return any(count and resource.startswith("huawei.com/") for resource, count in capacity.items())
