from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.action import ClusterAction
from ..plugin_utils.control_plane.kubeadm import CONFIG_KEY, CONFIG_MAP, recorded_originals, with_extra_args


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "extra_args": {"type": "dict", "default": {}},
        "restore": {"type": "list", "elements": "str", "default": []},
        "keep": {"type": "list", "elements": "str", "default": []},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        config_map = self.api.find(CONFIG_MAP)
        if config_map is None:
            return {}
        restored = {
            component: {name: values for name, values in flags.items() if name not in args["keep"]}
            for component, flags in recorded_originals(config_map).items()
            if component in args["restore"]
        }
        patch = with_extra_args(config_map, {**restored, **args["extra_args"]})
        if patch is None:
            return {}
        if not self.check_mode:
            self.api.patch(CONFIG_MAP, patch)
        texts = {"before": config_map["data"][CONFIG_KEY], "after": patch["data"][CONFIG_KEY]}
        diff = {**texts, "before_header": "kubeadm-config", "after_header": "kubeadm-config"}
        line = "The ConfigMap kubeadm-config gets the same flags, so that an upgrade keeps them."
        self.keep_outcome("control_plane_upgrade", True, [line])
        return {"changed": True, "diff": diff}
