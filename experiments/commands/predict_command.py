"""Apply a run's saved model to a table.

Writes every row, in order, followed by its prediction and class probabilities, as CSV. Columns are
matched by name.

examples:
  python -m experiments predict last new_customers.csv -o scored.csv
  python -m experiments predict last new_customers.csv --explain
  python -m experiments predict 3 export.csv with encoding=cp1252
"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.arguments import add_store, store_to_read
from experiments.config.names import refuse_unknown
from experiments.config.table_keys import ReadOptions, as_list
from experiments.config.values import parse_assignments, split_assignments
from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel
from experiments.models.tally import Tally
from experiments.store.files import output
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.store.records import Record
from experiments.tables.files import open_table
from experiments.tables.new_table import decode_like
from experiments.tables.table import Block
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import tell, warn
from experiments.views.spreadsheet import is_formula, to_csv
from experiments.views.text import score
from mlcore.errors import InputError
from mlcore.rules import check

READING_KEYS = ReadOptions.rules()


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a run's id, or `last`")
    parser.add_argument("file", metavar="FILE", help="a table with the model's columns")
    parser.add_argument(
        "words",
        nargs="*",
        metavar="with KEY=VALUE",
        help=f"how to read it: {', '.join(READING_KEYS)}",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write the CSV here instead of to standard output"
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="add `base`, and each column's effect on the prediction",
    )
    add_store(parser)


def run(args: Namespace) -> None:
    texts, others = split_assignments([word for word in args.words if word != "with"])
    refuse_unknown("reading key", [*others, *texts], READING_KEYS)
    given = parse_assignments(texts, READING_KEYS)
    check(given, READING_KEYS)
    if (
        args.output
        and Path(args.output).expanduser().resolve() == Path(args.file).expanduser().resolve()
    ):
        raise InputError(f"-o would overwrite the input, {args.file}; choose another name")
    if args.output and Path(args.output).suffix.lower() in (".xlsx", ".parquet", ".gz"):
        raise InputError(f"predictions are written as CSV; name the output .csv, not {args.output}")
    record = store_to_read(args).get(args.id)
    saved = SavedModel.of_run(record)
    # Marks that are given add to the model's.
    given |= {
        key: [*saved.reading.get(key, []), *as_list(given[key])]
        for key in given.keys() & {"missing", "not_missing"}
    }
    tally, explainer = Tally(saved), Explainer(saved, record.id) if args.explain else None
    with (
        open_table(args.file, ReadOptions.among(saved.reading | given)) as table,
        output(args.output) as put,
    ):
        added = ["prediction", *(f"probability_{label}" for label in saved.labels or ())]
        added += explainer.headings if explainer else []
        while set(added) & set(table.names):  # as when a scored file is scored again
            added = [f"new_{name}" for name in added]
        names, as_json = table.names + added, args.json and not args.output
        for block, X, y in decode_like(table, saved):
            outputs = saved.model.predict(X)
            results = outputs.T.tolist()
            if saved.labels:
                results.insert(0, np.array(saved.labels, object)[outputs.argmax(axis=1)].tolist())
            if explainer:
                with ProgressBar(
                    f"Explaining rows {tally.n_rows + 1:,} to {tally.n_rows + len(X):,}"
                ) as bar:
                    results += (
                        explainer.explain(X, explainer.classes(outputs), bar) + 0.0
                    ).T.tolist()
            if as_json:
                rows = [dict(zip(names, row, strict=True)) for row in _extended(block, results)]
                put((", " if tally.n_rows else "[") + json.dumps(rows, allow_nan=False)[1:-1])
            else:
                put(("" if tally.n_rows else to_csv([names])) + _as_csv(block, results))
            tally.add(X, y, outputs)
        put("]\n" if as_json else "")
    for note in table.notes.values():
        warn(note)
    _comment(record, tally)
    if args.output:
        tell(f"Wrote {tally.n_rows:,} predictions to {args.output}")


def _extended(block: Block, columns: list[list[Any]]) -> Iterator[list[Any]]:
    return ([*row, *added] for row, *added in zip(block.rows(), *columns, strict=True))


def _as_csv(block: Block, columns: list[list[Any]]) -> str:
    """The file's own lines with the new cells appended, if none needs quoting or could be taken for a formula."""
    texts = chain.from_iterable(
        cells.cat.categories for _, cells in block.frame.items() if cells.dtype != float
    )
    labels = set(columns[0]) if isinstance(columns[0][0], str) else ()
    if (
        not block.csv
        or ', "' in block.csv
        or any(map(is_formula, texts))
        or any(to_csv([[v]]) != f"{v}\r\n" for v in labels)
    ):
        return to_csv(_extended(block, columns))
    lines = zip(block.csv.split("\n"), *(_spelt(column) for column in columns), strict=False)
    return "\r\n".join(map(",".join, lines)) + "\r\n"


def _spelt(values: list[Any]) -> Iterator[str]:
    """A forest gives few different probabilities, so each is turned into text once."""
    return map({value: str(value) for value in set(values)}.__getitem__, values)


def _comment(record: Record, tally: Tally) -> None:
    if tally.was_trained_on:
        kept = f"; for held-out ones: python -m experiments show {record.id} --predictions"
        warn(
            f"the model was trained on {tally.n_trained_on:,} of these {tally.n_rows:,} rows, so their predictions "
            f"are too good{kept * (PREDICTIONS_FILE in record.artifacts)}"
        )
    for caution in record.warnings:
        if caution.kind == "probabilities":
            warn(caution.message)
    if tally.n_scored:
        scores = ", ".join(f"{name} {score(value)}" for name, value in tally.scores.items())
        tell(f"On the {tally.n_scored:,} rows with a target: {scores}")
