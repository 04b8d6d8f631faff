"""The "Single" and "Selection" columns of Table 2 in Breiman's "Random Forests" (2001), as test error in per cent."""

import math

from sklearn.base import BaseEstimator, ClassifierMixin

from experiments.evaluation import TableExperiment, cross_validate
from mlcore import RandomForestClassifier

ex = TableExperiment("breiman2001")


class Forests(ClassifierMixin, BaseEstimator):
    """A forest that tries one feature a split; or, of it and one that tries more, the better out of bag."""

    def __init__(self, selection=False, random_state=None, categorical_features="from_dtype"):
        self.selection, self.random_state = selection, random_state
        self.categorical_features = (
            categorical_features  # so it gets categories whole, not a column for each
        )

    def fit(self, X, y):
        counts = [1, int(math.log2(X.shape[1]) + 1)] if self.selection else [1]
        shared = {
            "n_trees": 100,
            "voting": "hard",
            "oob_score": self.selection,
            "random_state": self.random_state,
        }
        forests = [RandomForestClassifier(split_type=count, **shared).fit(X, y) for count in counts]
        self.forest_ = (
            max(forests, key=lambda forest: forest.oob_score_) if self.selection else forests[0]
        )
        self.classes_ = self.forest_.classes_
        return self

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
    error = 100 * (1 - cross_validate(_run, Forests(selection)))
    _run.info["result_name"] = "error"
    _run.info["scores"]["error"] = error
    return error
