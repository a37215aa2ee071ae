from __future__ import annotations

import posixpath
from typing import Any

from ..plugin_utils._components.table import STATIC_PODS
from ..plugin_utils._control_plane.patcher import HostPods, component_manifests
from ..plugin_utils._definitions.request import running_process
from ..plugin_utils._planning.kubeadm import patch_name
from ..plugin_utils._task.action import HostAction


class ActionModule(HostAction):
    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        host = HostPods.of_roles(self)
        patches_dir = self.settings("master_tuning", self.host)["npuops_kubeadm_patches_dir"]
        patch_paths = {component: posixpath.join(patches_dir, patch_name(component)) for component in STATIC_PODS}
        state = host.read(patches=list(patch_paths.values()))
        pods = {
            name: {"path": one.path, "content": one.text, "process": running_process(one, state["processes"])}
            for name, one in component_manifests(host.manifest_dir, state).items()
        }
        node_name = (state["kubelet"] or {}).get("node_name")
        about_host = {
            **{key: state[key] for key in ("unsettled", "etcd", "records", "api_server_serves", "machine")},
            **{key: state[key] for key in ("address_holder", "installer")},
            "running": [component for component, processes in state["processes"].items() if processes],
            "node_name": node_name and (self.variable("npuops_node_name", self.host) or node_name),
            "manifest_dir": host.manifest_dir,
            "patch_paths": patch_paths,
        }
        self.keep("static_pods", pods)
        self.keep("static_pod_host", about_host)
        return {"ansible_facts": host.facts}
