"""A run's saved model, as a scikit-learn estimator for DataFrames."""

import warnings
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from experiments.config.table_keys import ReadOptions
from experiments.models.effects import Explainer, source_names
from experiments.models.saved import SavedModel
from experiments.models.saved_estimator import SavedEstimator
from experiments.tables.frame import FrameTable
from experiments.tables.new_table import decode_like
from mlcore.errors import InputError


def _gives_only_margins(model: "LoadedModel") -> bool:
    """Whether the model is a classifier without probabilities."""
    return model.classes_ is not None and not model._saved.model.gives_probabilities


class LoadedModel(BaseEstimator):
    """A saved model that finds its columns in a DataFrame by name, like the `predict` command.

    Like a FrozenEstimator, it cannot be fitted again: `fit` and `clone` leave it as it is.
    """

    def __init__(self, saved: SavedModel, run_id: object) -> None:
        self._saved = saved
        self._run_id = run_id
        self.classes_ = np.array(saved.labels) if saved.labels else None
        distinct_names = list(dict.fromkeys(source_names(saved)))
        self.feature_names_in_ = np.array(distinct_names, object)
        self.n_features_in_ = len(distinct_names)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        X = self._features(frame)
        outputs = self._saved.model.predict(X)
        if self.classes_ is None:
            return outputs[:, 0]
        return self.classes_[self._saved.model.classify(X, outputs)]

    @available_if(lambda model: not _gives_only_margins(model))
    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        """The probabilities as (n_rows, n_classes), in the order of `classes_`."""
        if self.classes_ is None:
            raise InputError("this model predicts a number, so it has no probabilities")
        return self._saved.model.predict(self._features(frame))

    @available_if(_gives_only_margins)
    def decision_function(self, frame: pd.DataFrame) -> np.ndarray:
        """The margins as (n_rows, n_classes). With two classes, only those of `classes_[1]`."""
        # Our own classifiers all give probabilities, so this model must be a SavedEstimator.
        model = cast(SavedEstimator, self._saved.model)
        margins = model.margins(self._features(frame))
        has_two_classes = margins.shape[1] == 2
        return margins[:, 1] if has_two_classes else margins

    def explain(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A table of `base` and each `effect_COLUMN`, as `predict --explain` gives them."""
        explainer = Explainer(self._saved, self._run_id)
        X = self._features(frame)
        classes = explainer.classes(self._saved.model.predict(X))
        effects = explainer.explain(X, classes)
        index = pd.DataFrame(frame).index  # an array or a dict has no index of its own
        return pd.DataFrame(effects, index=index, columns=explainer.headings)

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        """A classifier's accuracy or a regressor's r2, as with any scikit-learn estimator."""
        metric = r2_score if self.classes_ is None else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classes_ is None:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        else:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        return tags

    def _features(self, frame: pd.DataFrame) -> np.ndarray:
        table = FrameTable(pd.DataFrame(frame), ReadOptions.among(self._saved.reading))
        (only_block,) = decode_like(table, self._saved)
        for subject, note in table.notes.items():
            if subject != "target":  # a prediction does not need the target
                warnings.warn(note, stacklevel=3)
        return only_block.X
