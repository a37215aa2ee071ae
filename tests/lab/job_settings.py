"""The settings that a job is timed under: stock, the vendor's table, and what site.yml applied to a real cluster."""

import io
import json
import shlex
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

import yaml

from tests.lab import volcano
from tests.lab.cluster import Lab
from tests.lab.spec import Spec
from tests.lab.volcano import CONTROLLERS, SCHEDULER, Json, Shape
from tests.lab.waiting import wait_for

STATIC_PODS = ("kube-apiserver", "etcd", "kube-controller-manager", "kube-scheduler")
PROGRAMS = {SCHEDULER: "vc-scheduler", CONTROLLERS: "vc-controller-manager"}
SHAPES: tuple[Shape, ...] = get_args(Shape)


@dataclass(frozen=True)
class Options:
    """What one program is started with, beyond what connects it to the others."""

    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def added_to(self, before: Options) -> Options:
        env = {name: value for name, value in self.env.items() if before.env.get(name) != value}
        return Options([flag for flag in self.flags if flag not in before.flags], env)


# By the program's file name.
Settings = Mapping[str, Options]

# As it is meant, not as it is misprinted. Its requests have no effect on plain processes.
VENDOR_TABLE: Settings = {
    "kube-apiserver": Options(
        [
            "--max-requests-inflight=20000",
            "--max-mutating-requests-inflight=2000",
            "--watch-cache=true",
            "--watch-cache-sizes=nodes#1000,pods#2000,namespaces#100,services#200",
        ]
    ),
    "etcd": Options(["--quota-backend-bytes=8589934592", "--auto-compaction-retention=1h"]),
}


@dataclass(frozen=True)
class Applied:
    """What site.yml added to kubeadm's static pods, and all that Volcano then had in each shape."""

    cards: int
    kubernetes: Settings
    volcano: Mapping[str, Settings]

    def dumps(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @classmethod
    def loads(cls, text: str) -> Applied:
        def settings(programs: Mapping[str, Any]) -> Settings:
            return {program: Options(**options) for program, options in programs.items()}

        stored = json.loads(text)
        shapes = {shape: settings(programs) for shape, programs in stored["volcano"].items()}
        return cls(stored["cards"], settings(stored["kubernetes"]), shapes)


def options_of(workload: Json) -> Options:
    """Read the flags and variables that reach the program of a pod or a Deployment."""
    container = workload["spec"].get("template", workload)["spec"]["containers"][0]
    words = [*container.get("command", ()), *container.get("args", ())]
    if "-c" in words:
        # A shell passes on nothing that follows its script.
        words = shlex.split(words[words.index("-c") + 1])
    env = {variable["name"]: variable["value"] for variable in container.get("env", ()) if "value" in variable}
    return Options([word for word in words if word.startswith("-")], env)


def _read_volcano(read: Callable[[str], Json]) -> Settings:
    found = {program: options_of(read(name)) for name, program in PROGRAMS.items()}
    for options in found.values():
        options.env.pop("LOGS", None)  # the stand-in's own
    return found


def shipped(shape: Shape) -> Settings:
    """Return Volcano's settings before any tuning."""
    return _read_volcano(lambda name: volcano.deployment(name, shape))


def run_site(cards: int, shapes: list[Shape]) -> Applied:
    """Run site.yml on a new lab, and again for each further shape of Volcano, and read back what it left."""
    variables = {"npuops_cards": cards, "volcano_sizing_stable_seconds": 1}
    with Lab(Spec()) as lab:

        def static_pods() -> Settings:
            manifests = lab.masters[0].path("/etc/kubernetes/manifests")
            return {name: options_of(yaml.safe_load((manifests / f"{name}.yaml").read_text())) for name in STATIC_PODS}

        def site(*arguments: str) -> None:
            with redirect_stdout(io.StringIO()):
                lab.ansible.playbook("site.yml", *arguments, variables=variables).succeeded()

        before = static_pods()
        tuned: dict[str, Settings] = {}
        if shapes:
            volcano.install(lab.api, shapes[0])
        site()
        for shape in shapes:
            if tuned:
                for name in PROGRAMS:
                    volcano.redeploy(lab.api, volcano.deployment(name, shape))
                wait_for("Volcano's pods", lambda: all(volcano.serving(lab.api, name) for name in PROGRAMS))
                site("--tags", "volcano_sizing")
            tuned[shape] = _read_volcano(lambda name: lab.api.get(f"{volcano.DEPLOYMENTS}/{name}"))
        return Applied(cards, {name: after.added_to(before[name]) for name, after in static_pods().items()}, tuned)
