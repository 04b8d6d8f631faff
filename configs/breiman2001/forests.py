"""The "Single" and "Selection" columns of Table 2 in Breiman's "Random Forests" (2001).

The result is the test error, in per cent.
"""

import math

from sklearn.base import BaseEstimator, ClassifierMixin

from experiments.evaluation import TableExperiment, cross_validate
from mlcore import RandomForestClassifier

ex = TableExperiment("breiman2001")


class Forests(ClassifierMixin, BaseEstimator):
    """A forest that tries one feature at each split.

    With `selection`, a second forest tries more features, and the forest with the better
    out-of-bag score is kept.
    """

    def __init__(self, selection=False, random_state=None, categorical_features="from_dtype"):
        self.selection = selection
        self.random_state = random_state
        # Never read here. Having this parameter tells the runner not to one-hot encode categories.
        self.categorical_features = categorical_features

    def fit(self, X, y):
        self.forest_ = self._fit_forest(X, y, features_per_split=1)
        if self.selection:
            n_features = X.shape[1]
            more_features = int(math.log2(n_features) + 1)
            rival = self._fit_forest(X, y, features_per_split=more_features)
            if rival.oob_score_ > self.forest_.oob_score_:
                self.forest_ = rival
        self.classes_ = self.forest_.classes_
        return self

    def _fit_forest(self, X, y, features_per_split):
        forest = RandomForestClassifier(
            n_trees=100,
            split_type=features_per_split,
            voting="hard",
            oob_score=self.selection,
            random_state=self.random_state,
        )
        return forest.fit(X, y)

    def predict(self, X):
        return self.forest_.predict(X)


@ex.config
def config():
    selection = False
    holdout = 0.1
    repeats = 100
    stratify = False
    drop_duplicates = False


@ex.automain
def main(selection, _run):
    accuracy = cross_validate(_run, Forests(selection))
    error = 100 * (1 - accuracy)
    _run.info["result_name"] = "error"
    _run.info["scores"]["error"] = error
    return error
