from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._host.errors import NpuopsError
from ..plugin_utils._inventory.inventory import some
from ..plugin_utils._kube.api import Json
from ..plugin_utils._planning.kubeadm import CONFIG_MAP, flag_lines, our_flags, recorded_originals, with_extra_args
from ..plugin_utils._planning.masters import still_tuned
from ..plugin_utils._task.action import ClusterAction


class ActionModule(ClusterAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "extra_args": {"type": "dict", "default": {}},
        "restore": {"type": "list", "elements": "str", "default": []},
        "keep": {"type": "list", "elements": "str", "default": []},
        "reverted_nodes": {"type": "list", "elements": "str", "default": []},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        config_map = self._config_map()
        if config_map is None:
            return {}
        wanted, lines = {}, []
        originals = recorded_originals(config_map)
        for component, flags in our_flags(config_map).items():
            ours = {name: values for name, values in flags.items() if name not in args["keep"]}
            if component not in args["restore"] or not ours:
                continue
            if others := still_tuned(self.api, component, ours, args["reverted_nodes"]):
                lines.append(f"kubeadm-config keeps the flags of {component} until {some(others)} is reverted too.")
            else:
                wanted[component] = {name: originals[component][name] for name in ours}
        wanted.update(args["extra_args"])
        patch = with_extra_args(config_map, wanted)
        for line in lines:
            self.say(line)
        if patch is None:
            self.keep_outcome("control_plane_upgrade", False, lines)
            return {}
        if not self.check_mode:
            self.api.patch(CONFIG_MAP, patch)
        lines.append("The ConfigMap kubeadm-config gets the same flags, so that an upgrade keeps them.")
        self.keep_outcome("control_plane_upgrade", True, lines)
        return {"changed": True, "diff": _diff(flag_lines(config_map, wanted), flag_lines(patch, wanted))}

    def _config_map(self) -> Json | None:
        try:
            return self.api.find(CONFIG_MAP)
        except NpuopsError as error:
            raise NpuopsError(
                f"The manifests are done, but kubeadm-config could not be updated: {error.cause}",
                "Run again when the API answers.",
            ) from None


def _diff(before: list[str], after: list[str]) -> dict[str, str]:
    """Return a diff of the changed flags only, because the rest of the configuration may hold secrets."""
    return {
        "before_header": "kubeadm-config",
        "after_header": "kubeadm-config",
        "before": "".join(f"{line}\n" for line in before if line not in after),
        "after": "".join(f"{line}\n" for line in after if line not in before),
    }
