"""What `sweep` and `study` share: the store, the workers and the driver that their options name."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from experiments.commands.arguments import mirroring
from experiments.commands.written_files import settle_files
from experiments.execution.cluster import cluster_workers
from experiments.execution.workers import Workers, local_workers
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.sweeps.driver import Driver
from experiments.sweeps.subjects import Subjects
from mlcore.rules import NONE, check, whole

MOST_WORKERS = 1024  # more is surely a slip of the finger


@contextmanager
def driving(
    args: Namespace,
    subjects: Subjects,
    sweep: SweepTrial,
    size: int,
    validate: Callable[[], None] = lambda: None,
) -> Iterator[Driver]:
    """A running driver. `validate` is called while its workers start."""
    check({"--workers": args.workers}, {"--workers": whole(1, MOST_WORKERS) | NONE})
    store = FolderStore(args.file_storage)
    with mirroring(args, store) as copy_to_mongo, _workers(args, subjects, size) as workers:
        validate()
        driver = Driver(sweep, size, store, workers, copy_to_mongo, args.retry_failed)
        with driver.running():
            yield driver


def notes_on_files(driver: Driver, subjects: Subjects) -> list[str]:
    """Put the files that the trials wrote in place. Returns what the user should know."""
    if not subjects.has_programs:
        return []
    run_ids = [outcome.run_id for outcome in driver.account.outcomes]
    return settle_files(driver.store, run_ids, since=subjects.started)


def _workers(args: Namespace, subjects: Subjects, n_trials: int) -> AbstractContextManager[Workers]:
    if args.scheduler:
        return cluster_workers(args.scheduler)
    return local_workers(args.workers, n_trials, subjects.has_ours, subjects.has_programs)
