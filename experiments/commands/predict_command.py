"""Apply a run's saved model to a table.

Writes every row, in order, followed by its prediction and class probabilities, as CSV. Columns are
matched by name. With --threshold, --top or --cost, the prediction is the positive class for the
flagged rows, and the other class for the rest.

examples:
  python -m experiments predict last new_customers.csv -o scored.csv
  python -m experiments predict last new_customers.csv --cost 5 --flagged --reasons 3
  python -m experiments predict last new_houses.csv --interval 0.9
  python -m experiments predict 3 export.csv with encoding=cp1252
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.commands.arguments import ONE_RUN, add_json, add_store, store_to_read
from experiments.commands.output import output
from experiments.commands.policy import add_policy, share
from experiments.commands.predicting.deciding import Rules, learn_rules
from experiments.commands.predicting.flagged import FlaggedRows
from experiments.commands.predicting.scorer import Scorer
from experiments.config.names import counted, refuse_unknown
from experiments.config.table_keys import ReadOptions, as_list
from experiments.config.values import parse_assignments, split_assignments
from experiments.models.saved import SavedModel
from experiments.models.tally import Tally
from experiments.store.predictions import PREDICTIONS_FILE
from experiments.store.records import Record
from experiments.store.selection import select_one_run
from experiments.tables.files import open_table
from experiments.tables.new_table import decode_like
from experiments.terminal.spelling import our_program
from experiments.terminal.streams import tell, warn
from experiments.views.decisions import doubts_about_new_rows
from experiments.views.saved_models import changed_model_warning, refuse_without_model
from experiments.views.scored_rows import CsvWriter, JsonWriter
from experiments.views.text import format_score
from mlcore.errors import InputError
from mlcore.rules import check

READING_KEYS = ReadOptions.rules()  # the keys that say how to read a table, each with its rule
_NON_CSV_SUFFIXES = (".xlsx", ".parquet", ".gz")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=ONE_RUN)
    parser.add_argument("file", metavar="FILE", help="a table with the model's columns")
    parser.add_argument(
        "words",
        nargs="*",
        metavar="with KEY=VALUE",
        help=f"how to read FILE: {', '.join(READING_KEYS)}",
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write the CSV here instead of to standard output"
    )
    parser.add_argument(
        "--explain",
        action="store_true",
        help="add `base` (the prediction if nothing is known of the row) and each column's effect",
    )
    parser.add_argument(
        "--reasons", type=_count, default=0, metavar="N", help="add each row's N largest effects"
    )
    add_policy(parser)
    parser.add_argument(
        "--flagged",
        action="store_true",
        help="write only the rows predicted to be positive, the riskiest first",
    )
    parser.add_argument(
        "--calibrate",
        action="store_true",
        help="correct the probabilities, using the run's held-out predictions",
    )
    parser.add_argument(
        "--interval",
        type=_level,
        metavar="LEVEL",
        help="add `low` and `high`, between which this share of the targets falls, such as 0.9",
    )
    parser.add_argument(
        "--trust",
        action="store_true",
        help="load your own estimator, even if it holds types that can run code",
    )
    add_store(parser)
    add_json(parser)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"must be a whole number from 1 up; got {text}")
    return int(text)


def _level(text: str) -> float:
    level = share(text)
    if level in (0, 1):
        raise ArgumentTypeError(f"must be above 0 and below 1, such as 0.9; got {text}")
    return level


def run(args: Namespace) -> None:
    reading_keys = _parse_reading_keys(args.words)
    if args.output:
        _check_output(args.output, args.file)
    record = select_one_run(store_to_read(args), args.id)
    refuse_without_model(record)
    saved = SavedModel.of_run(record, args.trust)
    if saved.predictions_changed:
        warn(changed_model_warning(record))
    options = _read_options(saved, reading_keys)
    n_classes = len(saved.labels or ())
    if args.flagged and n_classes != 2:
        raise InputError(f"--flagged needs two classes, which run {record.id} does not predict")
    rules = learn_rules(record, args)
    scorer = Scorer(saved, rules, record.id, args.explain, args.reasons)
    if args.top:
        risks = _all_risks(args.file, options, saved)
        scorer.flag_top(risks, args.top)
    tally = Tally(saved, metric=record.result_name.removeprefix("test_"))  # test_mse becomes mse
    flagged_rows = FlaggedRows(scorer) if args.flagged else None
    writes_json = args.json and not args.output  # a file is always CSV
    writer_type = JsonWriter if writes_json else CsvWriter

    with open_table(args.file, options) as table, output(args.output) as write:
        added_headings = _without_clashes(scorer.headings(), table.names)
        writer = writer_type(write, table.names + added_headings)
        for decoded in decode_like(table, saved):
            answers = scorer.answer(decoded.X)
            if flagged_rows is not None:
                flagged_rows.add(decoded.block, answers)
            else:
                writer.add(decoded.block, scorer.columns(answers))
            tally.add(decoded.y, answers)
        if flagged_rows is not None:
            writer.add_rows(flagged_rows.riskiest_first())
        writer.finish()

    for note in table.notes.values():
        warn(note)
    _say_what_to_expect(record, rules)
    shows_effects = args.explain or args.reasons > 0
    if rules.calibrator and shows_effects:
        warn("the effects are those on the model's own probabilities, before --calibrate")
    _say_how_far_to_trust(record, tally, rules)
    _say_scores(record, tally, rules)
    if args.flagged or rules.decision:
        tell(f"Flagged {tally.n_positive:,} of {counted(tally.n_rows, 'row')}")
    if args.output:
        n_written = tally.n_positive if args.flagged else tally.n_rows
        tell(f"Wrote {counted(n_written, 'prediction')} to {args.output}")


def _all_risks(file: str, options: ReadOptions, saved: SavedModel) -> np.ndarray:
    """Each row's probability of the positive class.

    This is an extra pass over the file, since --top must rank all rows before any is written.
    """
    with open_table(file, options) as table:
        blocks = [saved.model.predict(decoded.X) for decoded in decode_like(table, saved)]
    return np.concatenate(blocks)[:, saved.positive]


def _parse_reading_keys(words: list[str]) -> dict[str, Any]:
    assignments = [word for word in words if word != "with"]
    text_by_key, other_words = split_assignments(assignments)
    refuse_unknown("reading key", [*other_words, *text_by_key], READING_KEYS)
    values = parse_assignments(text_by_key, READING_KEYS)
    check(values, READING_KEYS)
    return values


def _check_output(name: str, input_name: str) -> None:
    output_path = Path(name).expanduser().resolve()
    input_path = Path(input_name).expanduser().resolve()
    if output_path == input_path:
        raise InputError(f"-o would overwrite the input, {input_name}; choose another name")
    if Path(name).suffix.lower() in _NON_CSV_SUFFIXES:
        raise InputError(f"predictions are written as CSV; name the output .csv, not {name}")


def _read_options(saved: SavedModel, given: dict[str, Any]) -> ReadOptions:
    """The options that the training table was read with, overridden by those given."""
    values = saved.reading | given
    for key in ("missing", "not_missing"):  # these lists are added to, not replaced
        if key in given:
            values[key] = [*saved.reading.get(key, []), *as_list(given[key])]
    return ReadOptions.among(values)


def _without_clashes(headings: list[str], taken: list[str]) -> list[str]:
    """The headings, all prefixed with `new_` as often as it takes for none to be in `taken`."""
    while set(headings) & set(taken):  # as when a scored file is scored again
        headings = [f"new_{heading}" for heading in headings]
    return headings


def _say_what_to_expect(record: Record, rules: Rules) -> None:
    for sentence in rules.expectations:
        tell(sentence)
    if rules.expectations:
        for doubt in doubts_about_new_rows(record):
            warn(doubt)


def _say_how_far_to_trust(record: Record, tally: Tally, rules: Rules) -> None:
    if tally.was_trained_on:
        rows = f"{tally.n_trained_on:,} of these {tally.n_rows:,} rows"
        message = f"the model was trained on {rows}, so their predictions are too good"
        if PREDICTIONS_FILE in record.artifacts:
            message += f"; for held-out ones: {our_program()} show {record.id} --predictions"
        warn(message)
    for caution in record.warnings:
        if caution.kind == "probabilities" and not rules.calibrator:
            warn(f"{caution.message}; --calibrate corrects them")


def _say_scores(record: Record, tally: Tally, rules: Rules) -> None:
    if not tally.n_scored:
        return
    scores = tally.scores
    rows = f"{counted(tally.n_scored, 'row')} with a target"
    if tally.has_one_class:  # with one class, every score but accuracy would mislead
        scores = {"accuracy": scores["accuracy"]}
        rows += ", all of one class"
    if rules.decision and rules.decision.policy.cost:
        scores["cost per row"] = tally.cost(rules.decision.policy.cost)
    if rules.intervals:
        scores["coverage"] = tally.n_covered / tally.n_scored
    figures = ", ".join(f"{name} {format_score(value)}" for name, value in scores.items())
    if record.config.get("weights") is not None:
        rows += ", without weights"
    tell(f"On the {rows}: {figures}")
