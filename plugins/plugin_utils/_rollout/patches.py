"""The patches that change a Deployment and its records together."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce

from .._kube.api import Json
from .._planning.command import LISTS
from .._planning.deployment import FORMAT, ORIGINAL, UNPROVEN, Deployment, Setup, is_same
from .._planning.fit import pod_spec

Patch = list[Json]


@dataclass(frozen=True)
class Pace:
    """How Kubernetes replaces a Deployment's pods."""

    strategy: Json
    # Seconds that a new pod must be ready before an old one goes.
    min_ready: int = 0


def pace_of(deployment: Deployment) -> Pace:
    spec = deployment.body["spec"]
    return Pace(spec["strategy"], spec.get("minReadySeconds", 0))


def change(deployment: Deployment, setup: Setup, pace: Pace, reverting: bool) -> Patch:
    """Return one patch with the flags and resources, the order of replacement, and the records."""
    own = _own_pace(deployment)
    previous = {**vars(deployment.setup), "original": deployment.record(ORIGINAL)}
    if (earlier := deployment.record(UNPROVEN)) and _still_has(deployment, earlier):
        previous = {"line": deployment.setup.line, **earlier["previous"]}
    unproven = {"applied": setup.resources, "line": setup.line, "pace": vars(pace), "previous": previous | vars(own)}
    records = {ORIGINAL: None if reverting else _original_after(deployment, setup), UNPROVEN: _stamped(unproven)}
    return _patch(deployment, setup, pace, records)


def undo(deployment: Deployment) -> Patch:
    """Return the patch that restores the previous flags and resources. The strategy is restored later."""
    unproven = deployment.record(UNPROVEN)
    if not unproven or not _still_has(deployment, unproven):
        return []
    previous = unproven["previous"]
    setup = Setup(previous["resources"], previous.get("line", deployment.setup.line))
    undone = _stamped({**unproven, "applied": setup.resources, "line": setup.line})
    return _patch(deployment, setup, pace_of(deployment), {ORIGINAL: previous["original"], UNPROVEN: undone})


def settle(deployment: Deployment, reverting: bool = False) -> Patch:
    """Give the Deployment its own strategy back, which replaces no pod."""
    records = dict.fromkeys([UNPROVEN, *[ORIGINAL] * reverting])
    return _patch(deployment, deployment.setup, _own_pace(deployment), records)


def nudge(deployment: Deployment, count: int) -> Patch:
    """Return a harmless patch that makes the Deployment's controller look again."""
    unproven = deployment.record(UNPROVEN)
    records = {UNPROVEN: unproven and {**unproven, "nudges": count}}
    return _patch(deployment, deployment.setup, pace_of(deployment), records)


def forget_original(deployment: Deployment) -> Patch:
    return _patch(deployment, deployment.setup, pace_of(deployment), {ORIGINAL: None})


def after(deployment: Deployment, patch: Patch) -> Deployment:
    """Return it as one of our patches leaves it."""
    body = deepcopy(deployment.body)
    for step in patch:
        *parents, last = (part.replace("~1", "/") for part in step["path"].split("/")[1:])
        place = reduce(lambda at, part: at[int(part) if isinstance(at, list) else part], parents, body)
        if step["op"] == "add":
            place[last] = deepcopy(step["value"])
        elif step["op"] == "remove":
            del place[last]
    return Deployment(deployment.component, body)


def shows(now: Deployment, expected: Deployment) -> bool:
    """Say whether it has all that a patch of ours sets."""
    same_records = all(now.annotations.get(key) == expected.annotations.get(key) for key in (ORIGINAL, UNPROVEN))
    return same_records and pace_of(now) == pace_of(expected) and now.has(expected.setup)


def _stamped(record: Json) -> Json:
    return {**record, "format": FORMAT}


def _own_pace(deployment: Deployment) -> Pace:
    """Return the pace from before an unproven change, unless somebody has set another since."""
    unproven, pace = deployment.record(UNPROVEN), pace_of(deployment)
    if not unproven or not (unproven["pace"] == vars(pace) if "pace" in unproven else deployment.recreates):
        return pace
    return Pace(unproven["previous"]["strategy"], unproven["previous"].get("min_ready", pace.min_ready))


def _still_has(deployment: Deployment, unproven: Json) -> bool:
    return deployment.has(Setup(unproven["applied"], unproven.get("line", deployment.setup.line)))


def _original_after(deployment: Deployment, setup: Setup) -> Json | None:
    values, ours = deployment.recorded(), deployment.ours()
    for key, before, applied in deployment.differences(setup):
        # What somebody else has set since is the value to go back to.
        values[key] = {"original": ours.get(key, before), "applied": applied}
    kept = {".".join(key): one for key, one in values.items() if not is_same(key, one["original"], one["applied"])}
    record: Json = {"values": kept}
    if any(key.startswith("flags.") for key in kept):
        earlier = (deployment.record(ORIGINAL) or {}).get("line")
        record["line"] = earlier if any(section == "flags" for section, _name in ours) else deployment.setup.line
    return _stamped(record) if kept else None


def _patch(deployment: Deployment, setup: Setup, pace: Pace, records: Mapping[str, Json | None]) -> Patch:
    container = f"/spec/template/spec/containers/{pod_spec(deployment.body)['containers'].index(deployment.container)}"
    patch: Patch = [
        # Fails if anybody, another run included, has changed the Deployment since it was read.
        {"op": "test", "path": "/metadata/generation", "value": deployment.body["metadata"]["generation"]},
        {"op": "add", "path": f"{container}/resources", "value": setup.resources},
        {"op": "add", "path": "/spec/strategy", "value": pace.strategy},
    ]
    if pace.min_ready != pace_of(deployment).min_ready:
        patch.append({"op": "add", "path": "/spec/minReadySeconds", "value": pace.min_ready})
    for key in LISTS:
        if setup.line.get(key) != deployment.setup.line.get(key):
            patch.append({"op": "add", "path": f"{container}/{key}", "value": setup.line.get(key, [])})
    if not deployment.annotations:
        patch.append({"op": "add", "path": "/metadata/annotations", "value": {}})
    for key, record in records.items():
        path = f"/metadata/annotations/{key.replace('/', '~1')}"
        if record is not None:
            patch.append({"op": "add", "path": path, "value": json.dumps(record, sort_keys=True)})
        elif key in deployment.annotations:
            patch.append({"op": "remove", "path": path})
    return patch
