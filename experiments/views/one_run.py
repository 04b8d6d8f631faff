"""All that there is to show of one run."""

import math
from collections.abc import Iterator
from typing import Any

from experiments.analysis.grouping import fold_scores
from experiments.config.names import counted
from experiments.config.unpickling import unpickled
from experiments.store.curves import Curve
from experiments.store.records import Points, Record
from experiments.store.score import Score
from experiments.views.footprints import footprint_lines
from experiments.views.runs import local_time, run_as_json
from experiments.views.text import confusion_table, format_score, format_value, table

MOST_RESULT_CHARACTERS = 500  # a script may return anything


def details_as_json(record: Record) -> dict[str, Any]:
    return run_as_json(record) | {
        "info": record.info,
        "metrics": record.metrics(),
        "artifacts": record.artifacts,
        "footprint": record.meta.get("footprint"),
        "fail_trace": record.run.get("fail_trace"),
    }


def paragraphs_about(record: Record) -> Iterator[str]:
    yield "\n".join(_heading_lines(record))
    yield "Config\n" + table(record.settings.items(), indent="  ")
    if _single_scores(record):
        yield _scores_table(record)
    by_fold = fold_scores(record.series())
    if by_fold:
        yield _folds_table(by_fold)
    curves = _curves_except_fold_scores(record)
    if curves:
        yield _curves_table(curves)
    if record.confusion:
        yield confusion_table(record.confusion.labels, record.confusion.counts)
    if record.by_column("importances"):
        yield "Importances\n" + _importances_table(record, "importances")
    if record.by_column("permutation_importances"):
        yield "Permutation importances\n" + _importances_table(record, "permutation_importances")
    if isinstance(record.info.get("coefficients"), dict):
        yield f"{_coefficients_title(record)}\n{_coefficients_table(record)}"
    artifacts = ", ".join(record.artifacts) or "none"
    yield f"Artifacts: {artifacts}"


def _heading_lines(record: Record) -> Iterator[str]:
    yield f"Run {record.id}: {record.name}, {record.status}, started {local_time(record)}"
    yield f"Result: {_result(record)}"
    if record.tags:
        yield f"Tags: {', '.join(record.tags)}"
    if record.comment:
        yield f"Comment: {record.comment}"
    if record.run.get("fail_trace"):
        heading = "Pruned" if record.is_pruned else "Failed with"
        yield f"{heading}: {record.failure}"
    for caution in record.warnings:
        yield f"Warning: {caution.message}"
    if record.footprint:
        yield from footprint_lines(record.footprint)
    if record.data:
        yield f"Data: {record.data.source}, {counted(record.data.rows, 'row')}"
        for note in record.data.notes:
            yield f"  {note}"


def returned_text(record: Record) -> str | None:
    """What the run returned, if that is something other than a number."""
    returned = unpickled(record.run.get("result"))
    returned_a_number = record.result is not None
    if returned_a_number or returned is None:
        return None
    return format_value(returned)[:MOST_RESULT_CHARACTERS]


def _result(record: Record) -> str:
    returned = returned_text(record)
    if returned:
        return returned
    return f"{format_score(record.result)} ({record.result_name})"


def _single_scores(record: Record) -> dict[str, float | None]:
    """The run's scores, without those that are only the last value of a curve."""
    return {name: value for name, value in record.scores.items() if name in record.numbers}


def _scores_table(record: Record) -> str:
    baselines = record.baselines
    model_heading = "model" if baselines else ""
    rows = [["Scores", model_heading, *baselines]]
    for name, value in _single_scores(record).items():
        baseline_values = [baseline.get(name) for baseline in baselines.values()]
        rows.append([f"  {name}", format_score(value), *map(format_score, baseline_values)])
    return table(rows)


def _folds_table(by_fold: dict[str, Points]) -> str:
    folds = {fold for points in by_fold.values() for fold in points}
    rows = [["fold", *by_fold]]
    for fold in sorted(folds):
        scores = [format_score(points.get(fold)) for points in by_fold.values()]
        rows.append([fold, *scores])
    return table(rows, right_from=0)


def _curves_except_fold_scores(record: Record) -> dict[str, Curve]:
    curves = record.curves()
    return {name: curve for name, curve in curves.items() if not Score.of_fold_metric(name)}


def _curves_table(curves: dict[str, Curve]) -> str:
    rows: list[list[Any]] = [["Curves", "last", "first", "min", "max", "points"]]
    for name, curve in curves.items():
        numbers = [math.nan if number is None else number for number in curve.numbers()]
        finite = [number for number in numbers if not math.isnan(number)]
        least = min(finite, default=math.nan)
        greatest = max(finite, default=math.nan)
        n_points = f"{len(numbers):,}"
        rows.append([f"  {name}", numbers[-1], numbers[0], least, greatest, n_points])
    return table(rows)


def _importances_table(record: Record, key: str) -> str:
    means = record.by_column(key)
    sds = record.by_column(f"{key}_sd")
    rows = []
    for column in sorted(means, key=lambda column: means[column], reverse=True):
        spread = f"± {sds[column]:.4f}" if column in sds else ""
        rows.append([column, format_score(means[column]), spread])
    return table(rows, indent="  ")


def _coefficients_title(record: Record) -> str:
    if "clustered_by" not in record.info:
        return "Coefficients"
    return f"Coefficients, with standard errors clustered by {record.info['clustered_by']}"


def _coefficients_table(record: Record) -> str:
    values = dict(record.info["coefficients"])
    # If the data has a column named "intercept", the model's own intercept gets parentheses.
    intercept_name = "(intercept)" if "intercept" in values else "intercept"
    values[intercept_name] = record.info.get("intercept")
    standard_errors = record.by_column("standard_errors")
    rows = []
    for name, value in values.items():
        spread = f"± {standard_errors[name]:.3g}" if name in standard_errors else ""
        rows.append([name, value, spread])
    return table(rows, indent="  ")
