"""The diff of a manifest. It has only the settings that change, because the rest may hold secrets."""

from ...module_utils._host.cgroup import MILLICORES_PER_WEIGHT
from .manifest import Manifest


def manifest_diff(before: Manifest, after: Manifest) -> dict[str, str]:
    flags = [name for name in {**before.flags, **after.flags} if before.flag_values(name) != after.flag_values(name)]
    resources = {
        kind: [name for name in {**old, **after.resources[kind]} if old.get(name) != after.resources[kind].get(name)]
        for kind, old in before.resources.items()
    }

    def excerpt(manifest: Manifest) -> str:
        if manifest.is_unit:
            settings = [f"--{name}={value}" for name in flags for value in manifest.flag_values(name)]
            weight = manifest.requests.get("cpu", 0) // MILLICORES_PER_WEIGHT
            settings += [f"CPUWeight={weight}"] if weight and resources["requests"] else []
            return "".join(f"{line}\n" for line in settings)
        lines = ["command:"] if flags else []
        lines += [f"- --{name}={value}" for name in flags for value in manifest.flag_values(name)]
        lines += ["resources:"] if any(resources.values()) else []
        for kind, names in resources.items():
            lines += [f"  {kind}:"] if names else []
            lines += [f"    {name}: {value}" for name, value in manifest.resources[kind].items() if name in names]
        return "".join(f"    {line}\n" for line in lines)

    return {
        "before_header": before.path,
        "after_header": after.path,
        "before": excerpt(before),
        "after": excerpt(after),
    }
