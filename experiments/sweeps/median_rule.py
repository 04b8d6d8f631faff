"""The median rule, as "bars": values that a trial's curve must reach while the trial runs.

It is Optuna's `MedianPruner`, whose verdicts depend only on the trials that have completed. The
tests check that this module gives the same verdicts.
"""

import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from experiments.probe.pruning import Bar, Judge, Rule
from experiments.store.curves import Curve
from experiments.store.lenient import as_number
from experiments.store.records import Record

FEWEST_CURVES = 5  # a point gets a bar only if at least this many curves have reached it
FIRST_JUDGED_POINT = 2  # counted from 1; point 1 is often logged before any training
# The start of a long curve is mostly noise, so this share of a typical curve is not judged.
WARM_UP_SHARE = 0.05


class Points(NamedTuple):
    """A curve as arrays, with NaN for whatever is not a finite number."""

    steps: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, curve: Curve) -> Self:
        steps = [as_number(step) for step in curve.steps]
        return cls(np.array(steps, dtype=float), np.array(curve.numbers(), dtype=float))


def bars_from(completed: Sequence[Points]) -> list[Bar]:
    """The median of these curves at each point that is judged."""
    if len(completed) < FEWEST_CURVES:
        return []
    lengths = sorted(len(points.values) for points in completed)
    typical_length = statistics.median(lengths)
    n_never_judged = FIRST_JUDGED_POINT - 1
    n_warm_up = max(n_never_judged, int(WARM_UP_SHARE * typical_length))
    last_judged_point = lengths[-FEWEST_CURVES]  # too few curves are longer than this
    steps = _medians([points.steps for points in completed], last_judged_point)
    values = _medians([points.values for points in completed], last_judged_point)
    return [
        Bar(n_points=position + 1, step=steps[position], value=value)
        for position, value in enumerate(values)
        if position >= n_warm_up and value is not None
    ]


def _medians(rows: Sequence[np.ndarray], n_columns: int) -> list[float | None]:
    """The median of each of the first `n_columns` columns; None where a column has no number."""
    table = np.full((len(rows), n_columns), np.nan)
    for padded_row, row in zip(table, rows, strict=True):
        padded_row[: len(row)] = row[:n_columns]
    finite = np.ma.masked_invalid(table)
    return np.ma.median(finite, axis=0).tolist()  # a masked median becomes None


def logged_curves(record: Record) -> dict[str, Curve]:
    """The curves from `log_scalar`. Lists in `info` are left out: they cannot be watched live."""
    metrics = record.metrics()
    return {name: Curve(metric["steps"], metric["values"]) for name, metric in metrics.items()}


def replayed(rule: Rule, record: Record) -> Judge:
    """A judge that has followed the run's stored curve, to its end or to a verdict."""
    judge = Judge(rule)
    curve = logged_curves(record).get(rule["curve"], Curve([], []))
    for step, value in zip(curve.steps, curve.values, strict=False):
        judge.note(step, value)
        if judge.cause:
            break
    return judge


def curve_and_direction_of(rule: Rule) -> dict[str, str | bool]:
    """The part of the rule that a trial's record keeps: which curve, and which way is better."""
    return {"curve": rule["curve"], "lower_is_better": rule["lower_is_better"]}


def is_still_pruned(record: Record, rule: Rule | None) -> bool:
    """Whether `rule` has the curve and direction that pruned this run, and prunes it again."""
    if rule is None or record.meta.get("pruning") != curve_and_direction_of(rule):
        return False
    return replayed(rule, record).cause is not None
