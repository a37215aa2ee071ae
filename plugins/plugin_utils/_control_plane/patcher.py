"""Read, edit and check a host's static pods and units on the controller, and send the change to the host."""

import json
import posixpath
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._change.edit import API_SERVER, COMPONENTS, ETCD
from ...module_utils._etcd.retention import KEEP
from ...module_utils._host.errors import NpuopsError, WordedError
from ...module_utils._host.text import listed
from .._ansible import masking
from .._definitions.diff import manifest_diff
from .._definitions.manifest import Manifest, pod_identity
from .._definitions.request import (
    Request,
    check_request,
    check_restart_keeps_identity,
    make_edit,
    needs_restart,
    running_process,
)
from .._definitions.unit import definition
from .._kube.api import Json, KubeApi
from .._planning.fit import pods_on
from .._planning.one_cluster import check_api
from .._task.action import HostAction
from . import surroundings

Changes = list[tuple[Manifest, Manifest]]

BACKUP_DIR = "/var/lib/npuops/backups"
STABLE_SECONDS = 10


@dataclass(frozen=True)
class Options:
    """The defaults suit a change that is not part of a roll: it queues behind others, and frees the lock."""

    start_timeout: int
    wait: bool = True
    hold_seconds: int = STABLE_SECONDS
    snapshot_dir: str | None = None
    run_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    keep_lock: bool = False
    queue: bool = True
    after_repairs: bool = False
    before_quorum: bool = False
    by_role: bool = False
    # An earlier task of this run has made the host's checks. A real change makes them again, and a dry run does not.
    is_checked: bool = False


def component_manifests(manifest_dir: str, state: Mapping[str, Any]) -> dict[str, Manifest]:
    """Return each component's manifest, under kubeadm's file name or else under any. Otherwise its unit."""
    units = (definition(text, path) for path, text in state["units"].items())
    found, pod_files = {unit.component: unit for unit in units}, state["pod_files"]
    for component in COMPONENTS:
        usual = posixpath.join(manifest_dir, f"{component}.yaml")
        others = (path for path, text in pod_files.items() if pod_identity(text) == ("kube-system", component))
        if path := usual if usual in pod_files else next(others, None):
            found[component] = Manifest(pod_files[path], path)
    return {component: found[component] for component in COMPONENTS if component in found}


class HostPods:
    def __init__(self, action: HostAction, manifest_dir: str, backup_dir: str, options: Options) -> None:
        if not (posixpath.isabs(manifest_dir) and posixpath.isabs(backup_dir)):
            raise NpuopsError("The manifest's path or the backup directory is relative", "Give absolute paths.")
        self._action, self._options = action, options
        self.manifest_dir, self._backup_dir = posixpath.normpath(manifest_dir), posixpath.normpath(backup_dir)
        self.facts: dict[str, Any] = {}

    @classmethod
    def of_roles(cls, action: HostAction, **options: Any) -> HostPods:
        """Create one with the directories and the timeout that the roles' variables give for this host."""
        settings = action.settings("master_tuning", action.host)
        backup_dir = posixpath.join(settings["npuops_state_dir"], "backups")
        timed = Options(start_timeout=settings["npuops_start_timeout"], by_role=True, **options)
        return cls(action, settings["npuops_manifest_dir"], backup_dir, timed)

    def read(self, *paths: str, patches: Sequence[str] = ()) -> dict[str, Any]:
        names = [posixpath.basename(path) for path in paths]
        state = self._call("read", "its manifests to be read", names=names, patches=patches)
        for processes in state.get("processes", {}).values():
            masking.register(flag for process in processes for flag in process["flags"].items())
        return state

    def patch(
        self, requests: Mapping[str, Request], reverting: bool = False, peers: list[str] | None = None
    ) -> dict[str, Any]:
        """Apply `requests`, which are by path. `peers` are the other API servers, for when the API cannot list them.

        When `reverting`, the values ran here before: they skip the table of known flags, and need no API.
        """
        state, result = self._read_settled(*requests)
        changes: Changes = []
        for path, request in requests.items():
            if state["manifests"].get(path) is None:
                raise NpuopsError(f"{path} does not exist", "Check the path, and that this host runs that static pod.")
            before = definition(state["manifests"][path], path)
            if not reverting:
                check_request(before, request)
            after = before.edited(request.flags, request.resources)
            process = running_process(before, state.get("processes", {}))
            if needs_restart(before, after, request, process):
                changes.append((before, after))
            elif self._options.wait and not process and before.component in COMPONENTS:
                self._action.warn(f"{path} is as requested, but no {before.component} is running from it.")
        return {**result, **self._carry_out(changes, requests, state, reverting, peers)} if changes else result

    def _read_settled(self, *paths: str) -> tuple[dict[str, Any], dict[str, Any]]:
        state, result = self.read(*paths), {}
        if state["unsettled"]:
            result = self._call("resume", "another run, or for an interrupted change to be finished")
            state = self.read(*paths)
        if state["unsettled"]:
            raise NpuopsError(
                f"Another run is changing {self.manifest_dir}, or was interrupted there",
                "Run again, without --check: that waits for it, and finishes or undoes what it left.",
            )
        return state, result

    def _carry_out(
        self,
        changes: Changes,
        requests: Mapping[str, Request],
        state: dict[str, Any],
        reverting: bool,
        known_peers: list[str] | None,
    ) -> dict[str, Any]:
        wait = self._options.wait
        if wait:
            changes = _in_start_order(changes + self._dependent(changes, state))
        for before, _after in changes:
            surroundings.check_no_twin(before, state["pod_files"])
        suffix = (state.get("kubelet") or {}).get("pod_suffix", "")
        edits = [make_edit(*pair, requests.get(pair[0].path, Request({}, {})), suffix) for pair in changes]
        diff = [manifest_diff(old, new) for old, new in changes if old.text != new.text and self._action.diff_mode]
        outcome = {"changed": True, "restarted": [edit.component for edit in edits] if wait else [], "diff": diff}
        if self._action.check_mode and self._options.is_checked:
            return outcome
        peers = self._check_surroundings(changes, state, reverting, known_peers) if wait else []
        stops_etcd = any(edit.component == ETCD for edit in edits)
        result = self._call(
            "change",
            f"{listed([edit.component for edit in edits])} to restart and then to stay up for "
            f"{self._options.hold_seconds} s"
            if wait and not self._action.check_mode
            else "the checks",
            edits=[{**asdict(edit), "by_role": self._options.by_role} for edit in edits],
            peers=peers,
            snapshot_dir=self._options.snapshot_dir if stops_etcd else None,
        )
        return {**result, **outcome}

    def _dependent(self, changes: Changes, state: dict[str, Any]) -> Changes:
        """Return the API server if its only etcd is about to restart. Its clients would hang, so it restarts too."""
        changed = {before.component: before for before, after in changes}
        # Under NOSPACE a new API server may never get ready, for it cannot write.
        if ETCD not in changed or API_SERVER in changed or not state["etcd"] or state["etcd"]["nospace"]:
            return []
        server = component_manifests(self.manifest_dir, state).get(API_SERVER)
        if not server or not running_process(server, state["processes"]):
            return []
        listening = changed[ETCD].flags.get("listen-client-urls", "").split(",")
        used = server.flags.get("etcd-servers", "").split(",")
        return [(server, server)] if len(used) == 1 and _is_among(used[0], listening) else []

    def _check_surroundings(
        self, changes: Changes, state: dict[str, Any], reverting: bool, known_peers: list[str] | None
    ) -> list[str] | None:
        """Return the other API servers, or None if they cannot be listed."""
        for before, after in changes:
            surroundings.check_restartable(after)
            check_restart_keeps_identity(before, running_process(before, state["processes"]))
        server = next((before for before, after in changes if before.component == API_SERVER), None)
        # The kubelet reserves nothing for a unit.
        changes = [(before, after) for before, after in changes if not before.is_unit]
        grows = surroundings.growing(changes)
        whole_host: Json = {"status": {"allocatable": state["capacity"]}}
        node_name = state["kubelet"] and state["kubelet"]["node_name"]
        if not node_name:
            surroundings.check_fit(changes, whole_host, [], state["pod_files"])
            return known_peers if server and server.is_unit else []
        node_name = self._action.variable("npuops_node_name", self._action.host) or node_name
        if not grows and not server:
            return []
        try:
            api = self._action.api
            api.get("/api/v1/namespaces/kube-system")  # from etcd, so a server that has lost it fails here
        except NpuopsError as error:
            if grows and not reverting:
                raise
            # This may be the very repair that brings the API back, so the host decides.
            self._action.warn(str(error))
            surroundings.check_fit(changes, whole_host, [], state["pod_files"])
            return known_peers
        check_api(api, self._action.host, node_name, state["machine"], state["etcd"] or {})
        if grows:
            surroundings.check_fit(changes, _node(api, node_name), pods_on(api, node_name), state["pod_files"])
        try:
            peers = surroundings.other_api_servers(api, node_name, server.flags) if server else []
            # Units have no mirror pods, and their Nodes may have no master's label.
            return list(dict.fromkeys([*peers, *(known_peers or ())])) if server and server.is_unit else peers
        except NpuopsError as error:  # an API server that has just started may refuse for a moment
            self._action.warn(str(error))
            return known_peers

    def _keep_snapshots(self) -> int:
        """Return how many snapshots to keep. It is maintain_etcd.yml's number, as both prune one directory."""
        name = "etcd_maintenance_keep_snapshots"
        given = self._action.variable(name, self._action.host)
        if given is not None and not (str(given).isdecimal() and int(given)):
            raise NpuopsError(f"{name} is {given}", "Give a whole number, at least 1.")
        return KEEP if given is None else int(given)

    def _call(self, operation: str, awaited: str, **details: object) -> dict[str, Any]:
        places = {"manifest_dir": self.manifest_dir, "backup_dir": self._backup_dir}
        request = json.dumps({**places, **asdict(self._options), "keep_snapshots": self._keep_snapshots(), **details})
        result = self._action.execute("static_pod_host", {"operation": operation, "request": request}, awaited)
        if result.get("failed"):
            output = result.get("module_stderr") or result.get("module_stdout") or result.get("traceback") or ""
            # A reply that was cut short holds manifests.
            detail = "\n".join(line for line in output.splitlines() if '{"' not in line)
            raise WordedError(f"{result.get('msg')}\n{detail}".strip())
        self.facts.update(result.pop("ansible_facts", {}))  # the interpreter that Ansible discovered
        return result


def _node(api: KubeApi, name: str) -> Json:
    node = api.find(f"/api/v1/nodes/{name}")
    if node is None:
        raise NpuopsError(
            f"The cluster at {api.server} has no Node {name}, so its room is unknown",
            "Check npuops_kubeconfig, or set npuops_node_name for this host.",
        )
    return node


def _in_start_order(changes: Changes) -> Changes:
    for before, _after in changes:
        if before.component not in COMPONENTS or not before.pod["spec"].get("hostNetwork"):
            raise NpuopsError(
                f"{before.path} is not one of {', '.join(COMPONENTS)} on the host's network, so it cannot be proven",
                "Set wait=false to edit the file alone.",
            )
    return sorted(changes, key=lambda pair: list(COMPONENTS).index(pair[0].component))


def _is_among(url: str, listening: list[str]) -> bool:
    target = urlsplit(url)
    on_loopback = target.hostname in ("127.0.0.1", "localhost", "::1")
    return url in listening or (on_loopback and any(urlsplit(other).port == target.port for other in listening))
