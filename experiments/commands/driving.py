"""What `sweep` and `study` share."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from experiments.analysis.ranking import label
from experiments.commands.arguments import mirroring
from experiments.execution.workers import cluster_workers, local_workers
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.sweeps.driver import Driver
from mlcore.rules import NONE, check, whole

MOST_SHOWN = 20


@contextmanager
def driving(
    args: Namespace, sweep: SweepTrial, size: int, validate: Callable[[], None] = lambda: None
) -> Iterator[Driver]:
    check({"--workers": args.workers}, {"--workers": whole(1, 1024) | NONE})
    store = FolderStore(args.file_storage)
    workers = (
        cluster_workers(args.scheduler) if args.scheduler else local_workers(args.workers, size)
    )
    with mirroring(args, store) as copy, workers as pool:
        validate()
        driver = Driver(sweep, size, store, pool, copy, args.retry_failed)
        with driver.running():
            yield driver


def account_as_data(driver: Driver) -> dict[str, Any]:
    n_trials, n_run = len(driver.outcomes), driver.reasons.total()
    failed = [
        {"run": o.run_id, "parameters": o.parameters, "error": o.error}
        for o in driver.outcomes.values()
        if o.error
    ]
    return {
        "trials": n_trials,
        "new": n_run,
        "reused": n_trials - n_run,
        "why_run": driver.reasons,
        "failed": failed,
    }


def failure_lines(driver: Driver) -> list[str]:
    failed = [outcome for outcome in driver.outcomes.values() if outcome.error]
    lines = [
        f"Failed: run {o.run_id}, {label(o.parameters)}: {o.error}" for o in failed[:MOST_SHOWN]
    ]
    if n_blank := sum(o.result is None and not o.error for o in driver.outcomes.values()):
        lines.append(f"{n_blank:,} trials gave no number, and are not ranked.")
    return lines + ["To run the failed trials again, add --retry-failed."] * bool(failed)
