"""Which way each column pushes a run's predictions: its model's effects on some of its rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from experiments.articles.data import SHIPPED
from experiments.config.paths import absolute
from experiments.config.table_keys import ReadOptions
from experiments.models.effects import Explainer
from experiments.models.saved import MODEL_FILE, SavedModel
from experiments.store.records import Record
from experiments.tables.files import open_table
from experiments.tables.new_table import decode_like
from experiments.terminal.progress import ProgressBar
from mlcore.seeding import generator

N_ROWS = 200  # enough dots to show a trend, and few enough to explain in seconds


@dataclass(frozen=True)
class ColumnEffects:
    name: str
    values: np.ndarray  # (n_rows,): numbers, or codes of `categories`
    categories: list[str] | None
    effects: np.ndarray  # (n_rows,)


@dataclass(frozen=True)
class SampledEffects:
    columns: list[ColumnEffects]
    target: str
    label: str | None  # the class whose probability they move; None in regression


def sampled_effects(record: Record) -> SampledEffects | None:
    """The effects on a sample of the run's table; None if it has no table or saved no model."""
    table = record.config.get("data") or SHIPPED.get(record.installed_experiment or "")
    if not table or not record.data or MODEL_FILE not in record.artifacts:
        return None
    saved = SavedModel.of_run(record)
    explainer = Explainer(saved, record.id)
    X = _sample_rows(str(table), record, saved)
    # Effects on different classes could not be compared, so all rows take the commonest.
    classes = explainer.classes(saved.model.predict(X))
    commonest = np.bincount(classes).argmax()
    with ProgressBar("Effects") as bar:
        base_and_effects = explainer.explain(X, np.full(len(X), commonest), bar)
    effects = base_and_effects[:, 1:]

    columns = []
    for column, name in enumerate(explainer.names):
        # A date column has several features, and the last feature is the time elapsed.
        features_of_column = np.flatnonzero(explainer.owners == column)
        feature = features_of_column[-1]
        categories = saved.columns[feature].categories
        columns.append(ColumnEffects(name, X[:, feature], categories, effects[:, column]))
    labels = record.info.get("class_names") or saved.labels
    label = str(labels[commonest]) if labels else None
    return SampledEffects(columns, saved.target, label)


def _sample_rows(table: str, record: Record, saved: SavedModel) -> np.ndarray:
    """At most N_ROWS random rows, as (n_rows, n_features).

    A record holds no rows, so the table is read again: where the run found it, or from here.
    """
    started_in = Path(str(record.meta.get("cwd", ".")))
    original = absolute(table, started_in)
    path = str(original) if original.is_file() else table
    options = ReadOptions.among(record.config | saved.reading)
    # The rows with the lowest random numbers are kept, so one block at a time is in memory.
    random = generator(0, "effects")
    priorities = np.empty(0)
    rows = np.empty((0, len(saved.columns)))
    with open_table(path, options) as opened:
        for _, X, _, _ in decode_like(opened, saved):
            priorities = np.append(priorities, random.random(len(X)))
            rows = np.vstack([rows, X])
            lowest = priorities.argsort()[:N_ROWS]
            priorities = priorities[lowest]
            rows = rows[lowest]
    return rows
