"""Delete run folders, by id or by the filters of `list`. It asks first. Their ids are never used again.

examples:
  python -m experiments delete 3 4
  python -m experiments delete status=failed --yes
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from experiments.commands.arguments import add_store, readable_runs
from experiments.config.names import listing
from experiments.store.filters import filtered
from experiments.store.folders import FolderStore
from experiments.store.records import DamagedRecord
from experiments.terminal.streams import say, say_json, tell
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="ID | FILTER",
        help="runs, or conditions that they must all meet",
    )
    parser.add_argument("--sweep", metavar="ID", help="only this sweep's trials; `last` is an id")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    add_store(parser, mongo_help=None)


def run(args: Namespace) -> int:
    store = FolderStore(args.file_storage)
    ids = _chosen(store, args.words, args.sweep)
    named = f"{len(ids):,} runs in {store}: {listing(list(map(str, ids)))}"
    if ids and not args.yes:
        if not sys.stdin.isatty():
            raise InputError(
                f"this would delete {named}.\nThere is no terminal to ask on, so add --yes"
            )
        tell(f"Delete {named}? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            tell("Nothing was deleted.")
            return 1
    for run_id in ids:
        store.delete(run_id)
    if args.json:
        say_json({"deleted": ids})
    else:
        say(f"Deleted {named}" if ids else f"No such runs in {store}.")
    return 0


def _chosen(store: FolderStore, words: list[str], sweep: str | None) -> list[int | str]:
    known = {str(run_id): run_id for run_id in store.ids()}
    named = [word for word in words if word in known or word == "last" or word.isdecimal()]
    if not (words or sweep) or (named and (sweep or len(named) < len(words))):
        raise InputError(
            "name the runs to delete either by id or by filter, such as: delete status=failed"
        )
    # A damaged run can be deleted by its id.
    ids = [known[word] if word in known else store.get(word).id for word in named]
    ids = ids or [record.id for record in filtered(readable_runs(store, sweep), words)]
    for run_id in ids:
        with suppress(DamagedRecord):
            if store.read(run_id).status == "RUNNING":
                raise InputError(f"run {run_id} is still running; stop it first")
    return list(dict.fromkeys(ids))
