"""Apply a run's saved model to a table.

Writes every row, in order, followed by its prediction and class probabilities, as CSV. Columns are
matched by name.

examples:
  python -m experiments predict last new_customers.csv -o scored.csv
  python -m experiments predict last new_customers.csv --explain
  python -m experiments predict 3 export.csv with encoding=cp1252
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.arguments import ONE_RUN, add_json, add_store, store_to_read
from experiments.commands.output import output
from experiments.config.names import refuse_unknown
from experiments.config.table_keys import ReadOptions, as_list
from experiments.config.values import parse_assignments, split_assignments
from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel
from experiments.models.tally import Tally
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.store.records import Record
from experiments.store.selection import select_one_run
from experiments.tables.files import open_table
from experiments.tables.new_table import decode_like
from experiments.terminal.progress import ProgressBar
from experiments.terminal.streams import tell, warn
from experiments.views.scored_rows import Columns, CsvWriter, JsonWriter
from experiments.views.text import format_score
from mlcore.errors import InputError
from mlcore.rules import check

READING_KEYS = ReadOptions.rules()
_OTHER_FORMATS = (".xlsx", ".parquet", ".gz")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ONE_RUN)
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
    add_json(parser)


def run(args: Namespace) -> None:
    reading_keys = _parse_reading_keys(args.words)
    if args.output:
        _check_output(args.output, args.file)
    record = select_one_run(store_to_read(args), args.id)
    saved = SavedModel.of_run(record)
    options = _read_options(saved, reading_keys)
    explainer = Explainer(saved, record.id) if args.explain else None
    tally = Tally(saved)
    writer_type = JsonWriter if args.json and not args.output else CsvWriter

    with open_table(args.file, options) as table, output(args.output) as write:
        new_headings = _new_headings(saved, explainer, taken=table.names)
        writer = writer_type(write, table.names + new_headings)
        for block, X, y in decode_like(table, saved):
            outputs = saved.model.predict(X)
            columns = _prediction_columns(outputs, saved.labels)
            if explainer:
                columns += _effect_columns(explainer, X, outputs, n_rows_before=tally.n_rows)
            writer.add(block, columns)
            tally.add(X, y, outputs)
        writer.finish()

    for note in table.notes.values():
        warn(note)
    _say_how_far_to_trust(record, tally)
    if args.output:
        tell(f"Wrote {tally.n_rows:,} predictions to {args.output}")


def _parse_reading_keys(words: list[str]) -> dict[str, Any]:
    assignments = [word for word in words if word != "with"]
    texts, other_words = split_assignments(assignments)
    refuse_unknown("reading key", [*other_words, *texts], READING_KEYS)
    values = parse_assignments(texts, READING_KEYS)
    check(values, READING_KEYS)
    return values


def _check_output(name: str, input_name: str) -> None:
    output_path = Path(name).expanduser().resolve()
    input_path = Path(input_name).expanduser().resolve()
    if output_path == input_path:
        raise InputError(f"-o would overwrite the input, {input_name}; choose another name")
    if Path(name).suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"predictions are written as CSV; name the output .csv, not {name}")


def _read_options(saved: SavedModel, given: dict[str, Any]) -> ReadOptions:
    """The options that the training table was read with, overridden by those given."""
    keys = saved.reading | given
    for key in ("missing", "not_missing"):  # these lists are added to, not replaced
        if key in given:
            keys[key] = [*saved.reading.get(key, []), *as_list(given[key])]
    return ReadOptions.among(keys)


def _new_headings(saved: SavedModel, explainer: Explainer | None, taken: list[str]) -> list[str]:
    headings = ["prediction"]
    headings += [f"probability_{label}" for label in saved.labels or []]
    if explainer:
        headings += explainer.headings
    while set(headings) & set(taken):  # as when a scored file is scored again
        headings = [f"new_{heading}" for heading in headings]
    return headings


def _prediction_columns(outputs: np.ndarray, labels: list[Any] | None) -> Columns:
    output_columns = outputs.T.tolist()  # each class's probabilities, or the predicted numbers
    if not labels:
        return output_columns
    predicted = np.array(labels, object)[outputs.argmax(axis=1)]
    return [predicted.tolist(), *output_columns]


def _effect_columns(
    explainer: Explainer, X: np.ndarray, outputs: np.ndarray, n_rows_before: int
) -> Columns:
    description = f"Explaining rows {n_rows_before + 1:,} to {n_rows_before + len(X):,}"
    with ProgressBar(description) as bar:
        effects = explainer.explain(X, explainer.classes(outputs), bar)
    without_negative_zeros = effects + 0.0
    return without_negative_zeros.T.tolist()


def _say_how_far_to_trust(record: Record, tally: Tally) -> None:
    if tally.was_trained_on:
        rows = f"{tally.n_trained_on:,} of these {tally.n_rows:,} rows"
        message = f"the model was trained on {rows}, so their predictions are too good"
        if PREDICTIONS_FILE in record.artifacts:
            message += f"; for held-out ones: python -m experiments show {record.id} --predictions"
        warn(message)
    for caution in record.warnings:
        if caution.kind == "probabilities":
            warn(caution.message)
    if tally.n_scored:
        scores = ", ".join(f"{name} {format_score(value)}" for name, value in tally.scores.items())
        tell(f"On the {tally.n_scored:,} rows with a target: {scores}")
