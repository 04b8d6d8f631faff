"""List recorded runs, with the config keys that vary among them.

examples:
  python -m experiments list hr_forest n_trees=20 --sort result
  python -m experiments list 'result>0.9' seed=1,2 tags=paper --sort opt.lr:desc
  python -m experiments list 'val_acc:max>0.9' --sort test_acc@val_acc:max
  python -m experiments list --sweep last --csv > trials.csv
"""

from argparse import ArgumentParser, Namespace

from experiments.commands.arguments import add_json, add_selection, add_store, store_to_read
from experiments.config.names import counted
from experiments.store.filters import key_of, ordered
from experiments.store.records import Record
from experiments.store.score import Score
from experiments.store.selection import Selection, select_runs
from experiments.terminal.streams import say, say_json, write_data
from experiments.views.runs import runs_as_csv, runs_as_json, runs_as_table

STATUSES = ("COMPLETED", "FAILED", "INTERRUPTED", "RUNNING", "DEAD", "QUEUED", "TIMEOUT", "PRUNED")


def add_arguments(parser: ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--all", action="store_true", help="also the runs that `reproduce` made")
    parser.add_argument(
        "--status", type=str.upper, choices=STATUSES, metavar="STATUS", help=", ".join(STATUSES)
    )
    parser.add_argument(
        "--sort",
        metavar="KEY[:asc|:desc]",
        help="by default, scores are sorted best first and other keys in ascending order",
    )
    parser.add_argument("--reverse", action="store_true", help="reverse the order")
    parser.add_argument("--csv", action="store_true", help="print CSV, with every score")
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    store = store_to_read(args)
    words = list(args.words)
    if args.status:
        words.append(f"status={args.status}")
    selection = select_runs(store, words, args.sweep)
    records = _runs_to_show(selection, args)
    n_left_out = len(selection.runs) - len(records)
    sort_by = Score.parse(args.sort) if args.sort else None
    if sort_by:
        records = ordered(records, sort_by)
    if args.reverse:
        records.reverse()

    sort_key = sort_by.name if sort_by else None
    if args.json:
        say_json(runs_as_json(records, sort_key))
        return
    if args.csv:
        write_data(runs_as_csv(records, sort_key))
        return
    if records:
        say(runs_as_table(records, sort_key))
    else:
        say(f"No such runs in {store}.")
    if n_left_out:
        say(f"Left out: {counted(n_left_out, 'run')} of `reproduce`, which --all shows.")


def _runs_to_show(selection: Selection, args: Namespace) -> list[Record]:
    """The selected runs, leaving out those that `reproduce` made unless the user asks for them."""
    a_filter_asks_for_them = any(_asks_for_runs_of_reproduce(word) for word in args.words)
    if args.all or a_filter_asks_for_them:
        return selection.runs
    matched = [record for record in selection.matched if not record.is_from_reproduce]
    return Selection(selection.named, matched).runs


def _asks_for_runs_of_reproduce(word: str) -> bool:
    """Whether a filter names runs by id (`id=5`, but not `id>5`), or looks at their comment.

    `reproduce` marks the runs that it makes by setting their comment.
    """
    return word.startswith("id=") or key_of(word) == "comment"
