"""A component that runs as a systemd unit, read and edited as if it were a static pod's manifest.

A CPU request becomes a weight in a drop-in. So do the settings of an etcd that has them in its environment. Other flags
are edited where they stand: a drop-in could only replace the whole command, and would hide the installer's next one.
"""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from ...module_utils._change.units import SUFFIX, Unit, is_unit
from ...module_utils._etcd.settings import from_command, variable_of
from ...module_utils._host import systemd
from ...module_utils._host.cgroup import MILLICORES_PER_WEIGHT
from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.flags import occurrences, parse_flags
from ...module_utils._host.quantity import millicores
from .._ansible import masking
from . import unit_syntax as syntax
from .manifest import ETCD, FlagValues, Manifest, Resources

# The weight that systemd gives a unit that names none, as a request.
DEFAULT_REQUEST = 100 * MILLICORES_PER_WEIGHT
_MOST_WEIGHT = 10_000
_WEIGHT_SINCE = 232
_GRACE_SECONDS = 90
_HEADING = "# Written by npuops.cluster. revert.yml removes it.\n"


def definition(text: str, path: str, name: str | None = None) -> Manifest:
    """Return a static pod's manifest or a unit, whichever the path is. Messages call it `name`."""
    return (UnitManifest if is_unit(path) else Manifest)(text, name or path)


class UnitManifest(Manifest):
    is_unit = True

    def __init__(self, text: str, path: str) -> None:
        self.text, self.path, self._unit = text, path, Unit.parse(text)
        name = posixpath.basename(self._unit.path)
        self._drop_in, self._our_variables = (f"{systemd.UNITS}/{name}.d/zz-npuops.{end}" for end in ("conf", "env"))
        order = sorted(self._unit.unit_files, key=lambda one: (one != self._unit.path, posixpath.basename(one)))
        self._unit_files = {one: self._unit.unit_files[one] for one in order}
        try:
            (self._command,) = syntax.directives(self._unit_files, "ExecStart")
            self._words = syntax.words(self._command.text(self._unit_files))
            self._environment = self._read_environment()
            self._arguments = list(syntax.expanded(self._words[1:], self._environment))
            request = self._request()
        except ValueError:
            raise NpuopsError(f"{path} cannot be read", f"Check it with `systemd-analyze verify {name}`.") from None
        component = name.removesuffix(SUFFIX)
        implied = from_command((), self._environment) if component == ETCD else {}
        given = parse_flags(self._arguments)
        self.argv = [component, *(f"--{one}={value}" for one, value in implied.items() if one not in given)]
        self.argv += self._arguments
        self.container = {
            "name": component,
            "image": f"{component}:{self._unit.version}",
            "command": self.argv,
            "resources": {"requests": {"cpu": f"{request}m"} if request else {}},
        }
        spec = {"hostNetwork": True, "terminationGracePeriodSeconds": _GRACE_SECONDS, "containers": [self.container]}
        self.pod = {"metadata": {"name": component, "namespace": "kube-system"}, "spec": spec}
        masking.register([*(flag[:2] for flag in occurrences(self.argv)), *self._environment.items()])

    def host_path(self, path: str) -> str:
        return posixpath.join(self._last("WorkingDirectory").lstrip("-") or "/", path)

    def originals(self, recorded: Mapping[str, Any]) -> dict[str, Any]:
        """Return the originals. For a value in our drop-in, that is the installer's present value."""
        bare = self._with_drop_in({}, None)
        current = {section: dict(values) for section, values in recorded.items()}
        for name in filter(self._is_variable, current.get("flags", {})):
            current["flags"][name] = bare.flag_values(name)
        if "requests" in current:
            current["requests"] = {"cpu": bare.resources["requests"].get("cpu")}
        return current

    def edited(self, flags: FlagValues, resources: Resources) -> UnitManifest:
        flags = {name: values for name, values in flags.items() if list(values) != self.flag_values(name)}
        result = self
        for name, values in flags.items():
            result = result._with_flag(name, next(reversed(values), None))
        for kind, quantities in resources.items():
            for name, quantity in quantities.items():
                if (kind, name) == ("requests", "cpu"):
                    result = result._with_request(quantity)
                elif quantity is not None:
                    raise NpuopsError(
                        f"{self.component} runs as a systemd unit, which has no {kind}.{name} here",
                        "Take it out of your variables. Only requests.cpu applies to a unit, as its CPU weight.",
                    )
        wanted = {**self.flags, **{name: next(reversed(values), None) for name, values in flags.items()}}
        if result.flags != {name: value for name, value in wanted.items() if value is not None}:
            raise NpuopsError(
                f"{self.path} cannot be edited without changing something else in it",
                f"Write {', '.join(f'--{name}' for name in flags)} once, as --name=value, in its ExecStart.",
            )
        return result

    def _with_flag(self, name: str, value: str | None) -> UnitManifest:
        if not (value or "").isprintable():
            raise NpuopsError(f"--{name} has a line break or a control character", "Give it on one line.")
        if self._is_variable(name):
            variables = {**self._ours(), variable_of(name): value or ""}  # etcd ignores an empty one
            if self._with_drop_in({}, None).flags.get(name) == value:
                del variables[variable_of(name)]
            return self._with_drop_in(variables, self._our_request())
        holders = [
            span
            for variable in re.findall(r"\$\{?(\w+)", " ".join(self._words))
            for span in [*self._assignments(variable)][-1:]
        ]
        return self._with_files(syntax.with_flag(self._unit.files, self._command, holders, name, value))

    def _with_request(self, quantity: str | None) -> UnitManifest:
        request = None if quantity is None else millicores(quantity)
        if request == self._request():
            return self
        if request == self._with_drop_in({}, None)._request():
            return self._with_drop_in(self._ours(), None)
        if (
            request is None
            or request % MILLICORES_PER_WEIGHT
            or not 0 < request <= _MOST_WEIGHT * MILLICORES_PER_WEIGHT
        ):
            raise NpuopsError(
                f"{self.path} cannot have the CPU request {quantity}, as that is no CPU weight of systemd's",
                f"Give a multiple of {MILLICORES_PER_WEIGHT}m, up to {_MOST_WEIGHT * MILLICORES_PER_WEIGHT}m.",
            )
        result = self._with_drop_in(self._ours(), request)
        if result._request() != request:
            raise NpuopsError(f"A later drop-in of {self.path} sets its CPU weight", "Remove the weight there.")
        return result

    def _is_variable(self, flag: str) -> bool:
        """Return whether an etcd setting belongs in the environment. etcd refuses both a flag and its variable."""
        if self.component != ETCD or flag in parse_flags(self._arguments):
            return False
        return variable_of(flag) in self._environment or "ETCD_NAME" in self._environment or not self._arguments

    def _with_drop_in(self, variables: Mapping[str, str], request: int | None) -> UnitManifest:
        lines = [f"EnvironmentFile=-{self._our_variables}"] if variables else []
        if request and self._unit.systemd_version >= _WEIGHT_SINCE:
            lines.append(f"CPUWeight={request // MILLICORES_PER_WEIGHT}")
        elif request:
            lines.append(f"CPUShares={request * 1024 // 1000}")
        files = {
            path: text for path, text in self._unit.files.items() if path not in (self._drop_in, self._our_variables)
        }
        if lines:
            files[self._drop_in] = _HEADING + "".join(f"{line}\n" for line in ("[Service]", *lines))
        if variables:
            files[self._our_variables] = _HEADING + syntax.environment_file(variables)
        return self._with_files(files)

    def _with_files(self, files: Mapping[str, str]) -> UnitManifest:
        of_unit = {path: text for path, text in files.items() if path in (*self._unit_files, self._drop_in)}
        others = {path: text for path, text in files.items() if path not in of_unit}
        return UnitManifest(replace(self._unit, unit_files=of_unit, environment_files=others).text, self.path)

    def _ours(self) -> dict[str, str]:
        return systemd.variables(self._unit.environment_files.get(self._our_variables, ""))

    def _our_request(self) -> int | None:
        return self._request({self._drop_in: self._unit_files.get(self._drop_in, "")})

    def _request(self, files: Mapping[str, str] | None = None) -> int | None:
        weight, shares = (self._last(name, files) for name in ("CPUWeight", "CPUShares"))
        if weight.isdecimal():
            return int(weight) * MILLICORES_PER_WEIGHT
        return -(-int(shares) * 1000 // 1024) if shares.isdecimal() else None

    def _last(self, name: str, files: Mapping[str, str] | None = None) -> str:
        spans = syntax.directives(files or self._unit_files, name)
        return spans[-1].text(self._unit_files) if spans else ""

    def _environment_files(self) -> list[str]:
        patterns = (span.text(self._unit_files) for span in syntax.directives(self._unit_files, "EnvironmentFile"))
        paths = sorted(self._unit.environment_files)
        return [path for pattern in patterns for path in paths if fnmatchcase(path, pattern.lstrip("-"))]

    def _read_environment(self) -> dict[str, str]:
        """Return the unit's variables. An environment file overrides Environment=, in any order."""
        spans = syntax.directives(self._unit_files, "Environment")
        variables = dict(
            pair.partition("=")[::2] for span in spans for pair in syntax.words(span.text(self._unit_files))
        )
        for path in self._environment_files():
            variables |= systemd.variables(self._unit.files[path])
        return variables

    def _assignments(self, variable: str) -> list[syntax.Span]:
        files = self._unit.files
        return [span for path in self._environment_files() for span in syntax.assignment(path, files[path], variable)]
