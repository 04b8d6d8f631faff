"""Which way each column pushes a model's predictions, on a sample of its training rows."""

from dataclasses import dataclass

import numpy as np

from experiments.analysis.dependence import Dependence, dependence_on
from experiments.analysis.training_rows import training_sample
from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel
from experiments.store.records import Record
from experiments.terminal.progress import ProgressBar

# The "main" columns are those with the largest mean absolute effect.
MAX_MAIN_COLUMNS = 6
MIN_SHARE_OF_LARGEST_EFFECT = 0.1


@dataclass(frozen=True)
class ColumnEffects:
    name: str
    values: np.ndarray  # (n_rows,): numbers, or codes of `categories`
    categories: list[str] | None
    effects: np.ndarray  # (n_rows,)


@dataclass(frozen=True)
class SampledEffects:
    columns: list[ColumnEffects]
    output: int  # the code of the class whose probability `columns` explains; 0 in regression
    main_columns: list[Dependence]  # the column that moves the predictions most comes first
    saved: SavedModel
    n_rows: int
    has_file_changed: bool


def sampled_effects(table: str, record: Record) -> SampledEffects:
    """The effects on a sample of the run's training rows.

    Raises InputError if the model cannot be explained, or its training rows cannot be found.
    """
    saved = SavedModel.of_run(record)
    explainer = Explainer(saved, record.id)
    X, has_file_changed = training_sample(table, record, saved)
    classes = explainer.classes(saved.model.predict(X))  # for each row, the class to explain
    on_own_class = _effects(explainer, X, classes)
    # Effects on different classes cannot be compared in sign. So `columns` below holds every
    # row's effects on a single class, the commonest.
    commonest = int(np.bincount(classes).argmax())
    on_commonest = on_own_class
    if (classes != commonest).any():
        on_commonest = _effects(explainer, X, np.full(len(X), commonest))

    # `explainer.owners` gives, for each feature, the position of the column that it was made from.
    features_by_column = []
    columns = []
    for position, name in enumerate(explainer.names):
        features = np.flatnonzero(explainer.owners == position)
        features_by_column.append(features)
        # Only a date has several features. It is shown by the last one, its days since 1970.
        shown = features[-1]
        categories = saved.columns[shown].categories
        columns.append(ColumnEffects(name, X[:, shown], categories, on_commonest[:, position]))
    main_columns = [
        dependence_on(explainer.names[position], features_by_column[position], saved, X)
        for position in _main_columns(on_own_class)
    ]
    return SampledEffects(columns, commonest, main_columns, saved, len(X), has_file_changed)


def _effects(explainer: Explainer, X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The effects on each row's class, as (n_rows, n_columns)."""
    with ProgressBar("Effects") as bar:
        base_and_effects = explainer.explain(X, classes, bar)
    return base_and_effects[:, 1:]


def _main_columns(effects: np.ndarray) -> list[int]:
    """The positions of the columns with the largest mean effect, the largest first."""
    sizes = np.abs(effects).mean(axis=0)
    largest_first = np.argsort(-sizes, kind="stable")[:MAX_MAIN_COLUMNS].tolist()
    cutoff = MIN_SHARE_OF_LARGEST_EFFECT * sizes.max()
    return [column for column in largest_first if sizes[column] > cutoff]
