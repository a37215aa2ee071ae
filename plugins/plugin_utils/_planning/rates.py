"""The rates at which components may call the API server. They set how fast a large job starts and is deleted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ...module_utils._host.errors import NpuopsError
from ...module_utils._host.flags import go_integer
from .._components.row import Rate, Row
from .cluster import Component
from .environment import is_unread
from .tiers import Tier

BURST_PER_QPS = 2
# Three clients work on one job. Their bursts must fit in the API server's seats together, or it answers 429.
SEATS_PER_QPS = 3 * BURST_PER_QPS
_GRAIN = 50


def present_rate(rate: Rate, component: Component) -> tuple[float, int] | None:
    """Return the rate and the burst that it runs with, or None if its flags do not show them."""
    flags = {**component.flags, **component.expanded}
    if component.hides_flags or rate.ignored_with in flags or any(is_unread(flags.get(flag)) for flag in rate.flags):
        return None
    with suppress(ValueError):
        qps = float(flags.get(rate.flags[0], rate.default[0]))
        if rate.most and not 0 < qps <= rate.most:
            qps = rate.default[0]
        return qps, go_integer(flags.get(rate.flags[1])) or rate.default[1]
    return None


def planned_rate(
    rate: Rate, tier: Tier, seats: int | None, own: Component, peers: Sequence[Component]
) -> Iterator[tuple[str, str, str]]:
    """Yield each flag with its value and reason. `seats` is None where the API server has no limit."""
    present = present_rate(rate, own)
    if present is None:
        return
    wanted = rate.by_tier[tier.rank]
    qps = wanted if seats is None else min(wanted, seats // SEATS_PER_QPS // _GRAIN * _GRAIN)
    reason = f"{tier}: {wanted} a second, to {rate.work} a job's pods"
    if qps < wanted:
        reason += f"; held to {qps} by the API server's {seats:,} seats"
    # The leader does the work, so every instance gets the highest rate. An override for one host does not spread.
    others = [peer for peer in peers if not peer.overrides.flags.keys() & set(rate.flags)]
    highest, its_burst = max([present, *filter(None, (present_rate(rate, peer) for peer in others))])
    if present[0] < 0 or present[0] >= max(qps, highest):  # a negative rate means no limit
        kept = "; the present value is higher, and is kept" if not 0 <= present[0] <= qps else ""
        yield from ((flag, own.flags[flag], reason + kept) for flag in rate.flags if flag in own.flags)
        return
    if highest >= qps:
        reason += "; the highest present value is kept" * (highest > qps)
    burst = max(present[1], its_burst if highest >= qps else qps * BURST_PER_QPS)
    yield rate.flags[0], f"{max(qps, highest):.15g}", reason
    yield rate.flags[1], str(burst), reason


def check_explicit_rate(row: Row, component: Component, subject: str) -> None:
    """Refuse an explicit rate that the program would ignore."""
    rate, flags = row.rate, {**component.flags, **component.overrides.flags}
    for flag in rate.flags if rate else ():
        value = component.overrides.flags.get(flag)
        if not rate or value is None:
            continue
        cause = f"{row.prefix}_flags sets {flag} to {value}, which {subject} would ignore"
        if rate.ignored_with and flags.get(rate.ignored_with):
            raise NpuopsError(
                f"{cause}, as it has --{rate.ignored_with}",
                f"Set clientConnection.qps and clientConnection.burst in {flags[rate.ignored_with]} instead.",
            )
        if rate.most and not (value.replace(".", "", 1).isdecimal() and 0 < float(value) <= rate.most):
            raise NpuopsError(cause, f"Give a number above 0, and up to {rate.most}.")


def unread_rate(row: Row, component: Component, subject: str) -> str | None:
    """Say why no rate is planned for it, if its flags do not show the present one."""
    if not row.rate or present_rate(row.rate, component) is not None:
        return None
    if file := component.flags.get(row.rate.ignored_with or ""):
        return f"{subject} takes its rate from {file}, so none is planned: set clientConnection.qps and .burst there."
    return f"{subject} keeps its rate, as its command does not show the value."
