"""Seconds to start, restart and delete one large job: stock, with the vendor's table, and with what site.yml applied.

Each row has a new control plane of real programs on loopback. Its Nodes have no kubelet, so the figures are the
control plane's share of the wait. site.yml runs on a lab, and its row's programs get the flags that it left there.

JOBS_VOLCANO  a directory with vc-scheduler, vc-controller-manager and Volcano's CRDs (*.yaml), which adds their rows
JOBS_PODS     the job's pods, and as many Nodes (1250)
JOBS_CARDS    the size that site.yml tunes for (8 for each pod)
JOBS_ROWS     patterns such as "batch/*,*/site", of batch, upstream or mindcluster, and of stock, vendor or site
JOBS_APPLIED  a file that keeps what site.yml applied. If it exists it is read instead, so edit it to try other flags
"""

import os
import sys

from tests.lab.job_cluster import JobCluster
from tests.lab.job_rows import Choice, Row, choose, table
from tests.lab.job_runs import Job, Step, warm_up
from tests.lab.job_settings import SHAPES, VENDOR_TABLE, Applied, Settings, run_site, shipped
from tests.lab.spec import LabError


def say(news: str) -> None:
    # Standard output is redirected while site.yml runs.
    print(news, file=sys.stderr, flush=True)


def applied_by_site(choice: Choice) -> Applied:
    shapes = list(SHAPES) if choice.volcano else []
    if choice.applied and choice.applied.exists():
        applied = Applied.loads(choice.applied.read_text())
        if applied.cards != choice.cards or set(shapes) - applied.volcano.keys():
            raise LabError(f"{choice.applied} was made with another JOBS_CARDS, or without Volcano. Remove it.")
        print(f"site.yml did not run. Its settings are from {choice.applied}:")
    else:
        applied = run_site(choice.cards, shapes)
        if choice.applied:
            choice.applied.write_text(applied.dumps())
        print(f"site.yml applied, for {choice.cards:,} cards:")
    for shape, settings in {"kubeadm": applied.kubernetes, **applied.volcano}.items():
        for program, options in settings.items():
            variables = [f"{name}={value}" for name, value in options.env.items()]
            print(f"  {program} ({shape}): {' '.join([*variables, *options.flags]) or 'nothing'}", flush=True)
    return applied


def settings_of(row: Row, applied: Applied | None) -> Settings:
    if row.settings == "site":
        return {**applied.kubernetes, **(applied.volcano[row.shape] if row.shape else {})}
    return {**(VENDOR_TABLE if row.settings == "vendor" else {}), **(shipped(row.shape) if row.shape else {})}


def measure(choice: Choice, row: Row, applied: Applied | None) -> dict[str, Step]:
    gang, steps = bool(row.shape), {}
    with JobCluster(settings_of(row, applied), choice.pods, choice.volcano if gang else None) as cluster:
        warm_up(cluster, gang)
        job = Job(cluster, "train", choice.pods, gang)
        # A batch/v1 Job replaces single pods, and never restarts as a whole.
        for name in ("start", "restart", "delete") if gang else ("start", "delete"):
            step = steps[name] = getattr(job, name)()
            peaks = cluster.peak_mebibytes()
            busy = [f"{one} {used:.1f} s ({peaks[one]} MiB)" for one, used in step.cpu_seconds.items() if used >= 1]
            say(f"{row}: {name} {step.seconds:.1f} s, {step.rejected} rejected. CPU: {', '.join(busy) or 'little'}")
    return steps


def measure_all(choice: Choice) -> dict[Row, dict[str, Step]]:
    """Run each row alone. Beside another, even a row that mostly waits gets slower, which would flatter site.yml."""
    applied = None if all(row.is_baseline for row in choice.rows) else applied_by_site(choice)
    return {row: measure(choice, row, applied) for row in choice.rows}


def main() -> None:
    choice = choose(os.environ)
    print(f"One job of {choice.pods:,} pods", flush=True)
    results = measure_all(choice)
    print("", *table(results), sep="\n")
    for row, steps in results.items():
        if not row.is_baseline and any(step.rejected for step in steps.values()):
            sys.exit(f"The API server rejected requests in {row}. Its rates are too high for its seats.")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(str(error))
