"""Show one run: its config, scores, warnings, folds, importances and artifacts.

examples:
  python -m experiments show last
  python -m experiments show last --predictions > held_out.csv
"""

from argparse import ArgumentParser, Namespace

from experiments.analysis.summaries import fold_scores, local_time, summary
from experiments.commands.arguments import add_store, store_to_read
from experiments.config.plain import unpickled
from experiments.store.records import Record
from experiments.terminal.streams import say, say_json, write_data
from experiments.views.spreadsheet import to_csv
from experiments.views.text import cell, confusion_table, score, table
from mlcore.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a run's id, or `last`")
    parser.add_argument(
        "--predictions", action="store_true", help="print each row's held-out prediction, as CSV"
    )
    add_store(parser)


def run(args: Namespace) -> None:
    record = store_to_read(args).get(args.id)
    if args.predictions:
        _print_predictions(record, args.json)
        return
    if args.json:
        details = {"info": record.info, "metrics": record.metrics(), "artifacts": record.artifacts}
        say_json(summary(record) | details | {"fail_trace": record.run.get("fail_trace")})
        return
    say(f"Run {record.id}: {record.name}, {record.status}, started {local_time(record)}")
    other = unpickled(record.run.get("result")) if record.result is None else None
    say(
        f"Result: {score(record.result)} ({record.result_name})"
        if other is None
        else f"Result: {cell(other):.500}"
    )
    if record.tags:
        say(f"Tags: {', '.join(record.tags)}")
    if record.comment:
        say(f"Comment: {record.comment}")
    if record.run.get("fail_trace"):
        say(f"Failed with: {record.failure}")
    for caution in record.warnings:
        say(f"Warning: {caution.message}")
    if data := record.data:
        say("\n  ".join([f"Data: {data.source}, {data.rows} rows", *data.notes]))
    say("\nConfig\n" + table(record.settings.items(), "  "))
    if record.scores:
        columns = [record.scores, *record.baselines.values()]
        scores = [
            [f"  {name}", *(score(column.get(name)) for column in columns)]
            for name in record.scores
        ]
        say(
            "\n"
            + table([["Scores", "model" if record.baselines else "", *record.baselines], *scores])
        )
    series = record.series()
    if folds := fold_scores(series):
        steps = sorted({step for points in folds.values() for step in points})
        rows = [[step, *(score(points.get(step)) for points in folds.values())] for step in steps]
        say("\n" + table([["fold", *folds], *rows], right_from=0))
    for name, points in series.items():
        if points and not name.startswith("fold."):
            values = list(points.values())
            course = f"from {cell(values[0])} to {cell(values[-1])}; lowest {cell(min(values))}"
            say(f"\n{name}: {len(values):,} points, {course}")
    if record.confusion:
        say("\n" + confusion_table(record.confusion.labels, record.confusion.counts))
    for key in ("importances", "permutation_importances"):
        if means := record.by_column(key):
            spreads = {
                name: f"± {spread:.4f}" for name, spread in record.by_column(f"{key}_sd").items()
            }
            ranked = [
                [name, score(means[name]), spreads.get(name, "")]
                for name in sorted(means, key=lambda n: -means[n])
            ]
            say(f"\n{key.replace('_', ' ').capitalize()}\n{table(ranked, '  ')}")
    if isinstance(coefficients := record.info.get("coefficients"), dict):
        errors = {
            name: f"± {error:.3g}" for name, error in record.by_column("standard_errors").items()
        }
        listed = coefficients | {
            "(intercept)" if "intercept" in coefficients else "intercept": record.info.get(
                "intercept"
            )
        }
        say(
            "\nCoefficients\n"
            + table([[name, value, errors.get(name, "")] for name, value in listed.items()], "  ")
        )
    say(f"\nArtifacts: {', '.join(record.artifacts) or 'none'}")


def _print_predictions(record: Record, as_json: bool) -> None:
    from experiments.store.predictions import Predictions  # NumPy's import is not free

    if not (found := Predictions.of(record)):
        raise InputError(
            f"run {record.id} keeps no held-out predictions; a rerun of a cross-validated run does"
        )
    labels, order = found.labels or [], found.row.argsort(kind="stable")
    columns = {"row": found.row[order].tolist(), "fold": found.fold[order].tolist()}
    for name, values in (("actual", found.actual), ("prediction", found.predicted)):
        columns[name] = [labels[value] if labels else value for value in values[order].tolist()]
    for code, label in enumerate(labels if found.are_probabilities else ()):
        columns[f"probability_{label}"] = [
            float(f"{p:.7g}") for p in found.probabilities[order, code].tolist()
        ]
    if found.weight is not None:
        columns["weight"] = found.weight[order].tolist()
    rows = zip(*columns.values(), strict=True)
    if as_json:
        say_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        write_data(to_csv([list(columns), *rows]))
