"""What `sweep` and `study` share: setting up the store, workers and driver from their options.

The driver hands the trials to the workers. The "subjects" are what the trials run: this package's
experiments, or a user's programs.
"""

import re
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from experiments.commands.arguments import mirroring
from experiments.commands.written_files import settle_files
from experiments.execution.cluster.workers import cluster_workers
from experiments.execution.runner import run_jobs
from experiments.execution.slurm.options import SlurmOptions
from experiments.execution.workers import AnyJob, Workers, local_workers, one_at_a_time
from experiments.store.fields import SweepTrial
from experiments.store.folders import FolderRecord, FolderStore
from experiments.sweeps.driver import Driver
from experiments.sweeps.limits import Limits
from experiments.sweeps.subjects import Subjects
from experiments.sweeps.submitted import SubmittedTrials
from mlcore.errors import InputError
from mlcore.rules import NONE, check, number, whole

MAX_WORKERS = 1024  # a larger number is surely a typing error

_RULES = {
    "--workers": whole(1, MAX_WORKERS) | NONE,
    "--timeout": number("of seconds above 0", lambda seconds: seconds > 0) | NONE,
}
_GPU = re.compile(r"\d+|(GPU|MIG)-[\w/-]+")  # a GPU as CUDA names it: 0, or GPU-8932f937


@contextmanager
def driving(
    args: Namespace,
    subjects: Subjects,
    sweep: SweepTrial,
    size: int,
    validate: Callable[[], None] = lambda: None,
) -> Iterator[Driver]:
    """Yields a running driver for `size` trials. `validate` is called while the workers start."""
    limits = _limits(args)
    store = FolderStore(args.file_storage)
    with mirroring(args, store) as copy_to_mongo, _workers(args, subjects, size, limits) as workers:
        validate()
        submitted = SubmittedTrials(store, limits, subjects.started, on_given_up=copy_to_mongo)
        driver = Driver(sweep, size, store, workers, copy_to_mongo, submitted, limits)
        with driver.running():
            yield driver


def run_ordinary_jobs(
    args: Namespace,
    subjects: Subjects,
    jobs: Mapping[int, AnyJob],
    on_interrupted: Callable[[int], None],
) -> Iterator[tuple[int, FolderRecord]]:
    """Run jobs that are not trials, such as refits. Yields each job's key and record.

    The jobs get the same kind of workers as the trials, but --timeout and --slurm do not apply.
    """
    limits = Limits(isolates=args.gpus is not None)
    limited = [(key, limits.applied_to(job)) for key, job in jobs.items()]
    store = FolderStore(args.file_storage)
    with _workers(args, subjects, len(jobs), limits) as workers:
        yield from run_jobs(limited, store, workers, on_interrupted=on_interrupted)


def settle_trial_files(driver: Driver, subjects: Subjects) -> list[str]:
    """Put the trials' files where the program meant to write them. Returns notes for the user."""
    if not subjects.has_programs:
        return []
    run_ids = [outcome.run_id for outcome in driver.account.outcomes if not outcome.is_deleted]
    return settle_files(driver.store, run_ids, since=driver.submitted.since)


def _limits(args: Namespace) -> Limits:
    check({"--workers": args.workers, "--timeout": args.timeout}, _RULES)
    isolates = args.timeout is not None or args.gpus is not None
    return Limits(args.timeout, isolates, args.retry_failed, _slurm(args))


def _slurm(args: Namespace) -> SlurmOptions | None:
    if args.slurm is None:
        return None
    if args.scheduler:
        raise InputError("give either --slurm or --scheduler")
    if args.gpus is not None:
        raise InputError("--gpus is for this machine; ask SLURM for one: --slurm gres=gpu:1")
    options = SlurmOptions.parse(args.slurm, max_concurrent=args.workers)
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on PATH; run this on a login node")
    return options


def _workers(
    args: Namespace, subjects: Subjects, n_trials: int, limits: Limits
) -> AbstractContextManager[Workers]:
    gpus = _gpus(args)
    if limits.slurm:
        return one_at_a_time()  # a stand-in that stays idle, since SLURM runs the trials
    if args.scheduler:
        return cluster_workers(args.scheduler)
    # A warm worker runs many trials in one process. An isolated trial gets a process of its own.
    needs_warm = subjects.has_installed_experiment and not limits.isolates
    needs_isolated = subjects.has_programs or limits.isolates
    return local_workers(args.workers, n_trials, needs_warm, needs_isolated, gpus)


def _gpus(args: Namespace) -> list[str]:
    if args.gpus is None:
        return []
    gpus = [name.strip() for name in args.gpus.split(",")]
    if not all(map(_GPU.fullmatch, gpus)):
        raise InputError(f"--gpus must list GPUs by number, such as 0,1; got {args.gpus!r}")
    if args.scheduler:
        raise InputError("--gpus is for this machine; give each Dask worker its own GPU instead")
    if args.workers is not None and args.workers != len(gpus):
        raise InputError("--gpus sets the number of workers; to share a GPU, name it twice")
    return gpus
