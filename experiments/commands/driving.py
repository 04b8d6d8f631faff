"""What `sweep` and `study` share: the store, the workers and the driver that their options name."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from experiments.commands.arguments import mirroring
from experiments.execution.cluster import cluster_workers
from experiments.execution.workers import Workers, local_workers
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderStore
from experiments.sweeps.driver import Driver
from mlcore.rules import NONE, check, whole

MOST_WORKERS = 1024  # more is surely a slip of the finger


@contextmanager
def driving(
    args: Namespace, sweep: SweepTrial, size: int, validate: Callable[[], None] = lambda: None
) -> Iterator[Driver]:
    """A running driver. `validate` is called while its workers start."""
    check({"--workers": args.workers}, {"--workers": whole(1, MOST_WORKERS) | NONE})
    store = FolderStore(args.file_storage)
    with mirroring(args, store) as copy_to_mongo, _workers(args, size) as workers:
        validate()
        driver = Driver(sweep, size, store, workers, copy_to_mongo, args.retry_failed)
        with driver.running():
            yield driver


def _workers(args: Namespace, n_trials: int) -> AbstractContextManager[Workers]:
    if args.scheduler:
        return cluster_workers(args.scheduler)
    return local_workers(args.workers, n_trials)
