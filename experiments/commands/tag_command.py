"""Give runs a tag, which the filter `tags=NAME` finds.

examples:
  python -m experiments tag 3 4 last paper
  python -m experiments tag 'result>0.96' --sweep last good
"""

from argparse import ArgumentParser, Namespace

from experiments.commands.arguments import SOME_RUNS, add_folder_store, add_json, add_sweep_filter
from experiments.config.names import counted
from experiments.store.folders import FolderStore
from experiments.store.selection import select_runs
from experiments.terminal.streams import say, say_json
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="+", metavar="ID | FILTER ... NAME", help=f"{SOME_RUNS}; then the tag"
    )
    add_sweep_filter(parser)
    parser.add_argument("--remove", action="store_true", help="take the tag off instead")
    add_folder_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    *words, name = args.words
    are_runs_given = bool(words or args.sweep)
    is_valid_tag = name != "" and not name.isdecimal() and "," not in name
    if not are_runs_given or not is_valid_tag:
        raise InputError(
            "name the runs and then a tag, which cannot be a number or hold a comma: tag 3 4 paper"
        )
    store = FolderStore(args.file_storage)
    is_a_nested_run = "/" in name and name in store.ids()  # a nested run's id has slashes
    if is_a_nested_run:
        raise InputError(f"{name} is a run; the last word must be the tag: tag {name} paper")
    records = select_runs(store, words, args.sweep).runs
    for record in records:
        if record.status == "RUNNING":
            raise InputError(f"run {record.id} is still running; tag it when it has ended")

    for record in records:
        old_tags = record.meta.get("tags") or []  # `record.tags` would add the config's tags
        tags = [tag for tag in old_tags if tag != name]
        if not args.remove:
            tags.append(name)
        store.update_meta(record.id, tags=tags)
    if args.json:
        say_json({record.id: store.read(record.id).tags for record in records})
    elif args.remove:
        say(f"Took the tag {name} off {counted(len(records), 'run')}")
    else:
        say(f"Put the tag {name} on {counted(len(records), 'run')}")
