"""Recorded runs as a DataFrame."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.config.table_keys import as_list
from experiments.store.filters import refuse_unknown_score
from experiments.store.notices import Notices
from experiments.store.opening import open_folder_or_url
from experiments.store.records import Record
from experiments.store.score import Score


def load_runs(
    store: str | Path | None = None,
    folds: bool = False,
    scores: Sequence[str] = (),
    curves: bool = False,
) -> pd.DataFrame:
    """A row for each run, indexed by id: its fields, config and scores.

    `store` is a folder, or a mongodb:// URL. `folds` adds the columns `fold.SCORE`, in which each
    cell lists the folds' scores. `scores` adds a column for each name, such as "val_loss:min".
    If a config key or a score has the name of an earlier column, its own column gets the prefix
    `config.` or `score.`.

    With `curves`, there is instead a row for each logged point: its `metric`, `step` and `value`.
    """
    notices = Notices(warnings.warn)
    records, problems = open_folder_or_url(store, notices).read_all()
    for problem in problems:
        warnings.warn(f"{problem}; skipped", stacklevel=2)
    if curves:
        return _long_table(records)
    extra_scores = [Score.parse(name) for name in as_list(scores)]
    for score in extra_scores:
        refuse_unknown_score(score, records)
    rows = [_row(record, folds, extra_scores) for record in records]
    ids = pd.Index([record.id for record in records], name="id")
    return pd.DataFrame(rows, index=ids)


def _long_table(records: list[Record]) -> pd.DataFrame:
    """A row for each logged point of each run, indexed by the run's id."""
    points = []
    for record in records:
        for name, curve in record.curves().items():
            pairs = zip(curve.steps, curve.numbers(), strict=False)
            points += [(record.id, name, step, value) for step, value in pairs]
    table = pd.DataFrame(points, columns=["id", "metric", "step", "value"])
    return table.astype({"value": float}).set_index("id")


def _row(record: Record, with_folds: bool, extra_scores: list[Score]) -> dict[str, Any]:
    row: dict[str, Any] = {
        "experiment": record.name,
        "status": record.status,
        "started": record.started,
        "seconds": record.seconds,
        "result": record.result,
        "result_name": record.result_name,
        "tags": record.tags,
        "comment": record.comment,
        "sweep": record.sweep.id if record.sweep else None,
    }
    _add_columns(row, record.settings, prefix="config")
    extra_values = {score.name: record.score(score) for score in extra_scores}
    _add_columns(row, extra_values | record.scores, prefix="score")
    if with_folds:
        for name, points in record.series().items():
            if Score.of_fold_metric(name):
                row[name] = list(points.values())
    return row


def _add_columns(row: dict[str, Any], values: dict[str, Any], prefix: str) -> None:
    for name, value in values.items():
        column = f"{prefix}.{name}" if name in row else name
        row[column] = value
