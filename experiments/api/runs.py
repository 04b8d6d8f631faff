"""Recorded runs as a DataFrame."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.store.opening import open_folder_or_url
from experiments.store.records import Record
from experiments.store.score import Score


def load_runs(store: str | Path | None = None, folds: bool = False) -> pd.DataFrame:
    """A row for each run, indexed by id: its fields, config and scores.

    `store` is a folder, or a mongodb:// URL. With `folds`, there is also a list for each
    `fold.SCORE`. A config key or score whose name is taken gets the prefix `config.` or `score.`.
    """
    records, problems = open_folder_or_url(store).read_all()
    for problem in problems:
        warnings.warn(f"{problem}; skipped", stacklevel=2)
    rows = [_row(record, folds) for record in records]
    ids = pd.Index([record.id for record in records], name="id")
    return pd.DataFrame(rows, ids)


def _row(record: Record, with_folds: bool) -> dict[str, Any]:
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
    _add_columns(row, record.scores, prefix="score")
    if with_folds:
        for name, points in record.series().items():
            if Score.of_fold_metric(name):
                row[name] = list(points.values())
    return row


def _add_columns(row: dict[str, Any], values: dict[str, Any], prefix: str) -> None:
    for name, value in values.items():
        column = f"{prefix}.{name}" if name in row else name
        row[column] = value
