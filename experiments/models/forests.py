"""Our forest, and scikit-learn's with the same parameters for comparison."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.models.encoding import learn_ordinal_codes
from experiments.models.estimators import EstimatorModel
from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.tables.dataset import Dataset
from mlcore import seeding
from mlcore.errors import InputError
from mlcore.forest.fitting import Training
from mlcore.forest.model import Forest
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest, spread_of_trees
from mlcore.params import param
from mlcore.rules import BOOLEAN, one_of
from mlcore.threads import share_out, thread_count
from mlcore.tree.ranks import RankedTable, rank_table

ALL_CORES = -1
_SETTINGS_THAT_SKLEARN_LACKS = {"gini": "unweighted", "voting": "hard", "balanced": True}

# To estimate a fit's time, assume that each level of a tree visits each row once per feature tried.
SECONDS_PER_VISIT = 6e-9
UNEVEN_DEPTH_FACTOR = 1.3  # uneven splits make a tree deeper than log2 of its rows


@dataclass(frozen=True)
class ForestOptions(ForestParams):
    backend: str = param("mlcore", one_of("mlcore", "sklearn"), "whose forest: mlcore or sklearn")
    oob: bool = param(True, BOOLEAN, "also score the final model on its out-of-bag rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend != "sklearn":
            return
        for key, value in _SETTINGS_THAT_SKLEARN_LACKS.items():
            if getattr(self, key) == value:
                raise InputError(f"scikit-learn's forest has no {key}={value}; use backend=mlcore")


class ForestModel(Model):
    def __init__(self, forest: Forest, training: Training | None = None) -> None:
        self.forest = forest
        self.training = training  # None for a model that was loaded from a file
        self.importances = forest.importances
        self._n_jobs = training.params.n_jobs if training else ALL_CORES

    def predict(self, X: np.ndarray) -> np.ndarray:
        return predict_forest(self.forest, X, self._n_jobs)

    def spread(self, X: np.ndarray) -> np.ndarray | None:
        has_classes = self.forest.n_columns > 1
        return None if has_classes else spread_of_trees(self.forest, X, self._n_jobs)


class ForestLearner(Learner):
    def __init__(self, params: ForestParams) -> None:
        self.params = params
        self.reweighting = _reweighting(params)
        self._ranked_data: Dataset | None = None
        self._ranks: RankedTable | None = None

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> ForestModel:
        ranks = self._ranks_of(data)
        training = Training(ranks, data.y, data.labels, self.params, seed, rows, data.weights)
        forest = training.fit(lambda n_grown: progress(n_grown / self.params.n_trees))
        return ForestModel(forest, training)

    def _ranks_of(self, data: Dataset) -> RankedTable:
        """The ranks of each column's values. They are cached, so that all folds share them."""
        if self._ranks is None or self._ranked_data is not data:
            self._ranks = rank_table(data.X, data.n_categories, self.params.n_jobs)
            self._ranked_data = data
        return self._ranks

    def seconds(self, data: Dataset) -> float | None:
        params = self.params
        n_rows = len(data.y) * params.sample_size + 1  # the + 1 keeps log2(n_rows) above 0
        full_depth = UNEVEN_DEPTH_FACTOR * math.log2(n_rows)
        depth_limit = params.max_depth or n_rows  # without a max_depth, n_rows is the only limit
        depth = min(depth_limit, full_depth)
        n_tried = params.features_per_split(len(data.columns))
        return SECONDS_PER_VISIT * params.n_trees * n_rows * depth * n_tried


class SklearnForestLearner(Learner):
    def __init__(self, params: ForestParams) -> None:
        self.params = params
        self.reweighting = _reweighting(params)

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        largest_value = np.nanmax(np.abs(data.X))
        if largest_value > np.finfo(np.float32).max:
            raise InputError(
                "backend=sklearn works in float32, and the table holds values too large for that"
            )
        forest = self._unfitted_forest(data, rows, seed)
        encode = learn_ordinal_codes(data, rows)
        X = encode(data.X[rows])

        def fit_forest(_pieces: Iterator[int]) -> None:  # the whole fit is one piece of work
            forest.fit(X, data.y[rows], data.weights_of(rows))

        # The fit runs on a thread of its own, so that Ctrl-C can interrupt the calling thread.
        share_out(fit_forest, n_pieces=1, n_jobs=1, is_brief=False, tick=lambda: progress(0))
        # Predict on one thread. Several would add up the trees in whatever order they finish, and
        # the last digits of a prediction would vary.
        forest.set_params(n_jobs=1)
        class_targets = np.arange(len(data.labels)) if data.labels else None
        model = EstimatorModel(forest, encode, class_targets)
        model.importances = forest.feature_importances_
        return model

    def _unfitted_forest(self, data: Dataset, rows: np.ndarray, seed: int | str) -> Any:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        params = self.params
        settings = {
            "n_estimators": params.n_trees,
            "max_depth": params.max_depth,
            "min_samples_split": params.min_size + 1,  # a node of `min_size` rows is still a leaf
            "max_samples": max(1, round(params.sample_size * len(rows))),
            "max_features": params.features_per_split(len(data.columns)),
            "n_jobs": thread_count(params.n_jobs),
            "random_state": seeding.integer(seed, "scikit-learn"),
        }
        if not data.labels:
            params.check_for_regression()
            return RandomForestRegressor(**settings)
        class_weight = self._class_weight(data.labels, data.y[rows], data.weights_of(rows))
        return RandomForestClassifier(**settings, class_weight=class_weight)

    def _class_weight(
        self, labels: list[Any], y: np.ndarray, row_weights: np.ndarray | None
    ) -> str | dict[int, float] | None:
        """Our `class_weight` in scikit-learn's form: a dict's keys are the class codes in `y`."""
        if self.params.class_weight is None:
            return None
        if self.params.class_weight == "balanced_subsample":
            return "balanced_subsample"
        class_sizes = np.bincount(y, row_weights, minlength=len(labels))
        weights = self.params.class_weights(labels, class_sizes)
        return {int(code): weights[code] for code in np.unique(y)}


def _reweighting(params: ForestParams) -> str | None:
    """The parameter, if any, that makes the forest favour some classes."""
    if params.balanced:
        return "balanced"
    if params.class_weight is not None:
        return "class_weight"
    return None
