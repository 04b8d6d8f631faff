"""Access to a fitted forest's trees, by the attributes and methods of scikit-learn's forests."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from mlcore.estimators.base import Estimator
from mlcore.estimators.history import History
from mlcore.estimators.sklearn_trees import SklearnTrees
from mlcore.forest.model import Forest
from mlcore.forest.paths import passed_nodes
from mlcore.forest.predicting import find_leaves
from mlcore.rules import N_JOBS, check

_COPIED_BY_TO_SKLEARN = (
    "estimator_",
    "classes_",
    "n_classes_",
    "n_outputs_",
    "n_features_in_",
    "feature_names_in_",
)


class TreeAccess(Estimator):
    """A base class for forests. A subclass's `fit` must set `_forest` and `_trees`."""

    n_outputs_: int
    _forest: Forest
    _trees: SklearnTrees | None = None  # None in the pickles of earlier releases

    @property
    def estimator(self) -> Any:
        """An unfitted tree of the kind that `estimators_` holds."""
        return DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()

    @property
    def estimators_(self) -> SklearnTrees:
        """The trees as scikit-learn trees. Each is built when it is first asked for."""
        check_is_fitted(self)
        if self._trees is None:
            raise AttributeError(
                "an earlier release fitted this forest; fit it again to access its trees"
            )
        return self._trees

    @property
    def estimator_(self) -> Any:
        """An unfitted tree of scikit-learn's, with the parameters of the last fit."""
        tree_class = type(self.estimator)
        last_fit = self._history.fits[-1]
        return tree_class(**last_fit.parameters)

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows that each tree drew, sorted, each as often as it was drawn."""
        return self._history.drawn_rows()

    @property
    def _history(self) -> History:
        return self.estimators_.history

    def __len__(self) -> int:
        check_is_fitted(self)
        return self._forest.n_trees

    def __bool__(self) -> bool:
        """True. Python would otherwise ask `len`, which fails before `fit`."""
        return True

    def __getitem__(self, index: int | slice) -> Any:
        return self.estimators_[index]

    # There is no `__iter__`, since pandas would then mistake a forest for a list. Python can still
    # iterate over the trees, through `__getitem__`.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The forest as a single object, which NumPy would otherwise unpack into its trees."""
        scalar = np.empty((), object)
        scalar.fill(self)
        return scalar

    def apply(self, X: ArrayLike) -> np.ndarray:
        """(n_rows, n_trees): the index, in each tree, of the leaf that each row reaches."""
        X = self._validate_new(X)
        return find_leaves(self._forest, X, self._n_jobs())

    def decision_path(self, X: ArrayLike) -> tuple[sparse.csr_matrix, np.ndarray]:
        """A matrix (n_rows, n_nodes), and the column at which each tree's nodes start in it.

        The matrix holds a 1 where a row passes through a node on the way to its leaf.
        """
        leaves = self.apply(X)
        rows, nodes = passed_nodes(self._forest, leaves)
        shape = (len(leaves), len(self._forest.nodes))
        ones = np.ones(len(rows), np.intp)
        passes = sparse.csr_matrix((ones, (rows, nodes)), shape=shape)
        return passes, self._forest.node_start.copy()

    def to_sklearn(self) -> Any:
        """A scikit-learn forest of the same trees, for tools that accept no other class."""
        trees = list(self.estimators_)
        if is_classifier(self):
            forest_class = ensemble.RandomForestClassifier
        else:
            forest_class = ensemble.RandomForestRegressor
        last_fit = self._history.fits[-1]
        theirs = forest_class(
            n_estimators=len(trees), bootstrap=self.bootstrap, **last_fit.parameters
        )
        theirs.estimators_ = trees
        for name in _COPIED_BY_TO_SKLEARN:
            if hasattr(self, name):
                setattr(theirs, name, getattr(self, name))
        return theirs

    def _n_jobs(self) -> int:
        """The validated `n_jobs`."""
        # Checking all the parameters here would take as long as a small prediction.
        n_jobs = 1 if self.n_jobs is None else self.n_jobs
        check({"n_jobs": n_jobs}, {"n_jobs": N_JOBS})
        return int(n_jobs)
