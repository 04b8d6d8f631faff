"""Our forest, and scikit-learn's with the same parameters for comparison."""

import math
from dataclasses import dataclass

import numpy as np

from experiments.models.estimators import EstimatorModel
from experiments.models.learner import Learner, Model, Progress, unwatched
from experiments.tables.dataset import Dataset
from mlcore import seeding
from mlcore.errors import InputError
from mlcore.forest.fitting import Training
from mlcore.forest.model import Forest
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.params import param
from mlcore.rules import BOOLEAN, one_of
from mlcore.threads import share_out, thread_count
from mlcore.tree.ranks import RankedTable, rank_table


@dataclass(frozen=True)
class ForestOptions(ForestParams):
    backend: str = param("mlcore", one_of("mlcore", "sklearn"), "whose forest: mlcore or sklearn")
    oob: bool = param(True, BOOLEAN, "also score the final model on its out-of-bag rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, lacking in (("gini", "unweighted"), ("voting", "hard"), ("balanced", True)):
            if self.backend == "sklearn" and getattr(self, key) == lacking:
                raise InputError(
                    f"scikit-learn's forest has no {key}={lacking}; use backend=mlcore"
                )


class ForestModel(Model):
    def __init__(self, forest: Forest, training: Training | None = None) -> None:
        self.forest, self.training, self.importances = forest, training, forest.importances

    def predict(self, X: np.ndarray) -> np.ndarray:
        return predict_forest(self.forest, X, self.training.params.n_jobs if self.training else -1)


class ForestLearner(Learner):
    def __init__(self, params: ForestParams) -> None:
        self.params, self.reweighting = params, _reweighting(params)
        self._ranked: tuple[Dataset, RankedTable] | None = None  # all folds share one ranking

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> ForestModel:
        if not self._ranked or self._ranked[0] is not data:
            self._ranked = data, rank_table(data.X, data.n_categories, self.params.n_jobs)
        training = Training(
            self._ranked[1], data.y, data.labels, self.params, seed, rows, data.weights
        )
        return ForestModel(
            training.fit(lambda n_grown: progress(n_grown / self.params.n_trees)), training
        )

    def seconds(self, data: Dataset) -> float | None:
        n_rows, params = len(data.y) * self.params.sample_size + 1, self.params
        depth = min(params.max_depth or n_rows, 1.3 * math.log2(n_rows))
        return 6e-9 * params.n_trees * n_rows * depth * params.features_a_split(len(data.columns))


class SklearnForestLearner(Learner):
    def __init__(self, params: ForestParams) -> None:
        self.params, self.reweighting = params, _reweighting(params)

    def fit(
        self, data: Dataset, rows: np.ndarray, seed: int | str, progress: Progress = unwatched
    ) -> Model:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        params, y, row_weights = self.params, data.y[rows], data.weights_of(rows)
        if np.nanmax(np.abs(data.X)) > np.finfo(np.float32).max:
            raise InputError(
                "backend=sklearn works in float32, and the table holds values too large for that"
            )
        forest = (RandomForestClassifier if data.labels else RandomForestRegressor)(
            n_estimators=params.n_trees,
            max_depth=params.max_depth,
            min_samples_split=params.min_size + 1,
            max_samples=max(1, round(params.sample_size * len(rows))),
            max_features=params.features_a_split(len(data.columns)),
            n_jobs=thread_count(params.n_jobs),
            random_state=seeding.integer(seed, "scikit-learn"),
        )
        if not data.labels:
            params.check_for_regression()
        elif str(params.class_weight) == "balanced_subsample":
            forest.set_params(class_weight=params.class_weight)
        elif params.class_weight is not None:
            weights = params.class_weights(
                data.labels, np.bincount(y, row_weights, len(data.labels))
            )
            forest.set_params(class_weight={int(code): weights[code] for code in np.unique(y)})
        seen = {
            feature: np.unique(data.X[rows, feature])
            for feature in np.flatnonzero(data.n_categories)
        }

        def encode(X: np.ndarray) -> np.ndarray:
            """Ordinal codes for the categories in the training rows; any other is missing."""
            X = X.copy()
            for feature, codes in seen.items():
                X[:, feature] = np.where(
                    np.isin(X[:, feature], codes), codes.searchsorted(X[:, feature]), np.nan
                )
            return X

        # On a thread of its own, so that this one can take Ctrl-C.
        X = encode(data.X[rows])
        share_out(
            lambda _: forest.fit(X, y, row_weights), 1, 1, is_brief=False, tick=lambda: progress(0)
        )
        model = EstimatorModel(forest, encode, np.arange(len(data.labels)) if data.labels else None)
        forest.set_params(n_jobs=1)  # on more, it adds up the trees in whatever order they finish
        model.importances = forest.feature_importances_
        return model


def _reweighting(params: ForestParams) -> str | None:
    return (
        "balanced" if params.balanced else None if params.class_weight is None else "class_weight"
    )
