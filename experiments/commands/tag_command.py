"""Give runs a tag, which `list tags=NAME` and `delete tags=NAME` find.

example:
  python -m experiments tag 3 4 last paper
"""

from argparse import ArgumentParser, Namespace

from experiments.commands.arguments import add_store
from experiments.store.folders import FolderStore
from experiments.terminal.streams import say, say_json
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="+", metavar="ID ... NAME", help="one or more runs, then the tag"
    )
    parser.add_argument("--remove", action="store_true", help="take the tag off instead")
    add_store(parser, mongo_help=None)


def run(args: Namespace) -> None:
    *ids, name = args.words
    if not ids or not name or name.isdecimal() or "," in name:
        raise InputError(
            "name the runs and then a tag, which is no number and has no comma: tag 3 4 paper"
        )
    store = FolderStore(args.file_storage)
    records = [store.get(run_id) for run_id in ids]
    for record in records:
        if record.status == "RUNNING":
            raise InputError(f"run {record.id} is still running; tag it when it has ended")
    for record in records:
        others = [tag for tag in record.meta.get("tags") or [] if tag != name]
        store.set_tags(record.id, others + [name] * (not args.remove))
    if args.json:
        say_json({record.id: store.read(record.id).tags for record in records})
    else:
        say(
            f"{'Took' if args.remove else 'Put'} the tag {name} {'off' if args.remove else 'on'} {len(records):,} runs"
        )
