"""Applying Sacred's command-line options, with our own handling of the store, MongoDB and id."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments.store.folders import FolderStore
from experiments.store.ids import ID_LIMIT
from experiments.store.opening import mirror_of
from experiments.terminal.streams import colours_only_on_a_terminal
from experiments.tracking.observer import FolderObserver
from experiments.tracking.run import Run
from mlcore.errors import InputError
from mlcore.rules import check, one_of

BEAT_SECONDS = 2.0  # between saves of a run in progress
_OUR_FLAGS = ("--file_storage", "--mongo_db", "--id")


def apply_options(run: Run, options: Mapping[str, Any], sacred_options: Sequence[Any]) -> None:
    """Set up a run as its options say.

    An empty `--mongo_db` turns off any database that the environment names.
    """
    check(options, {"--capture": one_of(None, "no", "sys", "fd")})
    run.beat_interval = BEAT_SECONDS
    # As in plain Sacred, a script that attaches observers of its own decides where its runs go.
    wants_folder = not run.observers or options["--file_storage"] or options["--mongo_db"]
    _apply_sacreds_options(run, options, sacred_options)
    if options["--id"] is not None:
        run._id = _checked_id(options["--id"])
    if wants_folder and not run.unobserved:
        _record_in_folder(run, options["--file_storage"], options["--mongo_db"])


def _apply_sacreds_options(
    run: Run, options: Mapping[str, Any], sacred_options: Sequence[Any]
) -> None:
    for option in sacred_options:
        flag = option.get_flag()
        if flag in _OUR_FLAGS or not options.get(flag):
            continue
        apply = option.apply
        if flag == "--print-config":
            decorate = colours_only_on_a_terminal()
            apply = decorate(apply)
        try:
            apply(options[flag], run)
        except (ValueError, RuntimeError, ImportError) as error:
            raise InputError(f"{flag}: {error}") from None


def _checked_id(given: Any) -> int:
    if str(given).isdecimal() and 0 < int(given) < ID_LIMIT:
        return int(given)
    raise InputError(f"--id must be a whole number from 1 to {ID_LIMIT - 1}; got {given!r}")


def _record_in_folder(run: Run, folder: str | None, database: str | None) -> None:
    run.store = FolderStore(folder)
    absolute_store = FolderStore(run.store.path.absolute())  # the script may change its directory
    mirror = mirror_of(absolute_store, database)
    run.observers.append(FolderObserver(absolute_store, mirror))
    run.store.create()
