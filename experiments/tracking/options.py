"""Sacred's command-line options. The store, MongoDB and the id work our way; the rest are Sacred's."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments.store.folders import FolderStore
from experiments.store.opening import mirror_of
from experiments.tracking.observer import FolderObserver
from experiments.tracking.run import Run
from mlcore.errors import InputError
from mlcore.rules import check, one_of

BEAT_SECONDS = 2.0
_OURS = ("--file_storage", "--mongo_db", "--id")


def apply_options(run: Run, options: Mapping[str, Any], sacred_options: Sequence[Any]) -> None:
    """`"--mongo_db": ""` turns MongoDB off whatever the environment says."""
    check(options, {"--capture": one_of(None, "no", "sys", "fd")})
    run.beat_interval = BEAT_SECONDS
    # As in plain Sacred, a script that attaches observers of its own decides where its runs go.
    wants_folder = not run.observers or options["--file_storage"] or options["--mongo_db"]
    for option in sacred_options:
        flag = option.get_flag()
        if options.get(flag) and flag not in _OURS:
            try:
                option.apply(options[flag], run)
            except (ValueError, RuntimeError, ImportError) as error:
                raise InputError(f"{flag}: {error}") from None
    if options["--id"] is not None:
        if not str(options["--id"]).isdecimal() or not 0 < int(options["--id"]) < 2**31:
            raise InputError(f"--id must be a whole number from 1; got {options['--id']!r}")
        run._id = int(options["--id"])
    if run.unobserved or not wants_folder:
        return
    run.store = FolderStore(options["--file_storage"])
    store = FolderStore(run.store.path.absolute())  # the script may change its directory
    run.observers.append(FolderObserver(store, mirror_of(store, options["--mongo_db"])))
    run.store.create()
