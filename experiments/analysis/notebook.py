"""Runs and their models, for a notebook. A `store` is a folder, or a mongodb:// URL."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.analysis.summaries import fold_scores
from experiments.config.table_keys import ReadOptions
from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel
from experiments.store.opening import open_store
from experiments.store.records import Store
from experiments.tables.frame import FrameTable
from experiments.tables.new_table import decode_like
from mlcore.errors import InputError


def load_runs(store: str | Path | None = None, folds: bool = False) -> pd.DataFrame:
    """A row for each run, indexed by id: its fields, config and scores. With `folds`, a list for each `fold.SCORE`.

    A config key or score whose name is taken gets the prefix `config.` or `score.`.
    """
    records, problems = _store(store).read_all()
    for problem in problems:
        warnings.warn(f"{problem}; skipped", stacklevel=2)
    fields = ("status", "started", "seconds", "result", "result_name", "tags", "comment")
    rows = {}
    for record in records:
        row = {"experiment": record.name, **{name: getattr(record, name) for name in fields}}
        row["sweep"] = record.sweep and record.sweep.id
        for prefix, values in (("config", record.settings), ("score", record.scores)):
            row |= {
                f"{prefix}.{name}" if name in row else name: value for name, value in values.items()
            }
        if folds:
            row |= {
                f"fold.{name}": list(points.values())
                for name, points in fold_scores(record.series()).items()
            }
        rows[record.id] = row
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="id"))


class LoadedModel:
    """A run's saved model. It finds its columns in a DataFrame by name, as `predict` does in a file."""

    def __init__(self, saved: SavedModel, run_id: object) -> None:
        self._saved, self._run_id = saved, run_id
        self.classes_ = np.array(saved.labels) if saved.labels else None

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        outputs = self._saved.model.predict(self._rows(frame))
        return outputs[:, 0] if self.classes_ is None else self.classes_[outputs.argmax(axis=1)]

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        """(n_rows, n_classes), in the order of `classes_`."""
        if self.classes_ is None:
            raise InputError("this model predicts a number, so it has no probabilities")
        return self._saved.model.predict(self._rows(frame))

    def explain(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`base` and each `effect_COLUMN`, as `predict --explain` gives them."""
        explainer, X = Explainer(self._saved, self._run_id), self._rows(frame)
        effects = explainer.explain(X, explainer.classes(self._saved.model.predict(X)))
        return pd.DataFrame(effects, pd.DataFrame(frame).index, explainer.headings)

    def _rows(self, frame: pd.DataFrame) -> np.ndarray:
        table = FrameTable(pd.DataFrame(frame), ReadOptions.among(self._saved.reading))
        ((_, X, _),) = decode_like(table, self._saved)
        for note in (note for subject, note in table.notes.items() if subject != "target"):
            warnings.warn(note, stacklevel=3)
        return X


def load_model(run_id: int | str, store: str | Path | None = None) -> LoadedModel:
    """`run_id` may be "last"."""
    record = _store(store).get(str(run_id))
    return LoadedModel(SavedModel.of_run(record), record.id)


def _store(name: str | Path | None) -> Store:
    return open_store(
        name, str(name) if str(name).startswith(("mongodb://", "mongodb+srv://")) else None
    )
