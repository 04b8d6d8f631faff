"""Show one run: its config, scores, warnings, folds, importances and artifacts.

examples:
  python -m experiments show last
  python -m experiments show last --predictions > held_out.csv
"""

from argparse import ArgumentParser, Namespace

from experiments.commands.arguments import ONE_RUN, add_json, add_store, store_to_read
from experiments.store.records import Record
from experiments.store.selection import select_one_run
from experiments.terminal.streams import say, say_json, write_data
from experiments.views.one_run import details_as_json, paragraphs_about
from experiments.views.spreadsheet import to_csv
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ONE_RUN)
    parser.add_argument(
        "--predictions", action="store_true", help="print each row's held-out prediction, as CSV"
    )
    add_store(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    record = select_one_run(store_to_read(args), args.id)
    if args.predictions:
        _print_predictions(record, args.json)
    elif args.json:
        say_json(details_as_json(record))
    else:
        # Printed one by one, so that the paragraphs before a damaged part are still shown.
        for position, paragraph in enumerate(paragraphs_about(record)):
            say(f"\n{paragraph}" if position else paragraph)


def _print_predictions(record: Record, as_json: bool) -> None:
    # Imported here, so that a plain `show` need not wait for NumPy.
    from experiments.store.predictions import Predictions
    from experiments.views.held_out import held_out_rows

    predictions = Predictions.of(record)
    if predictions is None:
        raise InputError(
            f"run {record.id} keeps no held-out predictions; a rerun of a cross-validated run does"
        )
    headings, rows = held_out_rows(predictions)
    if as_json:
        say_json([dict(zip(headings, row, strict=True)) for row in rows])
    else:
        write_data(to_csv([headings, *rows]))
