"""Read the API and the earlier plays' results into a report. A part that cannot be read is a finding."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from ...module_utils._host.cgroup import Cgroup
from ...module_utils._host.errors import NpuopsError
from .._ansible.internals import within_limit
from .._ansible.settings import plain
from .._components.deployments import ROLES
from .._components.table import STATIC_PODS
from .._definitions.manifest import API_SERVER, Manifest
from .._definitions.unit import definition
from .._inventory.inventory import etcd_hosts, masters, some, workers
from .._kube.api import Json
from .._labels.assess import assess
from .._planning import one_cluster
from .._planning.deployment import Deployment
from .._planning.deployments import ForbiddenNamespaceError, find_deployments
from .._planning.fit import amounts, main_container, mirror_pod, pods_on
from .._planning.kubeadm import CONFIG_MAP
from .._planning.load import load_plan
from .._planning.plan import Plan, Target
from .._planning.resources import has_room_for
from .._rollout.rollout import current_pods, own_pods
from .._task.action import HostAction
from . import cpu, etcd, fleet, static_pods, volcano
from .rates import rate_findings
from .report import FAULT, WARNING, Budget, Finding, Report, Setting, Usage, merged

# What verify.yml has registered on one host, by step.
Results = Mapping[str, Mapping[str, Any]]
_NOT_RUN = {"skipped": True, "msg": "the play that reads it did not run"}
_NOT_READ = {"host": "the processes on {}", "cluster": "the API", "plan": "the plan", "labels": "the workers"}


def gather(action: HostAction) -> Report:
    groups, hostvars = action.task_vars["groups"], action.task_vars["hostvars"]
    limit = within_limit(action.task_vars)
    hosts = {
        host: {step: plain(hostvars[host].get(f"__verify_{step}", _NOT_RUN)) for step in ("pods", "load", "etcd")}
        for host in masters(groups) + etcd_hosts(groups)
        if host in limit
    }
    left_out = [
        host for host in dict.fromkeys(masters(groups) + etcd_hosts(groups) + workers(groups)) if host not in limit
    ]
    return _Gatherer(action, hosts, left_out).report()


class _Gatherer:
    def __init__(self, action: HostAction, hosts: Mapping[str, Results], left_out: list[str]) -> None:
        self._action = action
        self._hosts = hosts
        self._left_out = left_out
        self._report = Report(datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
        self._findings: list[Finding] = []
        self._files: dict[tuple[str, str], tuple[Manifest, Cgroup | None]] = {}

    def report(self) -> Report:
        for host, results in self._hosts.items():
            with self._guarded("host", host):
                self._host(host, results)
        self._etcd()
        if not self._hosts:
            self._report.not_read.append("the API server and etcd, as no master is in this run")
        if self._left_out:
            self._report.not_read.append(f"{len(self._left_out):,} hosts outside --limit ({some(self._left_out, 4)})")
        with self._guarded("cluster"):
            self._report.server = self._action.api.server
            self._check_one_cluster()
            self._findings += volcano.rival_schedulers(self._action.api)
            with self._guarded("plan"):
                self._planned(load_plan(self._action))
            with self._guarded("labels"):
                self._findings += fleet.add_workers(self._report, assess(self._action))
        self._report.findings = merged(self._findings)
        return self._report

    @contextmanager
    def _guarded(self, subject: str, *where: str) -> Iterator[None]:
        try:
            yield
        except NpuopsError as error:
            self._findings.append(Finding(FAULT, subject, str(error), where))
            self._report.not_read.append(_NOT_READ[subject].format(*where))

    def _check_one_cluster(self) -> None:
        read = {host: about for host in self._hosts if (about := self._action.kept("static_pod_host", host))}
        one_cluster.check_distinct({host: about["machine"] for host, about in read.items()})
        for host, about in read.items():
            one_cluster.check_api(self._action.api, host, about["node_name"], about["machine"], about["etcd"] or {})

    def _host(self, host: str, results: Results) -> None:
        files = self._action.kept("static_pods", host)
        if files is None or "containers" not in results["load"]:
            why = " ".join(str(results["pods" if files is None else "load"].get("msg")).split())[:300]
            raise NpuopsError(f"It could not be read: {why}", "Its processes are not verified.")
        if API_SERVER not in files and host in masters(self._action.task_vars["groups"]):
            text = "It has no manifest on this master. Put it back, or correct npuops_manifest_dir."
            self._findings.append(Finding(FAULT, API_SERVER, text, (host,)))
        for name in (name for name in STATIC_PODS if name in files):
            manifest, process = definition(files[name]["content"], files[name]["path"]), files[name]["process"]
            self._files[host, name] = manifest, Cgroup(**process["cgroup"]) if process else None
            self._findings += static_pods.process_drift(host, name, manifest, process)
        served = results["load"]["api_server"] or {}
        if served.get("rejected"):
            text = (
                f"It has rejected {served['rejected']:,} requests for load since it started, "
                f"and served {served['served']:,}. "
                "If that grows, find the busiest client, or raise its in-flight limits."
            )
            self._findings.append(Finding(WARNING, "kube-apiserver", text, (host,)))
        elif "problem" in served:
            self._findings.append(Finding(WARNING, "kube-apiserver", served["problem"], (host,)))

    def _etcd(self) -> None:
        asked = [results["etcd"] for results in self._hosts.values() if not results["etcd"].get("skipped")]
        if answer := next((result for result in asked if result.get("members")), None):
            self._report.etcd = etcd.members(answer)
            self._findings += etcd.etcd_findings(answer)
        elif asked:
            why = " ".join(asked[0].get("problems") or [str(asked[0].get("msg"))])
            self._findings.append(Finding(FAULT, "etcd", f"It could not be read: {why}"))
            self._report.not_read.append("etcd")

    def _planned(self, plan: Plan) -> None:
        self._report.cards, self._report.tier = plan.cluster.cards, plan.tier.cards
        self._report.notes += [note for _component, note in plan.cluster.notes]
        for target in plan.targets:
            if target.host is None or (target.host, target.component) in self._files:
                self._findings += static_pods.plan_drift(target)
            self._report.plan += [
                Setting(target.component, target.host or "Deployment", v.label, v.present, v.planned, v.reason)
                for v in target.values
            ]
        self._findings += rate_findings(plan)
        api = self._action.api
        pods = [place for place, (manifest, _cgroup) in self._files.items() if not manifest.is_unit]
        read = [target for target in plan.targets if (target.host, target.component) in pods]
        self._findings += static_pods.kubeadm_drift(api.find(CONFIG_MAP), read, plan.targets)
        deployments = list(self._deployments())
        for deployment in deployments:
            has_room = has_room_for(plan.cluster, deployment.component)
            self._findings += volcano.rollout_findings(deployment, current_pods(api, deployment), has_room)
        hosts = {
            machine.node: machine.host for machine in plan.cluster.machines if machine.node and machine.static_pods
        }
        for pod in (pod for deployment in deployments for pod in own_pods(api, deployment)):
            if pod["status"].get("phase") == "Running":
                hosts.setdefault(pod["spec"]["nodeName"], None)
        nodes = ((api.find(f"/api/v1/nodes/{name}"), host) for name, host in hosts.items())
        self._report.masters = [self._budget(plan, deployments, node, host) for node, host in nodes if node]

    def _deployments(self) -> Iterator[Deployment]:
        for role in ROLES:
            namespace = self._action.settings(role)[f"{role}_namespace"]
            try:
                yield from find_deployments(self._action.api, role, namespace).values()
            except ForbiddenNamespaceError:
                self._report.not_read.append(f"the namespace {namespace}, which the kubeconfig may not read")

    def _budget(self, plan: Plan, deployments: list[Deployment], node: Json, host: str | None) -> Budget:
        name = host or node["metadata"]["name"]
        pods = pods_on(self._action.api, node["metadata"]["name"])
        load = self._hosts.get(name, {}).get("load", {})
        cgroups = {container: Cgroup(**one) for container, one in load.get("containers", {}).items()}
        files = {part: file[0] for (owner, part), file in self._files.items() if owner == host}
        total = cpu.requested(pods, {part: file for part, file in files.items() if not file.is_unit})
        components: list[Usage] = []
        for target in plan.targets:
            for container, cgroup in self._instances(target, host, name, deployments, pods, cgroups):
                is_unit = target.component in files and files[target.component].is_unit
                components.append(cpu.usage(target, container, cgroup, None if is_unit else total))
                self._findings += cpu.throttling(target.component, name, cgroup)
        planned = {usage.name for usage in components}
        for pod in pods:
            for container in (container for container in pod["spec"]["containers"] if container["name"] not in planned):
                if pod["metadata"]["namespace"] == "kube-system":
                    cgroup = cpu.cgroup_in(cgroups, pod, container["name"])
                    self._findings += cpu.throttling(pod["metadata"]["name"], name, cgroup)
        served = load.get("api_server") or {}
        allocatable = amounts(node.get("status", {}).get("allocatable")).get("cpu", 0)
        others = max(0, total - sum(usage.reserved for usage in components))
        return Budget(name, allocatable, others, components, served.get("served"), served.get("rejected"))

    def _instances(
        self,
        target: Target,
        host: str | None,
        name: str,
        deployments: list[Deployment],
        pods: list[Json],
        cgroups: Mapping[str, Cgroup],
    ) -> Iterator[tuple[Json, Cgroup | None]]:
        """Yield a component's containers on one Node, each with its cgroup if that is known."""
        if host and target.host == host:
            if (host, target.component) in self._files:
                manifest, cgroup = self._files[host, target.component]
                yield manifest.container, cgroup
            elif mirror := mirror_pod(pods, target.component):
                yield main_container(mirror["spec"], target.component), None
        for deployment in (one for one in deployments if one.component == target.component):
            for pod in filter(deployment.owns, pods):
                container = main_container(pod["spec"], target.component)
                if cgroup := cpu.cgroup_in(cgroups, pod, container["name"]):
                    self._findings += volcano.cgroup_findings(target.component, name, container, cgroup)
                yield container, cgroup or cpu.throttling_from_kubelet(self._action.api, pod, container)
