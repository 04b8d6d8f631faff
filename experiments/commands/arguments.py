"""The arguments that commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from experiments.store.folders import FolderStore
from experiments.store.opening import mirror_of, open_store
from experiments.store.records import RunId, Store

READ_FROM_MONGO = "read from this MongoDB instead of the folder"
COPY_TO_MONGO = "also copy the runs to this MongoDB (default: $EXPERIMENTS_MONGO_URL)"
ONE_RUN = "a run's id, or `last`"
SOME_RUNS = (
    "the runs with these ids (`3`, `1,2` or `last`), and also those that pass all of these "
    "filters (EXPERIMENT, KEY=A,B, KEY!=A or 'KEY>NUMBER')"
)


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="ID | FILTER", help=SOME_RUNS)
    add_sweep_filter(parser)


def add_sweep_filter(parser: ArgumentParser) -> None:
    meaning = "a filter for the trials of this sweep or study; `last` is the latest"
    parser.add_argument("--sweep", "--study", metavar="ID", help=meaning)


def add_folder_store(parser: ArgumentParser) -> None:
    folder_help = "the run store; else $EXPERIMENTS_RUNS, or ./runs"
    parser.add_argument("-F", "--file_storage", metavar="DIR", help=folder_help)


def add_store(parser: ArgumentParser, mongo_help: str = READ_FROM_MONGO) -> None:
    """Add -F for the folder of runs, and -m for a MongoDB."""
    add_folder_store(parser)
    database_help = f"HOST:PORT:DB or a URL: {mongo_help}"
    parser.add_argument("-m", "--mongo_db", metavar="DB", help=database_help)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_metric(parser: ArgumentParser) -> None:
    meaning = (
        "the score (default: the result): NAME or, for a curve, NAME:min, NAME:max, NAME:last10 "
        "or NAME@OTHER:min (NAME at the step where the curve OTHER is lowest); "
        "add :asc or :desc to say which way is better"
    )
    parser.add_argument("--metric", metavar="SCORE", help=meaning)


def add_by(parser: ArgumentParser) -> None:
    """Add --by. `args.by` is a list of keys, or None."""
    parser.add_argument(
        "--by",
        type=lambda text: text.split(","),
        metavar="KEY[,KEY]",
        help="runs that share these config values are one setting",
    )


def add_command(parser: ArgumentParser) -> None:
    """Add `-- COMMAND` and --input. Without `--`, `args.command` is None."""
    parser.set_defaults(takes_command=True, command=None)
    parser.epilog = "After --, the command that starts your Sacred program, as you would type it."
    add_inputs(parser)


def add_inputs(parser: ArgumentParser) -> None:
    meaning = "a file or folder that your program reads in a way we cannot detect, as in C code"
    parser.add_argument("--input", action="append", default=[], metavar="PATH", help=meaning)


def add_trust(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--script", action="append", default=[], metavar="FILE", help="a script that may be run"
    )
    parser.add_argument(
        "--trust", action="store_true", help="run whatever code the file or record names"
    )


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help="trials at a time (default: one per core)"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster"
    )
    parser.add_argument(
        "--slurm",
        metavar="KEY=VALUE[,...]",
        help="run the trials as a SLURM job array, with these options of sbatch",
    )
    parser.add_argument(
        "--gpus",
        metavar="0,1",
        help="give each running trial one of these GPUs; name a GPU twice to share it",
    )
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="end a trial that takes longer than this"
    )
    parser.add_argument(
        "--retry-failed", action="store_true", help="give the failed trials another try"
    )


def store_to_read(args: Namespace) -> Store:
    return open_store(args.file_storage, args.mongo_db)


@contextmanager
def mirroring(args: Namespace, store: FolderStore) -> Iterator[Callable[[RunId], None]]:
    """Yields a function that copies a run, given its id, to the configured MongoDB.

    With no database configured, the function does nothing. On exit, this waits for the copies.
    """
    absolute_store = FolderStore(store.path.absolute())  # a trial may call os.chdir
    mirror = mirror_of(absolute_store, args.mongo_db)
    if mirror is None:
        yield lambda run_id: None
        return
    try:
        yield mirror.request
    finally:
        mirror.finish()
