"""Refuse a run in which the inventory, --limit or the tags leave nothing to do."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...module_utils._host.errors import NpuopsError
from .._ansible.internals import command_line_playbooks
from . import inventory
from .inventory import Groups, some


class Part(NamedTuple):
    """One piece of a playbook's work."""

    # The kind of host that it needs: a key of `_WHERE`.
    needs: str
    tag: str = "untagged"


_COLLECTION = Path(__file__).resolve().parents[3]
_CONTROL_PLANE = (Part("etcd", "etcd_tuning"), Part("master", "master_tuning"))
_DEPLOYMENTS = (Part("API", "volcano_sizing"), Part("API", "mindcluster_sizing"))
_LABELS = Part("master or worker", "worker_labels")
_POOL = (Part("HTCondor manager or submit", "htcondor_negotiator"), Part("HTCondor execute", "htcondor_slots"))
PLAYBOOKS = {
    "site": (*_CONTROL_PLANE, _LABELS, *_DEPLOYMENTS, *_POOL),
    "plan": (*_CONTROL_PLANE, _LABELS, *_DEPLOYMENTS, *_POOL),
    "revert": (*_CONTROL_PLANE, *_DEPLOYMENTS, *_POOL),
    "worker_labels": (_LABELS,),
    "verify": (Part("cluster"),),
    "survey": (Part("worker"),),
    "htcondor": _POOL,
    "revert_htcondor": _POOL,
    "maintain_etcd": (Part("etcd"),),
    "backup_etcd": (Part("etcd"),),
    "restore_etcd": (Part("etcd"),),
}
# Tags that can be skipped, but that give no result when they are selected alone.
_PREPARATION = {"verify": ("worker_labels",)}
_ANSIBLES_TAGS = ("all", "always", "never", "tagged", "untagged")
_WHERE = {
    "etcd": "etcd hosts in the group `etcd`, or masters in `master`",
    "master": "masters in the group `master`",
    "API": "masters in the group `master`, or a kubeconfig in npuops_kubeconfig",
    "master or worker": "workers in the group `worker` or in a product group",
    "cluster": "masters in the group `master`, and workers in `worker` or in a product group",
    "worker": "workers in the group `worker`, or in no group",
    "HTCondor manager or submit": "HTCondor's hosts in `htcondor_manager` and `htcondor_submit`",
    "HTCondor execute": "HTCondor's execute hosts in `htcondor_execute`",
}


@dataclass(frozen=True)
class Selection:
    groups: Groups
    # The hosts within --limit.
    limit: Collection[str]
    tags: Collection[str] = ("all",)
    skipped_tags: Collection[str] = ()
    has_kubeconfig: bool = False

    def work(self, playbook: str) -> list[Part]:
        """Return the parts of the playbook that will run. Raise an error that says why if there is none."""
        tagged = [part for part in PLAYBOOKS[playbook] if _selects(part.tag, self.tags, self.skipped_tags)]
        if not tagged:
            raise NpuopsError(f"The tags select no work in {playbook}.yml", _list_of_tags([playbook]))
        hosts = self._hosts()
        possible = [part for part in tagged if hosts[part.needs]]
        if not possible:
            raise self._no_hosts(playbook, tagged)
        work = [part for part in possible if any(host in self.limit for host in hosts[part.needs])]
        if not work:
            wanted = dict.fromkeys(host for part in possible for host in hosts[part.needs])
            raise NpuopsError(
                f"--limit leaves out every host that the selected parts of {playbook}.yml work on ({some(wanted)})",
                "Correct --limit. Nothing was changed.",
            )
        return work

    def check_tags(self, playbooks: Collection[str]) -> None:
        """Refuse a tag that none of the playbooks has. Ansible would skip the work that was meant, or do it."""
        known = _tags(playbooks)
        # Skipping a role that only another of our playbooks has does no harm.
        for tags, allowed in ((self.tags, known), (self.skipped_tags, _tags(PLAYBOOKS))):
            for tag in sorted(set(tags) - {*allowed, *_ANSIBLES_TAGS}):
                close = "".join(f" (did you mean {one}?)" for one in difflib.get_close_matches(tag, allowed, 1, 0.75))
                names = " and ".join(f"{playbook}.yml" for playbook in playbooks)
                raise NpuopsError(f"There is no tag {tag} in {names}{close}", _list_of_tags(playbooks))

    def _hosts(self) -> Mapping[str, list[str]]:
        groups = self.groups
        masters, workers, etcd = inventory.masters(groups), inventory.workers(groups), inventory.etcd_hosts(groups)
        cluster = masters + workers + etcd
        # With a kubeconfig, work on the API needs no master, and no inventory at all.
        by_kubeconfig = (cluster or ["localhost"]) if self.has_kubeconfig else []
        return {
            "etcd": etcd,
            "master": masters,
            "API": masters or by_kubeconfig,
            "master or worker": masters + workers,
            "cluster": cluster or by_kubeconfig,
            "worker": inventory.workers(inventory.surveyed_groups(groups)),
            "HTCondor manager or submit": inventory.members(groups, "htcondor_manager", "htcondor_submit"),
            "HTCondor execute": inventory.members(groups, "htcondor_execute"),
        }

    def _no_hosts(self, playbook: str, parts: list[Part]) -> NpuopsError:
        needs = list(dict.fromkeys(part.needs for part in parts))
        lacking = f"no {needs[0]} host" if len(needs) == 1 and needs != ["API"] else "no host"
        names = [name for name, hosts in self.groups.items() if hosts and name != "all"]
        found = f"Its groups are {some(names, 20)}" if names else "It is empty: check the file given with -i"
        return NpuopsError(
            f"The inventory has {lacking} for {playbook}.yml to work on. {found}",
            f"List {'; '.join(_WHERE[kind] for kind in needs)}. Nothing was changed.",
        )


def leaves_out_deployments(tags: Collection[str], skipped_tags: Collection[str]) -> bool:
    """Return whether no role that sizes Deployments will run. A user's playbook can give our plays tags of its own."""
    return not any(_selects(part.tag, tags, skipped_tags) for part in _DEPLOYMENTS) and bool(started_playbooks())


def _selects(tag: str, tags: Collection[str], skipped_tags: Collection[str]) -> bool:
    names = {"all", tag, "untagged" if tag == "untagged" else "tagged"}
    return not names.isdisjoint(tags) and names.isdisjoint(skipped_tags)


def started_playbooks() -> list[str] | None:
    """Return our playbooks that the command line names. None if it names a user's own, which may import ours."""
    names = [_our_name(playbook) for playbook in command_line_playbooks()]
    return [name for name in names if name] if all(names) else None


def _our_name(playbook: str) -> str | None:
    path = Path(playbook).resolve()
    is_our_file = path.parent in (_COLLECTION, _COLLECTION / "playbooks") and path.suffix == ".yml"
    name = path.stem if is_our_file else playbook.removesuffix(".yml").partition("npuops.cluster.")[2]
    return name if name in PLAYBOOKS else None


def _tags(playbooks: Collection[str]) -> list[str]:
    tags = [tag for name in playbooks for tag in (*(part.tag for part in PLAYBOOKS[name]), *_PREPARATION.get(name, ()))]
    return [tag for tag in dict.fromkeys(tags) if tag != "untagged"]


def _list_of_tags(playbooks: Collection[str]) -> str:
    parts = [part for name in playbooks for part in PLAYBOOKS[name]]
    tags = ", ".join(dict.fromkeys(part.tag for part in parts if part.tag != "untagged"))
    return f"{f'Choose from {tags}' if tags else 'Run it without tags'}. Nothing was changed."
