"""Refuse a variable that is nearly one of ours. Ansible would ignore it in silence."""

import difflib
from collections.abc import Collection, Iterable

from ...module_utils._host.errors import NpuopsError
from .._ansible.settings import role_options, roles
from .._inventory.inventory import some
from .action import HostAction

# The playbooks' own variables. Each role's are in its argument spec.
PLAYBOOK_VARIABLES = (
    *("verify_fail_on", "verify_report_dir", "npuops_survey_file", "npuops_node_name"),
    *(
        f"etcd_maintenance_{name}"
        for name in (
            *("endpoints", "ca_cert", "client_cert", "client_key", "keep_snapshots", "defrag", "compact", "timeout"),
            *("min_reclaim_percent", "min_reclaim_size", "pause_factor"),
        )
    ),
)
# How alike two names must be. Under one of our own prefixes, a site's unrelated variable is less likely.
_ALIKE, _ALIKE_UNDER_OUR_PREFIX = 0.92, 0.87


def known_variables() -> set[str]:
    return {*PLAYBOOK_VARIABLES, *(name for role in roles() for name in role_options(role))}


def meant(name: str, known: Collection[str]) -> str | None:
    """Return the variable of ours that `name` is a slip for, if it is one."""
    if name in known or name.startswith(("_", "ansible_")):
        return None
    plain = name.lower().replace("-", "_").replace(".", "_")
    is_under_prefix = plain.startswith(
        ("npuops_", *(f"{role}_" for role in roles() if role.endswith(("_tuning", "_sizing"))))
    )
    nearest = difflib.get_close_matches(plain, known, 1, _ALIKE_UNDER_OUR_PREFIX if is_under_prefix else _ALIKE)
    # A longer name, such as master_tuning_flags_prod, is a site's own value for one of ours.
    return next((one for one in nearest if not plain.startswith(f"{one}_") and not plain.endswith(f"_{one}")), None)


def check_spelling(action: HostAction, hosts: Iterable[str]) -> None:
    known, owners = known_variables(), action.variable_names(hosts)
    slips = [
        f"{name} (set for {some(owners[name], 3)}) is not a variable of npuops.cluster, and the nearest is {nearest}"
        for name in sorted(owners)
        if (nearest := meant(name, known))
    ]
    if slips:
        raise NpuopsError(
            "; ".join(slips),
            "Correct it or, if it is your own, give it a less similar name. Nothing was changed.",
        )
