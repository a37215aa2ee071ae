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
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice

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


def measure(choice: Choice, row: Row, applied: Applied | None = None) -> Generator[tuple[str, Step]]:
    """Yield each step as it ends. The control plane stays up in between."""

    def timed(name: str) -> tuple[str, Step]:
        step = getattr(job, name)()
        peaks = cluster.peak_mebibytes()
        busy = [f"{one} {used:.1f} s ({peaks[one]} MiB)" for one, used in step.cpu_seconds.items() if used >= 1]
        say(f"{row}: {name} {step.seconds:.1f} s, {step.rejected} rejected. CPU: {', '.join(busy) or 'little'}")
        return name, step

    gang = bool(row.shape)
    with JobCluster(settings_of(row, applied), choice.pods, choice.volcano if gang else None) as cluster:
        warm_up(cluster, gang)
        job = Job(cluster, "train", choice.pods, gang)
        yield timed("start")
        # A batch/v1 Job replaces single pods, and never restarts as a whole.
        if gang:
            restart = timed("restart")
            if row.is_baseline:
                # It has no part in a deletion, and would take CPU from the next row until then.
                cluster.stop_volcano()
            yield restart
        yield timed("delete")


def measure_all(choice: Choice) -> dict[Row, dict[str, Step]]:
    """Run alone each step that uses much CPU.

    The other steps of the baselines only wait, at 20 pods a second. They run together, while site.yml runs.
    """
    results = {row: {} for row in choice.rows}
    tuned = [row for row in choice.rows if not row.is_baseline]
    with ExitStack() as stack:
        baselines = {row: stack.enter_context(closing(measure(choice, row))) for row in results if row.is_baseline}
        for row, steps in baselines.items():
            results[row].update(islice(steps, 2 if row.shape else 0))
        with ThreadPoolExecutor(len(results)) as pool:
            waiting = [pool.submit(results[row].update, steps) for row, steps in baselines.items()]
            applied = applied_by_site(choice) if tuned else None
        for future in waiting:
            future.result()
    return results | {row: dict(measure(choice, row, applied)) for row in tuned}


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
