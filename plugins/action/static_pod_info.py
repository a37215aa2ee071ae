from __future__ import annotations

from typing import Any

from ..plugin_utils.action import HostAction
from ..plugin_utils.static_pod.patcher import HostPods, component_manifests
from ..plugin_utils.static_pod.request import running_process


class ActionModule(HostAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        host = HostPods.of_roles(self)
        state = host.read()
        pods = {
            name: {"path": one.path, "content": one.text, "process": running_process(one, state["processes"])}
            for name, one in component_manifests(host.manifest_dir, state["pod_files"]).items()
        }
        about_host = {key: state[key] for key in ("unsettled", "etcd", "originals")}
        self.keep("static_pods", pods)
        self.keep("static_pod_host", {**about_host, "node_name": (state["kubelet"] or {}).get("node_name")})
        return {"ansible_facts": host.facts}
