"""A run's saved model, for use on a DataFrame."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from experiments.config.table_keys import ReadOptions
from experiments.models.effects import Explainer
from experiments.models.saved import SavedModel
from experiments.store.opening import open_folder_or_url
from experiments.store.selection import select_one_run
from experiments.tables.frame import FrameTable
from experiments.tables.new_table import decode_like
from experiments.views.saved_models import refuse_without_model
from mlcore.errors import InputError


class LoadedModel:
    """A saved model that finds its columns in a DataFrame by name, as `predict` does in a file."""

    def __init__(self, saved: SavedModel, run_id: object) -> None:
        self._saved = saved
        self._run_id = run_id
        self.classes_ = np.array(saved.labels) if saved.labels else None

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        outputs = self._saved.model.predict(self._features(frame))
        if self.classes_ is None:
            return outputs[:, 0]
        return self.classes_[outputs.argmax(axis=1)]

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        """The probabilities as (n_rows, n_classes), in the order of `classes_`."""
        if self.classes_ is None:
            raise InputError("this model predicts a number, so it has no probabilities")
        return self._saved.model.predict(self._features(frame))

    def explain(self, frame: pd.DataFrame) -> pd.DataFrame:
        """`base` and each `effect_COLUMN`, as `predict --explain` gives them."""
        explainer = Explainer(self._saved, self._run_id)
        X = self._features(frame)
        classes = explainer.classes(self._saved.model.predict(X))
        effects = explainer.explain(X, classes)
        index = pd.DataFrame(frame).index  # an array or a dict has no index of its own
        return pd.DataFrame(effects, index=index, columns=explainer.headings)

    def _features(self, frame: pd.DataFrame) -> np.ndarray:
        table = FrameTable(pd.DataFrame(frame), ReadOptions.among(self._saved.reading))
        (only_block,) = decode_like(table, self._saved)
        for subject, note in table.notes.items():
            if subject != "target":  # a prediction does not need the target
                warnings.warn(note, stacklevel=3)
        return only_block.X


def load_model(run_id: int | str, store: str | Path | None = None) -> LoadedModel:
    """The model that a run saved. `run_id` may be "last", and `store` a mongodb:// URL."""
    record = select_one_run(open_folder_or_url(store), str(run_id))
    refuse_without_model(record)
    return LoadedModel(SavedModel.of_run(record), record.id)
