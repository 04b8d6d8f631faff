"""Delete run folders. It asks first. Their ids are never used again.

examples:
  python -m experiments delete 3 4
  python -m experiments delete status=failed --yes
"""

import sys
from argparse import ArgumentParser, Namespace

from experiments.commands.arguments import add_folder_store, add_json, add_selection
from experiments.config.names import counted, listing
from experiments.execution.slurm.submitting import cancel_jobs_of
from experiments.store.folders import FolderStore
from experiments.store.selection import select_runs
from experiments.terminal.streams import say, say_json, tell
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    add_folder_store(parser)
    add_json(parser)


def run(args: Namespace) -> int:
    if not args.words and not args.sweep:
        raise InputError("name the runs to delete, by id or filter, such as: delete status=failed")
    store = FolderStore(args.file_storage)
    selection = select_runs(store, args.words, args.sweep, allows_damaged=True)
    for record in selection.runs:
        if record.status == "RUNNING":
            raise InputError(f"run {record.id} is still running; stop it first")
    ids = selection.ids
    listed = listing([str(run_id) for run_id in ids])
    described = f"{counted(len(ids), 'run')} in {store}: {listed}"
    must_ask = bool(ids) and not args.yes
    if must_ask and not _ask_to_confirm(described):
        tell("Nothing was deleted.")
        return 1
    cancel_jobs_of(store, ids)
    store.delete(*ids)
    if args.json:
        say_json({"deleted": ids})
    elif ids:
        say(f"Deleted {described}")
    else:
        say(f"No such runs in {store}.")
    return 0


def _ask_to_confirm(described: str) -> bool:
    if not sys.stdin.isatty():
        raise InputError(
            f"this would delete {described}.\nThere is no terminal to ask on, so add --yes"
        )
    tell(f"Delete {described}? [y/N]")
    answer = sys.stdin.readline()
    return answer.strip().lower() in ("y", "yes")
