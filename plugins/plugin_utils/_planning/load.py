"""Read the inventory and the cluster into what the plan is computed from."""

import base64
import json
import pickle
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, cast

from ansible.module_utils.common.validation import check_type_dict

from ...module_utils._change.guards import QUOTA, quota_problem
from ...module_utils._host.errors import NpuopsError
from .._components.table import COMPONENTS, DEPLOYMENTS, STATIC_PODS, of_role
from .._definitions.manifest import API_SERVER, ETCD, Manifest
from .._definitions.unit import DEFAULT_REQUEST
from .._inventory.inventory import Identity, etcd_hosts, identify, masters, match_nodes, node_aliases, workers
from .._inventory.other_groups import check_worker_groups
from .._kube.api import Json
from .._labels.wanted import MASTER_LABELS, WORKER_LABELS
from .._labels.without_npus import without_npus
from .._task.action import SHARED_PLAN, HostAction
from .._task.spelling import check_spelling
from .cluster import Allowed, Cluster, Component, Machine, Note, Overrides, Quota, parse_overrides, parse_reserve
from .deployment import Deployment
from .deployments import ForbiddenNamespaceError, find_deployments, read_deployment, read_quotas
from .environment import component_of
from .fit import amounts, is_mirror, main_container, mirror_pod, pod_requests, pod_spec, pods_on
from .hosts import Host, kept_host
from .kubeadm import read_our_flags
from .masters import KUBEASZ_MASTER
from .namespace import PROBE, limit_rules
from .placement import lasting_taints, node_labels, selects
from .plan import Plan, make_plan
from .records import still_ours
from .speaker import cluster_settings, speaker
from .tiers import CARDS_PER_WORKER, RESOURCES, tier_for

_MASTER_SELECTORS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", *MASTER_LABELS)


def load_plan(action: HostAction, tuned: Container[str] | None = None, afresh: bool = False) -> Plan:
    """Return the plan for every component. It reads the API, and contacts no host.

    `tuned` are the hosts whose API server this run tunes; None stands for all. Rates follow the others' present seats.
    site.yml and plan.yml read the cluster once, and their later tasks get that same plan.
    """
    is_shared = action.variable("__npuops_one_plan")
    if is_shared and not afresh and (kept := action.kept(SHARED_PLAN)):
        return cast("Plan", pickle.loads(base64.b64decode(kept)))
    if not action.kept("playbooks"):  # a role in the user's own play
        check_spelling(action, action.task_vars["ansible_play_hosts"])
    plan = make_plan(_Reader(action, tuned).cluster())
    if is_shared:
        action.keep(SHARED_PLAN, base64.b64encode(pickle.dumps(plan)).decode())
    return plan


class _Reader:
    def __init__(self, action: HostAction, tuned: Container[str] | None) -> None:
        self._action, self._tuned = action, tuned
        self._settings = cluster_settings(action, "master_tuning")
        groups = action.task_vars["groups"]
        self._hosts = {name: etcd_hosts(groups) if name == ETCD else masters(groups) for name in STATIC_PODS}
        self._workers = set(workers(groups)) - without_npus(action)
        self._cards = self._cluster_size()
        self._api = action.api
        self._versions: list[tuple[int, int]] = []
        self._notes: list[Note] = []
        self._deployments = self._find_deployments()
        self._daemon_sets = list(self._api.items("/apis/apps/v1/daemonsets"))
        self._kubeadm_flags = cache(lambda: read_our_flags(self._api))

    def cluster(self) -> Cluster:
        machines = [self._machine(host, node) for host, node in self._places()]
        cards_of_nodes = (
            0 if self._settings["npuops_cards"] else CARDS_PER_WORKER * (self._node_count() - len(machines))
        )
        machines += self._other_homes(machines)
        deployments: dict[str, Component] = {}
        quotas: list[Quota] = []
        for namespace in dict.fromkeys(deployment.namespace for deployment in self._deployments.values()):
            found = {name: one for name, one in self._deployments.items() if one.namespace == namespace}
            rules = limit_rules(self._api, namespace)
            for name, deployment in found.items():
                deployments[name] = read_deployment(deployment, rules, self._overrides(name, speaker(self._action)))
            quotas += read_quotas(self._api, namespace, found, rules)
        version = min(self._versions) if self._versions else self._served_version()
        return Cluster(
            self._cards, version, tuple(machines), deployments, tuple(self._notes), tuple(quotas), cards_of_nodes
        )

    def _find_deployments(self) -> dict[str, Deployment]:
        found: dict[str, Deployment] = {}
        for role in dict.fromkeys(row.role for row in DEPLOYMENTS.values()):
            namespace = cluster_settings(self._action, role)[f"{role}_namespace"]
            try:
                found |= find_deployments(self._api, role, namespace)
            except ForbiddenNamespaceError:
                note = f"The kubeconfig may not read {namespace}, so nothing is planned for {role}."
                self._notes.append((of_role(role)[0], note))
                continue
            absent = [name for name in of_role(role) if name not in found and not DEPLOYMENTS[name].optional]
            self._notes += [(name, f"{name} is not deployed in {namespace}: skipped.") for name in absent]
        return found

    def _node_count(self) -> int:
        first = self._api.get("/api/v1/nodes", limit=1)
        return len(first["items"]) + int(first["metadata"].get("remainingItemCount", 0))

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
        """Return each control plane host with its Node, then the masters that the inventory leaves out."""
        hosts = list(dict.fromkeys(self._hosts[API_SERVER] + self._hosts[ETCD]))
        identities = [self._identity(host) for host in hosts]
        labelled = _by_name(
            node
            for selector in (*_MASTER_SELECTORS, KUBEASZ_MASTER)
            for node in self._api.items("/api/v1/nodes", labelSelector=selector)
        )
        matched = match_nodes(identities, {name: node_aliases(node) for name, node in labelled.items()})
        if matched.problems:
            every = self._api.items("/api/v1/nodes")
            matched = match_nodes(identities, {node["metadata"]["name"]: node_aliases(node) for node in every})
        nodes = {
            host: labelled.get(name) or self._api.get(f"/api/v1/nodes/{name}") for host, name in matched.nodes.items()
        }
        for host, problem in matched.problems.items():
            # An etcd host need not be a Node.
            if host in self._hosts[API_SERVER] or host not in matched.absent:
                cause, _stop, next_step = problem.rpartition(". ")
                raise NpuopsError(f"{host}: {cause}", next_step)
        return [
            *((host, nodes.get(host)) for host in hosts),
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
            admits=frozenset(part for part in self._deployments if self._admits(part, node, coming)),
            guests=self._guests(pods),
            reserve=parse_reserve(self._variable("npuops_reserve", host or speaker(self._action))) if is_master else {},
            is_tuned=self._tuned is None or (host or "") in self._tuned,
        )

    def _guests(self, pods: list[Json]) -> Counter[str]:
        """Return what the site's services there request, and the largest once more, so that it can be replaced."""
        services = [
            pod_requests(pod["spec"])
            for pod in pods
            if _is_service(pod) and not any(deployment.owns(pod) for deployment in self._deployments.values())
        ]
        largest = {resource: max((one[resource] for one in services), default=0) for resource in RESOURCES}
        return sum(services, Counter(largest))

    def _admits(self, name: str, node: Json, coming: Mapping[str, str]) -> bool:
        """Return whether a Deployment may run on the Node. For one that is tied to the masters, taints do not count."""
        spec = pod_spec(self._deployments[name].body)
        tied = MASTER_LABELS.items() <= spec.get("nodeSelector", {}).items()
        return selects(spec, node, coming) and (tied or not lasting_taints(spec, node))

    def _other_homes(self, machines: list[Machine]) -> list[Machine]:
        """Return the largest other Node for each Deployment that can run on no master."""
        homeless = [name for name in self._deployments if not any(name in machine.admits for machine in machines)]
        largest: dict[str, Json] = {}
        # One at a time, as a large fleet's Nodes take hundreds of megabytes.
        for node in self._api.items("/api/v1/nodes") if homeless else ():
            for name in (name for name in homeless if self._admits(name, node, {})):
                largest[name] = max(largest.get(name, node), node, key=_allocatable_cpu)
        return [
            replace(
                self._machine(None, node),
                runs_jobs=True,
                admits=frozenset(name for name, home in largest.items() if home is node),
            )
            for node in _by_name(largest.values()).values()
        ]

    def _fixed_requests(
        self, node: Json, pods: list[Json], planned: Mapping[str, Component], coming: Mapping[str, str]
    ) -> Counter[str]:
        """Return the requests of the Node's static pods and DaemonSets, even of those with no pod just now."""
        fixed = {}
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
        found, read = {}, kept_host(self._action, host) if host else None
        for name in STATIC_PODS:
            if host and host not in self._hosts[name]:
                continue
            manifest = _manifest(read, name, pods)
            if manifest:
                component = component_of(manifest.container, manifest.flags, self._overrides(name, host))
                found[name] = replace(component, ours=self._ours(read, name) if read else {})
                if manifest.is_unit:
                    allowed = {"cpu": Allowed(default_request=DEFAULT_REQUEST)}
                    found[name] = replace(found[name], is_unit=True, allowed=allowed)
                self._versions += [manifest.version] if name == API_SERVER and manifest.version else []
            elif host:
                self._notes.append(
                    (name, f"{name} is not a static pod or a unit on {host}, so nothing is planned for it.")
                )
        return found

    def _ours(self, host: Host, name: str) -> dict[tuple[str, str], str | None]:
        ours = still_ours(host, name, self._kubeadm_flags)
        # A quota comes down only where the file could still double under it.
        if name == ETCD and quota_problem(
            str(tier_for(self._cards).quota), 2 * host.etcd.get("largest_database", 2**62)
        ):
            ours.pop(("flags", QUOTA), None)
        return ours

    def _overrides(self, name: str, host: str | None) -> Overrides:
        prefix = COMPONENTS[name].prefix
        return parse_overrides(prefix, *(self._variable(f"{prefix}_{kind}", host) for kind in ("flags", "resources")))

    def _variable(self, name: str, host: str | None) -> Any:
        value = self._action.variable(name, host)
        with suppress(TypeError):
            return check_type_dict(value)  # as Ansible does for a dict given on the command line
        return value


def _manifest(host: Host | None, name: str, pods: list[Json]) -> Manifest | None:
    """Return the file where it has been read, because a mirror pod can be stale."""
    if host:
        return host.manifest(name) if name in host.pods else None
    mirror = mirror_pod(pods, name)
    return Manifest(json.dumps({"kind": "Pod", "metadata": {"name": name}, "spec": mirror["spec"]})) if mirror else None


def _is_service(pod: Json) -> bool:
    """Return whether a pod is a lasting service of the site, and not a job, a static pod or a DaemonSet's."""
    metadata = pod["metadata"]
    kinds = {owner["kind"] for owner in metadata.get("ownerReferences") or ()}
    passing = "deletionTimestamp" in metadata or PROBE in (metadata.get("labels") or {})
    uses_npus = any(resource.startswith("huawei.com/") for resource in pod_requests(pod["spec"]))
    is_job = any(kind.endswith("Job") for kind in kinds)
    return not (passing or uses_npus or is_job or is_mirror(pod) or "DaemonSet" in kinds)


def _beside_main(spec: Json, name: str) -> Counter[str]:
    main = main_container(spec, name)
    return pod_requests({"containers": [container for container in spec["containers"] if container is not main]})


def _allocatable_cpu(node: Json) -> int:
    return amounts(node.get("status", {}).get("allocatable")).get("cpu", 0)


def _by_name(nodes: Iterable[Json]) -> dict[str, Json]:
    return {node["metadata"]["name"]: node for node in nodes}


def _has_master_label(node: Json) -> bool:
    return any(key in node_labels(node) for key in _MASTER_SELECTORS)


def _has_npus(node: Json) -> bool:
    capacity = amounts(node.get("status", {}).get("capacity"))
    return any(count and resource.startswith("huawei.com/") for resource, count in capacity.items())
