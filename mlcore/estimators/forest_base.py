"""What the two forests share: their parameters, and how they are fitted."""

import warnings
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mlcore.arrays import Weights, weights_of
from mlcore.errors import InputError
from mlcore.estimators.categories import (
    codes_among,
    find_categories,
    holds_categories,
    refuse_dates,
    warn_of_numbers_as_text,
    with_codes,
)
from mlcore.estimators.float32 import Precision
from mlcore.estimators.history import Fit, History, Sampling
from mlcore.estimators.names import UNSET, translate, tree_parameters, twin_defaults
from mlcore.estimators.sklearn_trees import SklearnTrees
from mlcore.estimators.tree_access import TreeAccess
from mlcore.estimators.verbosity import ProgressLines
from mlcore.forest.effects import forest_effects
from mlcore.forest.fitting import NO_SEEDS, Training
from mlcore.forest.out_of_bag import predict_out_of_bag, score_out_of_bag
from mlcore.forest.params import ForestParams
from mlcore.forest.predicting import predict_forest
from mlcore.rules import check, one_of
from mlcore.tree.ranks import rank_table


class Task(NamedTuple):
    """The targets as `Training` takes them."""

    y: np.ndarray
    labels: list[Any] | None
    weights: Weights
    class_weight: Any


@dataclass(repr=False, eq=False)
class ForestEstimator(TreeAccess):
    """The base of both forests. The keyword-only parameters have scikit-learn's names.

    A subclass supplies the methods that raise NotImplementedError here.
    """

    n_trees: int = ForestParams.n_trees
    max_depth: int | None = ForestParams.max_depth
    min_size: int = ForestParams.min_size
    sample_size: float = ForestParams.sample_size
    split_type: str | float = ForestParams.split_type
    _: KW_ONLY
    n_estimators: int | None = None
    max_features: str | float | None = UNSET
    min_samples_split: float | None = None
    min_samples_leaf: float = 1
    max_samples: float | None = None
    bootstrap: bool = True
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    min_weight_fraction_leaf: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: None = None
    warm_start: bool = False
    verbose: int = 0

    _CRITERIA: ClassVar[tuple[str, ...]]

    def set_params(self, **params: Any) -> Self:
        # Some parameters have two names, ours and scikit-learn's. Setting one resets its twin.
        changes = twin_defaults(params) | params
        return super().set_params(**changes)

    @cached_property
    def feature_importances_(self) -> np.ndarray:
        """Set by `fit`. Until then, this raises NotFittedError, as scikit-learn's forests do."""
        check_is_fitted(self)
        return self._forest.importances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Fill in what the pickles of earlier releases lack."""
        defaults = {parameter.name: parameter.default for parameter in fields(self)}
        is_fitted = "_forest" in state
        if is_fitted:
            defaults["n_outputs_"] = 1
        super().__setstate__(defaults | state)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`y` has a column for each output, if there are several. A failed fit changes nothing."""
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight)
        except BaseException:
            # Without this, the old trees would be left beside the new classes and columns.
            self.__dict__ = before
            raise
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        given = self._checked_attributes()
        check(given, {"criterion": one_of(*self._CRITERIA)})
        is_warm = given["warm_start"] and hasattr(self, "_forest")
        earlier = self._history if is_warm else None
        rows, targets, weights = self._validate_fit(X, y, sample_weight, is_warm)
        targets = self._encode_targets(targets, is_warm)

        training = self._training(rows, self._task(targets, weights), given, earlier)
        if earlier:
            self._check_warm_start(training, earlier)
        if len(training.new_trees) > 0:
            self._grow(training, earlier)

        self._forget_out_of_bag()
        if self.oob_score:
            self._score_out_of_bag(training, targets, weights)

    def _validate_fit(
        self, X: Any, y: Any, weights: Any, is_warm: bool
    ) -> tuple[np.ndarray, np.ndarray, Weights]:
        """X, y and the weights as checked arrays. A warm start needs the first fit's columns."""
        if is_warm:
            X, y, weights = self._as_arrays(self._validate_new(X), y, weights)
        else:
            X, y, weights = self._validate_training(X, y, weights)
        n_outputs = 1 if y.ndim == 1 else y.shape[1]
        if is_warm and n_outputs != self.n_outputs_:
            raise InputError(
                f"y has {n_outputs} columns, but warm_start=True keeps trees "
                f"that were fitted to a y with {self.n_outputs_}"
            )
        self.n_outputs_ = n_outputs
        return X, y, weights

    def _encode_training(self, X: Any) -> Any:
        self._categories: dict[int, np.ndarray] = {}  # by the column's position
        if not isinstance(X, pd.DataFrame):
            return X
        codes = {}
        for position, (name, column) in enumerate(X.items()):
            refuse_dates(name, column)
            if holds_categories(column):
                self._categories[position], codes[position] = find_categories(column)
                warn_of_numbers_as_text(column, self._categories[position])
        return with_codes(X, codes) if codes else X

    def _encode(self, X: Any) -> Any:
        if not self._categories:
            return X
        frame = pd.DataFrame(X)
        codes = {}
        for position, categories in self._categories.items():
            if position >= frame.shape[1]:
                break  # X has too few columns, which scikit-learn's checks report afterwards
            codes[position] = codes_among(categories, frame.iloc[:, position])
        return pd.DataFrame(with_codes(frame, codes), columns=frame.columns)

    def _training(
        self, X: np.ndarray, task: Task, given: dict[str, Any], earlier: History | None
    ) -> Training:
        n_rows, n_features = X.shape
        given = given | {"class_weight": task.class_weight}
        params, rules = translate(given, n_rows, n_features)
        # A column of numbers has 0 categories.
        n_categories = [len(self._categories.get(position, ())) for position in range(n_features)]
        return Training(
            rank_table(X, n_categories, params.n_jobs),
            task.y,
            task.labels,
            params,
            self._seed(),
            weights=task.weights,
            rules=rules,
            earlier_seeds=earlier.seeds if earlier else NO_SEEDS,
        )

    def _check_warm_start(self, training: Training, earlier: History) -> None:
        sampling = Sampling.of(training)
        is_sampled_alike = all(fit.sampling.equals(sampling) for fit in earlier.fits)
        if self.oob_score and not is_sampled_alike:
            raise InputError(
                "oob_score needs the same rows, weights and sample size for all trees, "
                "but the trees that warm_start=True keeps were grown with different ones"
            )
        if len(training.new_trees) == 0:
            warnings.warn(
                f"no tree was grown: warm_start=True keeps the {len(self)} trees, "
                "so raise n_estimators for more",
                stacklevel=4,  # points at the user's own call of `fit`
            )

    def _grow(self, training: Training, earlier: History | None) -> None:
        progress = ProgressLines(len(training.new_trees), is_verbose=bool(self.verbose))
        grown = training.grow(progress.update)
        progress.finish()

        fit = Fit(
            seeds=training.tree_seeds[training.new_trees.start :],
            sampling=Sampling.of(training),
            parameters=tree_parameters(training),
            weight_unit=training.leaf_weight_unit,
            precision=Precision.of(training.table, n_nodes=len(grown.forest.nodes)),
        )
        history = earlier.followed_by(grown, fit) if earlier else History(grown, [fit])
        self._forest = history.grown.forest
        self._trees = SklearnTrees(history, self._n_classes_by_output(), self._feature_names())
        self.feature_importances_ = self._forest.importances

    def _forget_out_of_bag(self) -> None:
        """Delete the out-of-bag results of any earlier fit."""
        for name in list(vars(self)):
            if name.startswith("oob_") and name.endswith("_"):
                delattr(self, name)

    def _score_out_of_bag(self, training: Training, y: np.ndarray, weights: Weights) -> None:
        predictions = predict_out_of_bag(training, self._forest)
        predicted_y = self._store_oob_predictions(predictions)
        has_votes = ~np.isnan(predictions[:, 0])
        self.oob_rows_left_out_ = int(np.count_nonzero(~has_votes))
        scored_weights = weights_of(weights, has_votes)
        if weights is None:
            has_rows_to_score = has_votes.any()
        else:
            has_rows_to_score = weights[has_votes].any()  # a row of weight 0 does not count

        if not has_rows_to_score:
            self.oob_score_ = None
        elif callable(self.oob_score):
            self.oob_score_ = self.oob_score(y[has_votes], predicted_y[has_votes])
        elif self.n_outputs_ > 1:
            self.oob_score_ = self._multi_output_score(
                y[has_votes], predicted_y[has_votes], scored_weights
            )
        else:
            scores, _ = score_out_of_bag(training, predictions)
            score_name = "accuracy" if training.labels else "r2"
            self.oob_score_ = scores.get(score_name)

    def _predict(self, X: ArrayLike) -> np.ndarray:
        return self._prediction_columns(self._validate_new(X))

    def _prediction_columns(self, rows: np.ndarray) -> np.ndarray:
        """The predictions. An output has one column in regression, or else one for each class."""
        return predict_forest(self._forest, rows, self._n_jobs(), self.n_outputs_)

    def explain(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if self.n_outputs_ > 1:
            raise InputError(
                "explain takes a forest of one output; for several, use shap's TreeExplainer"
            )
        return super().explain(X)

    def _effects(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return forest_effects(self._forest, rows, columns, n_jobs=self._n_jobs())

    def _encode_targets(self, y: np.ndarray, is_warm: bool) -> np.ndarray:
        """y as numbers, in the same shape."""
        raise NotImplementedError

    def _task(self, y: np.ndarray, weights: Weights) -> Task:
        raise NotImplementedError

    def _n_classes_by_output(self) -> list[int]:
        """Each output's number of classes, or an empty list in regression."""
        raise NotImplementedError

    def _store_oob_predictions(self, predictions: np.ndarray) -> np.ndarray:
        """Store `predictions` as `oob_decision_function_` or `oob_prediction_`.

        Returns the predicted y, in the form that `_encode_targets` gives.
        """
        raise NotImplementedError

    def _multi_output_score(self, y: np.ndarray, predicted: np.ndarray, weights: Weights) -> float:
        """The score of several outputs together."""
        raise NotImplementedError
